package attempt

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/shuffled/shuffled/internal/exec/children"
	"github.com/shuffled/shuffled/internal/spec"
)

// limitInterval is how often the memory of a plan task, or of a task that has a limit, is measured.
const limitInterval = 50 * time.Millisecond

// monitor reports an attempt's progress until it is done. If the attempt passes a limit, or does not stop when cancelled,
// monitor returns with finished false, and the attempt's goroutine is still running.
func (a *attempt) monitor(done <-chan error) (finished bool, err error) {
	reports := time.NewTicker(ProgressInterval)
	defer reports.Stop()
	checks := time.NewTicker(ProgressInterval)
	defer checks.Stop()
	if !a.runner.inWorker {
		checks.Stop()
	} else if a.memoryLimit > 0 || a.Attempt.Task.Kind == spec.KindPlan {
		checks.Reset(limitInterval)
	}
	cancelled, overdue := a.Done(), (<-chan time.Time)(nil)
	for {
		select {
		case err := <-done:
			if err != nil {
				a.hooks.Progress(a.progress()) // A failure has no profile, so this tells how far the attempt came.
			}
			return true, err
		case <-cancelled:
			a.runner.commands.Kill()
			cancelled, overdue = nil, time.After(cancelGrace)
		case <-overdue:
			return false, context.Cause(a)
		case <-reports.C:
			a.hooks.Progress(a.progress())
		case <-a.newPhase:
			a.hooks.Progress(a.progress())
		case <-checks.C:
			if a.Attempt.Task.Kind == spec.KindPlan { // It has no arena, and its list of files is no structure of the job's own.
				allowGarbage(max(0, a.request.Memory-heapBytes()) / 2)
			} else {
				tuneGC(garbageAllowance(a.request.Memory))
			}
			if err := a.checkLimits(); err != nil {
				return false, err
			}
		}
	}
}

func (a *attempt) progress() spec.Progress {
	var progress spec.Progress
	if phaseProgress := a.phaseProgress.Load(); phaseProgress != nil {
		progress = (*phaseProgress)()
	}
	status, activity := a.StatusAndActivity()
	progress.Status = status
	progress.Activity += activity + a.Position.Activity()
	progress.File, progress.Offset = a.Position.FileOffset()
	return progress
}

// startPhase sets the function that gives a new phase's progress, which must be safe to call from another goroutine. It
// also triggers a report at once, because the node uses reports to time the phases of attempts that do not succeed.
func (a *attempt) startPhase(phaseProgress func() spec.Progress) {
	a.phaseProgress.Store(&phaseProgress)
	a.newPhase.Notify()
}

func (a *attempt) checkLimits() error {
	if err := a.CheckCounters(); err != nil || a.memoryLimit == 0 {
		return err
	}
	commands := children.ResidentBytes(append(a.runner.commands.List(), os.Getpid()))
	used := func() spec.Size { return spec.Size(commands + max(0, heapBytes()-a.reserved.Load()-workerHeap)) }
	if used() > a.memoryLimit {
		runtime.GC() // garbage is not held against the job
	}
	if used := used(); used > a.memoryLimit {
		return spec.Failf(spec.CauseTask, "the task's own code held %v of memory and was stopped: "+
			"the limit is --task-memory %v", used, a.memoryLimit)
	}
	return nil
}

const (
	// ProgressInterval is how often a running attempt reports its progress.
	ProgressInterval = 250 * time.Millisecond
	// cancelGrace is how long a cancelled attempt has to return before it is abandoned.
	cancelGrace = time.Second
)
