package agent

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// runningAttempt is an attempt while it holds a slot.
type runningAttempt struct {
	spec.Assignment
	Listener
	// cancel stops the attempt. If the cause is a *spec.Failure, that becomes the attempt's result.
	cancel      context.CancelCauseFunc
	scratchFree int64
	// memory is for the attempt's buffers. It is that of its own slot and of the borrowed ones, which stay empty meanwhile.
	memory   int64
	borrowed []int
	// sources holds the map completions that a reducer has not yet taken.
	sources attempt.SourceQueue

	// The agent's lock guards these.
	record spec.Attempt
	disk   *volume
}

// Listener is told what becomes of an attempt. Its methods are called without any of the agent's locks.
type Listener interface {
	// Progress reports how far an attempt is. Copied is set once, when a reducer has fetched all of its map output.
	Progress(id spec.AttemptID, progress spec.Progress, copied bool)
	// FetchFailed reports that a reducer cannot get a map's output.
	FetchFailed(id spec.AttemptID, failure spec.FetchFailure)
	// Finished is the last call for an attempt. Its slot is free by then.
	Finished(id spec.AttemptID, result spec.Result)
}

// Start runs an attempt in the background. The caller must know that the slots which it takes are free.
// For a reducer, completions lists the maps that have finished so far.
func (a *Agent) Start(ctx context.Context, order spec.Assignment, completions iter.Seq[spec.Source], listener Listener) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	r := &runningAttempt{Assignment: order, Listener: listener, cancel: cancel, scratchFree: a.scratchFree, sources: make(attempt.SourceQueue, 1)}
	r.record = spec.Attempt{
		ID: order.Attempt, Node: a.Name, Slot: a.pool.take(order.Job), Speculative: order.Speculative,
		State: spec.Running, Started: time.Now(),
	}
	slots, memory := spec.Resources{Slots: a.Slots, Memory: a.Memory}.Grant(order.Need)
	var evicted []runner
	// The attempt gives up its slots' share of what the node needs for the step's tasks, but keeps what it has asked for.
	r.memory = max(memory-trackingMemory(order)*int64(slots)/int64(a.Slots), min(memory, order.Need), spec.MinBuffers)
	r.borrowed, evicted = a.pool.borrow(slots - 1)
	a.sendCompletions(r, completions)
	a.running[order.Attempt] = r
	a.trackClaim(order)
	slot := &a.pool[r.record.Slot]
	a.work.Go(func() {
		defer cancel(nil)
		closeAll(evicted)
		result, profile := a.execute(ctx, r, slot)
		if slots > 1 && slot.worker != nil { // It would keep more than one slot's memory.
			slot.worker.Close()
			slot.worker = nil
		}
		result = resultIfStopped(ctx, result)
		a.end(r, result, profile)
		listener.Finished(order.Attempt, result)
	})
}

// Stop kills an attempt, unless it has ended. It does not wait.
func (a *Agent) Stop(id spec.AttemptID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r := a.running[id]; r != nil {
		r.cancel(nil)
	}
}

// sendCompletions passes map completions, which may be nil, to a reducer without waiting for it. Callers hold the agent's lock.
func (a *Agent) sendCompletions(r *runningAttempt, news iter.Seq[spec.Source]) {
	if news == nil {
		return
	}
	r.sources.Add(shuffle.ListSources(func(yield func(shuffle.Source) bool) {
		for done := range news {
			source := shuffle.Source{Map: done.Attempt.Task.Index, Attempt: done.Attempt.String(), IndexSum: done.IndexSum, Node: done.Node, Addr: done.Addr}
			if source.Dir, source.Bundled, _ = a.Scratch.output(r.Job, done.Attempt); !yield(source) {
				return
			}
		}
	}))
}

// noteAfter is how long an attempt runs before it is noted on disk as running, so that short attempts cost no such write.
const noteAfter = 200 * time.Millisecond

// updateProgress records an attempt's progress, and passes it to the listener.
func (a *Agent) updateProgress(r *runningAttempt, progress spec.Progress) {
	now := time.Now()
	a.mu.Lock()
	copied := progress.Phase.FollowsCopy() && !r.record.Progress.Phase.FollowsCopy()
	r.record.Advance(progress, now)
	record := r.record
	a.mu.Unlock()
	r.Progress(r.Attempt, progress, copied)
	if now.Sub(record.Started) >= noteAfter {
		_ = a.History.NoteRunning(r.Job, record, now) // If the disk fails, end says so once.
	}
}

var errStopped = spec.Failf(spec.CauseTask, "the attempt was stopped")

// resultIfStopped returns result, unless the attempt was stopped: then its result is the reason for stopping it.
func resultIfStopped(attempt context.Context, result spec.Result) spec.Result {
	if attempt.Err() == nil {
		return result
	}
	if failure, ok := errors.AsType[*spec.Failure](context.Cause(attempt)); ok {
		return spec.Result{Failure: failure}
	}
	return spec.Result{Failure: errStopped}
}

// end records an attempt, and frees its slot.
func (a *Agent) end(r *runningAttempt, result spec.Result, profile spec.Profile) {
	a.mu.Lock()
	record := r.record
	a.mu.Unlock()
	switch now := time.Now(); {
	case result.Failure == nil:
		record.End(spec.Succeeded, now)
		record.Progress, record.Counters, record.Profile = spec.Progress{}, result.Counters, profile
	case result.Failure == errStopped, result.Need > 0:
		record.End(spec.Cancelled, now)
	default:
		record.End(spec.Failed, now)
		record.Failure = result.Failure
		a.Logger.Warn("an attempt failed", "job", r.Job, "attempt", r.Attempt, "error", result.Failure.Message)
	}
	if err := a.History.Record(r.Job, record); err != nil {
		a.Logger.Warn("an attempt could not be recorded", "job", r.Job, "attempt", r.Attempt, "error", err)
	}
	if a.Ended != nil {
		a.Ended(record)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, r.Attempt)
	for _, slot := range append(r.borrowed, record.Slot) {
		a.pool[slot].busy = false
	}
	if c := a.claims[r.Job]; c != nil && c.Attempt == r.Attempt {
		c.finished = record.State != spec.Cancelled
	}
	a.cleanupDue.Notify()
}
