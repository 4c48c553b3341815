package task

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// limitInterval is how often the memory of a task that has a limit is measured.
const limitInterval = 50 * time.Millisecond

// monitor reports an attempt's progress until it is done. It gives up on an attempt that passes a limit or
// does not stop when cancelled, which is then still running.
func (a *attempt) monitor(done <-chan error) (finished bool, err error) {
	reports := time.NewTicker(progressInterval)
	defer reports.Stop()
	checks := time.NewTicker(progressInterval)
	defer checks.Stop()
	if !a.runner.alone {
		checks.Stop()
	} else if a.memoryLimit > 0 {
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
			a.runner.commands.kill()
			cancelled, overdue = nil, time.After(lingerLimit)
		case <-overdue:
			return false, context.Cause(a)
		case <-reports.C:
			a.hooks.Progress(a.progress())
		case <-a.newPhase:
			a.hooks.Progress(a.progress())
		case <-checks.C:
			paceCollector(spareGarbage(a.request.Memory))
			if err := a.checkLimits(); err != nil {
				return false, err
			}
		}
	}
}

func (a *attempt) progress() spec.Progress {
	var progress spec.Progress
	if gauge := a.gauge.Load(); gauge != nil {
		progress = (*gauge)()
	}
	if since := a.excusedSince.Load(); since != nil && time.Since(*since) < patience {
		a.Pulse()
	}
	status, pulse := a.activity()
	progress.Status = status
	progress.Activity += pulse + a.runner.position.pulse()
	progress.File, progress.Offset = a.runner.position.place()
	return progress
}

// show sets the gauge of a new phase, which must be safe to call from another goroutine.
// The node hears of the phase at once, since it times the phases of attempts that do not succeed.
func (a *attempt) show(gauge func() spec.Progress) {
	a.gauge.Store(&gauge)
	select {
	case a.newPhase <- struct{}{}:
	default:
	}
}

// excuse keeps up the pulse, for a while, through work of our own that gives none.
func (a *attempt) excuse() (done func()) {
	now := time.Now()
	before := a.excusedSince.Swap(&now)
	return func() { a.excusedSince.Store(before) }
}

func (a *attempt) checkLimits() error {
	if err := a.checkCounters(); err != nil || a.memoryLimit == 0 {
		return err
	}
	commands := residentBytes(append(a.runner.commands.list(), os.Getpid()))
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
