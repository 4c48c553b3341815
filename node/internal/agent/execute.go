package agent

import (
	"context"
	"errors"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/task"
)

// execute takes an attempt from its order to its result: blobs in, a worker, and any new blob out to the voters.
func (a *Agent) execute(ctx context.Context, r *run, slot *slot) (api.Result, api.Profile) {
	request, argv, err := a.prepare(ctx, r.Assignment, &slot.kit)
	if err != nil {
		return failed(err), api.Profile{}
	}
	place, err := a.Scratch.open(r.Job, r.Attempt)
	if err != nil {
		return failed(err), api.Profile{}
	}
	request.JobDir, request.Dir, request.ScratchFree = place.shared, place.dir, r.scratchFree
	if !isChore(r.Attempt) {
		a.mu.Lock()
		r.disk = place.volume
		a.mu.Unlock()
	}

	result, profile := a.runInWorker(ctx, r, slot, argv, request)
	if added := result.Blobs(); result.Failure == nil && len(added) > 0 {
		if err := a.Blobs.Spread(ctx, r.Job, added...); err != nil {
			result = failed(err)
		}
	}
	result = conclude(ctx, result)
	a.Scratch.close(place, result.Failure, result.Failure == nil && r.Attempt.Task.Kind == api.KindMap && r.Reducers > 0)
	return result, profile
}

func failed(err error) api.Result {
	if failure, ok := errors.AsType[*api.Failure](err); ok {
		return api.Result{Failure: failure}
	}
	return api.Result{Failure: api.Failf(api.CauseTask, "%v", err)}
}

// isChore reports whether an attempt runs none of the job's code.
func isChore(id api.AttemptID) bool {
	return id.Task.Kind == api.KindPublish || id.Task.Kind == api.KindAbort
}

func (a *Agent) runInWorker(ctx context.Context, r *run, slot *slot, argv []string, request task.Request) (api.Result, api.Profile) {
	worker, err := slot.hire(r.Job, argv)
	if err != nil {
		return failed(err), api.Profile{}
	}
	log := a.History.Log(r.Job, r.Attempt)
	defer log.Close()
	return worker.Run(ctx, request, task.Hooks{
		Log:      log,
		Sources:  r.sources,
		Progress: func(progress api.Progress) { a.advance(r, progress) },
		Complain: func(complaint api.Complaint) {
			a.Logger.Warn("a reducer cannot get a map's output", "job", r.Job, "map", complaint.Attempt, "error", complaint.Reason)
			a.mu.Lock()
			defer a.mu.Unlock()
			a.ledger.Complain(r.Attempt, complaint)
			a.news.Ring()
		},
	})
}
