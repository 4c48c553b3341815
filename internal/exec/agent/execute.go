package agent

import (
	"context"
	"errors"
	"io"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/internal/spec"
)

// execute fetches an attempt's blobs, makes its scratch folder, runs it in a worker, and replicates any blob that it wrote.
func (a *Agent) execute(ctx context.Context, r *runningAttempt, slot *slot) (spec.Result, spec.Profile) {
	request, argv, err := a.prepare(ctx, r.Assignment, &slot.preparedJob)
	if err != nil {
		return failed(err), spec.Profile{}
	}
	scratch, err := a.Scratch.open(r.Job, r.Attempt)
	if err != nil {
		return failed(err), spec.Profile{}
	}
	request.JobDir, request.Dir, request.ScratchFree, request.Memory = scratch.shared, scratch.dir, r.scratchFree, r.memory
	if !isPublishOrAbort(r.Attempt) {
		a.mu.Lock()
		r.disk = scratch.volume
		a.mu.Unlock()
	}

	if r.Attempt.Task.Kind == spec.KindReduce {
		a.Scratch.awaitBundles(stepKey{r.Job, r.Attempt.Task.Step})
	}
	result, profile := a.runInWorker(ctx, r, slot, argv, request)
	if added := result.Blobs(); result.Failure == nil && len(added) > 0 && a.Cluster != nil {
		if err := a.Cluster.Replicate(ctx, r.Job, added...); err != nil {
			result = failed(err)
		}
	}
	result = resultIfStopped(ctx, result)
	if result.Failure == nil && r.Attempt.Task.Kind == spec.KindMap && r.Reducers > 0 {
		a.Scratch.keep(scratch, r.Reducers, bundledSize(r.Assignment, result.Counters, request.Memory))
	} else {
		a.Scratch.discard(scratch, result.Failure)
	}
	return result, profile
}

func failed(err error) spec.Result {
	if failure, ok := errors.AsType[*spec.Failure](err); ok {
		return spec.Result{Failure: failure}
	}
	return spec.Result{Failure: spec.Failf(spec.CauseTask, "%v", err)}
}

// isPublishOrAbort reports whether an attempt only moves or removes output, and so needs neither the job's code nor scratch
// space.
func isPublishOrAbort(id spec.AttemptID) bool {
	return id.Task.Kind == spec.KindPublish || id.Task.Kind == spec.KindAbort
}

func (a *Agent) runInWorker(ctx context.Context, r *runningAttempt, slot *slot, argv []string, request attempt.Request) (spec.Result, spec.Profile) {
	worker, err := slot.workerFor(&a.Workers, r.Assignment, argv)
	if err != nil {
		return failed(err), spec.Profile{}
	}
	log := a.History.Log(r.Job, r.Attempt)
	defer log.Close()
	var output io.Writer = log
	if a.Workers.Log != nil {
		output = a.Workers.Log
	}
	return worker.Run(ctx, request, attempt.Hooks{
		Log:      output,
		Sources:  r.sources,
		Progress: func(progress spec.Progress) { a.updateProgress(r, progress) },
		Complain: func(failure spec.FetchFailure) {
			a.Logger.Warn("a reducer cannot get a map's output", "job", r.Job, "map", failure.Attempt, "error", failure.Reason)
			r.FetchFailed(r.Attempt, failure)
		},
	})
}

// Workers says where a job's code runs. One of Command and Program is required.
type Workers struct {
	// Command starts a worker process. The name of the step's built-in job, if any, is added as a last argument.
	// A step that ships a binary runs in that instead.
	Command []string
	// Program runs in this process, where no time-out or memory limit can stop it. It is used if Command is nil.
	Program task.Program
	// Occupy lets Program's attempts change this process's current folder and environment. It needs a single slot.
	Occupy bool
	// Planner, if set, runs the plan tasks in this process, wherever the other tasks run.
	Planner task.Program
	// Search makes even a first attempt look for the line or the key that it fails on. It slows attempts that succeed.
	Search bool
	// Log, if set, gets the attempts' logs in place of the history. It must be safe for concurrent use.
	Log io.Writer
}

// runner runs one attempt at a time, in a process of its own or in this one.
type runner interface {
	Run(context.Context, attempt.Request, attempt.Hooks) (spec.Result, spec.Profile)
	Alive() bool
	Close()
}

func (w *Workers) usePlanner(kind spec.Kind) bool { return kind == spec.KindPlan && w.Planner != nil }

func (w *Workers) start(argv []string, kind spec.Kind) (runner, error) {
	switch {
	case w.usePlanner(kind):
		return attempt.NewRunner(w.Planner, false)
	case w.Command == nil:
		return attempt.NewRunner(w.Program, w.Occupy)
	}
	return worker.Start(argv)
}
