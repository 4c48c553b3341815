package agent

import (
	"context"
	"errors"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// run is an attempt while it holds a slot.
type run struct {
	spec.Assignment
	// cancel stops it: with a failure as the cause if that is to be its result, and otherwise with nil.
	cancel      context.CancelCauseFunc
	scratchFree int64
	// sources holds the map completions that a reducer has not yet taken.
	sources chan []spec.Source

	// The agent's lock guards these.
	record spec.Attempt
	disk   *volume
}

// begin starts the attempts that have a slot.
func (a *Agent) begin(ctx context.Context) {
	for ctx.Err() == nil {
		order, ok := a.tracker.Next()
		if !ok {
			return
		}
		attempt, cancel := context.WithCancelCause(ctx)
		r := &run{Assignment: order, cancel: cancel, scratchFree: a.scratchFree, sources: make(chan []spec.Source, 1)}
		r.record = spec.Attempt{
			ID: order.Attempt, Node: a.name, Slot: a.pool.take(order.Job), Speculative: order.Speculative,
			State: spec.Running, Started: time.Now(),
		}
		if order.Attempt.Task.Kind == spec.KindReduce {
			a.offer(r, a.tracker.Sources(order.Job))
		}
		a.running[order.Attempt] = r
		a.noteClaim(order)
		slot := &a.pool[r.record.Slot]
		a.work.Go(func() {
			defer cancel(nil)
			result, profile := a.execute(attempt, r, slot)
			a.end(ctx, r, conclude(attempt, result), profile)
		})
	}
}

// offer passes map completions to a reducer without waiting for it. Callers hold the agent's lock.
func (a *Agent) offer(r *run, news []spec.Source) {
	if len(news) == 0 {
		return
	}
	var all []spec.Source
	select {
	case all = <-r.sources:
	default:
	}
	all = append(all, news...)
	for i := len(all) - len(news); i < len(all); i++ {
		all[i].Dir, _ = a.Scratch.output(folder{r.Job, all[i].Attempt})
	}
	r.sources <- all
}

// noteAfter is the age from which an attempt is noted on disk as running. It spares short attempts that write.
const noteAfter = 200 * time.Millisecond

// advance takes in an attempt's progress.
func (a *Agent) advance(r *run, progress spec.Progress) {
	now := time.Now()
	a.mu.Lock()
	if progress.Phase.FollowsCopy() && !r.record.Progress.Phase.FollowsCopy() {
		a.news.Notify() // From now on the reducer needs no map, and must not be preempted for one.
	}
	r.record.Advance(progress, now)
	a.tracker.Advance(r.Attempt, progress)
	record := r.record
	a.mu.Unlock()
	if now.Sub(record.Started) >= noteAfter {
		_ = a.History.NoteRunning(r.Job, record, now) // If the disk fails, end says so once.
	}
}

var errUnwanted = spec.Failf(spec.CauseTask, "the attempt was stopped")

// conclude gives an attempt that was stopped the reason for that as its result.
func conclude(attempt context.Context, result spec.Result) spec.Result {
	if attempt.Err() == nil {
		return result
	}
	if failure, ok := errors.AsType[*spec.Failure](context.Cause(attempt)); ok {
		return spec.Result{Failure: failure}
	}
	return spec.Result{Failure: errUnwanted}
}

// end records an attempt, and gives its slot to the next.
func (a *Agent) end(ctx context.Context, r *run, result spec.Result, profile spec.Profile) {
	a.mu.Lock()
	record := r.record
	a.mu.Unlock()
	switch now := time.Now(); result.Failure {
	case nil:
		record.End(spec.Succeeded, now)
		record.Progress, record.Counters, record.Profile = spec.Progress{}, result.Counters, profile
	case errUnwanted:
		record.End(spec.Cancelled, now)
	default:
		record.End(spec.Failed, now)
		record.Failure = result.Failure
		a.Logger.Warn("an attempt failed", "job", r.Job, "attempt", r.Attempt, "error", result.Failure.Message)
	}
	if err := a.History.Record(r.Job, record); err != nil {
		a.Logger.Warn("an attempt could not be recorded", "job", r.Job, "attempt", r.Attempt, "error", err)
	}
	a.Ended(record)

	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, r.Attempt)
	a.pool[record.Slot].busy = false
	if ctx.Err() != nil {
		return // The node is stopping, which is no failure of the task.
	}
	a.tracker.Finish(r.Attempt, result)
	if c := a.claims[r.Job]; c != nil && c.Attempt == r.Attempt {
		c.finished = record.State != spec.Cancelled
	}
	a.begin(ctx)
	a.news.Notify()
	a.litter.Notify()
}
