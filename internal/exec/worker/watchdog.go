package worker

import (
	"time"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	watchInterval = 100 * time.Millisecond
	// startGrace is the least time that a worker gets to start up and make its first report.
	startGrace = 5 * time.Second
)

// watchdog enforces the task time-out from outside the worker, so that it works on a worker that hangs.
type watchdog struct {
	timeout  time.Duration
	heard    bool
	activity uint64
	// quiet counts ticks rather than reading a clock, so a node that was frozen does not blame its tasks on waking.
	quiet time.Duration
	// limit, if set, bounds the attempt's total time, even if it makes progress.
	limit, age time.Duration
}

// newWatchdog returns the watchdog for a kind of task. An abort task is also limited to the time that its job would wait
// for storage, so that cancelling a job ends even if the storage hangs.
func newWatchdog(kind spec.Kind, tuning spec.Tuning) watchdog {
	w := watchdog{timeout: tuning.TaskTimeout}
	if kind == spec.KindAbort {
		w.limit = max(tuning.StorageWait, startGrace)
	}
	return w
}

func (w *watchdog) note(progress spec.Progress) {
	if !w.heard || progress.Activity != w.activity {
		w.heard, w.activity, w.quiet = true, progress.Activity, 0
	}
}

// tick is called once per watchInterval, and fails when the time is up.
func (w *watchdog) tick() *spec.Failure {
	w.quiet += watchInterval
	if w.age += watchInterval; w.limit > 0 && w.age > w.limit {
		return spec.Failf(spec.CauseUnavailable, "the output's storage did not answer within %v", w.limit)
	}
	if w.timeout == 0 || w.quiet <= w.timeout+attempt.ProgressInterval || !w.heard && w.quiet <= startGrace {
		return nil
	}
	return spec.Failf(spec.CauseTask, "the task made no progress for %v and was stopped: look for an endless loop or storage that hangs, "+
		"report a status or a counter during long work, or raise -D task.timeout", w.timeout)
}
