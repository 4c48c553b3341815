package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/task"
	"github.com/shuffled/shuffled/node/internal/blobs"
)

// execute takes an attempt from its order to its result: blobs in, a worker, and any new blob out to the voters.
func (a *Agent) execute(ctx context.Context, r *run, slot *slot) (api.Result, api.Profile) {
	request, argv, err := a.prepare(ctx, r.Assignment)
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
	if blob := result.Plan.Blob + result.Ranges; result.Failure == nil && blob != "" {
		if err := a.Blobs.Spread(ctx, r.Job, blob); err != nil {
			result = failed(err)
		}
	}
	result = conclude(ctx, result)
	a.Scratch.close(place, result)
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

// prepare fetches the blobs that an attempt needs, and returns its request and its worker's command line.
func (a *Agent) prepare(ctx context.Context, order api.Assignment) (request task.Request, argv []string, err error) {
	request = task.Request{
		Assignment: order, Node: a.Cluster.Self().Name, Blobs: a.Blobs.Dir(order.Job), Memory: a.attemptMemory,
	}
	if request.Credential, err = a.Cluster.JobCredential(order.Job); err != nil {
		return request, nil, err
	} else if request.Credential != nil {
		request.Peers, request.Shares = a.peers(), a.Shares
	}
	if err := a.fetch(ctx, order.Job, order.Description); err != nil || isChore(order.Attempt) {
		return request, a.Worker, err
	}

	var job api.Job
	text, err := os.ReadFile(a.Blobs.Path(order.Job, order.Description))
	if err == nil {
		err = json.Unmarshal(text, &job)
	}
	if err != nil {
		return request, nil, fmt.Errorf("reading the job's description: %w", err)
	}
	step := job.Steps[order.Attempt.Task.Step]
	binary := step.Program.Binaries[runtime.GOOS+"/"+runtime.GOARCH]
	needs := []api.Hash{order.Plan, order.Ranges, binary}
	for _, file := range job.Files {
		needs = append(needs, file.Blob)
	}
	for _, input := range step.Inputs {
		if order.Attempt.Task.Kind != api.KindReduce {
			needs = append(needs, input.Blob)
		}
	}
	if err := a.fetch(ctx, order.Job, needs...); err != nil || binary == "" {
		return request, append(slices.Clip(a.Worker), step.Program.Builtin), err
	}
	path := a.Blobs.Path(order.Job, binary)
	return request, []string{path}, os.Chmod(path, 0o700)
}

func (a *Agent) fetch(ctx context.Context, job string, hashes ...api.Hash) error {
	leader, _ := a.Cluster.Leader()
	hashes = slices.DeleteFunc(hashes, func(hash api.Hash) bool { return hash == "" })
	return a.Blobs.Fetch(ctx, job, blobs.Pull{Hashes: hashes, From: leader.ID})
}

// peers gives each name's address. Of two members with one name, the living one has it.
func (a *Agent) peers() map[string]string {
	peers := map[string]string{}
	for _, member := range a.Cluster.Members() {
		if _, taken := peers[member.Name]; member.Addr != "" && (member.Alive || !taken) {
			peers[member.Name] = member.Addr
		}
	}
	return peers
}

func (a *Agent) runInWorker(ctx context.Context, r *run, slot *slot, argv []string, request task.Request) (api.Result, api.Profile) {
	worker, err := slot.hire(r.Job, argv)
	if err != nil {
		return failed(err), api.Profile{}
	}
	log := a.History.Log(r.Job, r.Attempt)
	defer log.Close()
	return worker.Run(ctx, request, task.Hooks{
		Log:     log,
		Sources: r.sources,
		Progress: func(progress api.Progress) {
			a.mu.Lock()
			defer a.mu.Unlock()
			if progress.Phase == api.PhaseReduce && r.record.Progress.Phase != api.PhaseReduce {
				a.news.Ring() // From now on the reducer needs no map, and must not be preempted for one.
			}
			r.record.Progress = progress
			a.ledger.Advance(r.Attempt, progress)
		},
		Complain: func(complaint api.Complaint) {
			a.Logger.Warn("a reducer cannot get a map's output", "job", r.Job, "map", complaint.Attempt, "err", complaint.Reason)
			a.mu.Lock()
			defer a.mu.Unlock()
			a.ledger.Complain(r.Attempt, complaint)
			a.news.Ring()
		},
	})
}
