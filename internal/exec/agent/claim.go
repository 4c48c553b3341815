package agent

import (
	"context"
	"io"
	"time"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/spec"
)

// claim is an attempt of a job's first plan task, which claims the job's output folder. A node that was frozen or cut off may
// run that attempt after the job has ended, and the store cannot refuse it. So unless the job is still running after the
// attempt has finished, the node runs the job's abort task once more when the job has ended. That removes such a late claim and
// touches nothing else.
type claim struct {
	spec.Assignment
	finished bool
}

func (a *Agent) trackClaim(order spec.Assignment) {
	if order.Attempt.Task == (spec.TaskID{Kind: spec.KindPlan}) {
		a.claims[order.Job] = &claim{Assignment: order}
	}
}

// forgetTimelyClaims forgets each claim whose attempt has finished while its job is still running. The caller holds the lock.
func (a *Agent) forgetTimelyClaims() {
	for job, c := range a.claims {
		if _, running := a.steps[job]; running && c.finished {
			delete(a.claims, job)
		}
	}
}

// undoLateClaims runs, in the background, an abort task for each job that has ended and may have a late claim. The caller holds
// the lock.
func (a *Agent) undoLateClaims(ctx context.Context) {
	for job, c := range a.claims {
		if _, running := a.steps[job]; running || c.Attempt.Task.Kind == spec.KindAbort || a.busyWith(job) {
			continue
		}
		c.Attempt.Task.Kind = spec.KindAbort
		order := c.Assignment
		a.work.Go(func() {
			if err := a.abort(ctx, order); err != nil {
				a.Logger.Warn("a late claim on a job's output could not be undone", "job", job, "error", err)
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			delete(a.claims, job)
		})
	}
}

func (a *Agent) abort(ctx context.Context, order spec.Assignment) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, argv, err := a.prepare(ctx, order, &preparedJob{})
	if err != nil {
		return err
	}
	worker, err := a.Workers.start(argv, spec.KindAbort)
	if err != nil {
		return err
	}
	defer worker.Close()
	if result, _ := worker.Run(ctx, request, attempt.Hooks{Log: io.Discard}); result.Failure != nil {
		return result.Failure
	}
	return nil
}
