package scheduler

import (
	"iter"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

type attempt struct {
	id    spec.AttemptID
	job   *job
	task  *task
	node  *node
	state attemptState
	// start is repeated in the node's orders until the node reports the attempt. It is nil from then on.
	start *link.Start
	epoch int
	need  int64 // see spec.Assignment

	speculative  bool
	began        time.Time
	lastProgress time.Time // when progress.Done last rose
	progress     spec.Progress
}

type attemptState uint8

const (
	created attemptState = iota // not yet included in its job's counts
	running
	proposed // finished and proposed as the winner; its node keeps the result until the log has it
	stopping // no longer wanted; it occupies its slot until its node reports that it has ended
)

func (a *attempt) wanted() bool { return a.state != stopping }
func (a *attempt) busy() bool   { return a.state != proposed }

// copying reports whether the attempt is a reducer that may still need map output.
func (a *attempt) copying() bool {
	return a.id.Task.Kind == spec.KindReduce && a.state == running && !a.progress.Phase.FollowsCopy()
}

// setState changes an attempt's state, and updates the counts and sets of its job that depend on it. It must also be called when the
// attempt's phase changes.
func (a *attempt) setState(next attemptState) {
	j, t := a.job, a.task
	j.slots += oneIf(next == running) - oneIf(a.state == running)
	if a.state = next; !a.wanted() {
		t.live = without(t.live, a)
	}
	j.copyingReducers.set(a, a.copying())
	j.updateWaiting(t)
}

// launch orders a new attempt of a task.
func (s *Scheduler) launch(j *job, t *task, n *node) {
	s.serial++
	id := spec.AttemptID{Task: spec.TaskID{Step: j.step, Kind: t.group.kind, Index: t.index}, Term: s.term, Serial: s.serial}
	order := spec.Assignment{Job: j.ID, Description: j.Description, Attempt: id, Try: int(t.tries), Speculative: len(t.live) > 0, Need: t.group.need}
	if plan := j.Step().Plan; plan != nil && j.stage != spec.KindAbort {
		order.Plan, order.Ranges, order.Maps, order.Reducers = plan.Blob, j.Step().Ranges, plan.Maps, plan.Reducers
	}
	if j.stage == spec.KindPlan {
		order.Previous, order.Slots = j.PreviousTotals(), s.workingSlots()
	}
	if j.stage == spec.KindPublish {
		order.Receipts = j.Receipts()
		if j.Step().Plan.CacheNote != "" {
			order.Totals = j.Totals()
		}
	}
	a := s.register(j, t, n, id)
	a.start, a.speculative, a.need = &link.Start{Assignment: order, Epoch: j.epoch}, order.Speculative, order.Need
	if t.output == unfetchable {
		a.start.Unfetchable = new(j.Step().Maps.Get(t.index).Attempt)
	}
	j.count(id.Task.Kind, spec.TotalLaunchedMaps, spec.TotalLaunchedReduces)
	s.notify(n)
}

func (s *Scheduler) register(j *job, t *task, n *node, id spec.AttemptID) *attempt {
	a := &attempt{id: id, job: j, task: t, node: n, epoch: j.epoch, began: s.now, lastProgress: s.now}
	t.live, n.attempts = append(t.live, a), append(n.attempts, a)
	j.attempts.set(a, true)
	t.tries++
	a.setState(running)
	return a
}

// adopt takes over an attempt that a node reports but this leader does not know, if its result would still be of use. That happens after
// an election, and when a node that was taken for dead returns.
func (s *Scheduler) adopt(n *node, reported link.Attempt) {
	j := s.job(reported.Job)
	if j == nil || n.attempt(reported.ID) != nil || reported.Stopping || reported.Result != nil && reported.Result.Failure != nil {
		return
	}
	if reported.Unfetchable != nil { // The reducer that could not fetch it may have given its slot to this very attempt.
		s.fetchFailed(j, nil, spec.FetchFailure{Attempt: *reported.Unfetchable, Reason: "a reducer told an earlier leader so"})
	}
	t := j.task(reported.ID.Task)
	switch {
	case t == nil:
		return
	case t.group.kind == spec.KindMap && j.Step().Maps.Has(t.index):
		if !s.rerunsLostMap(j, t, reported.ID) {
			return
		}
	case j.done(t), t.group.kind == spec.KindReduce && reported.Epoch != j.epoch:
		return
	}
	s.register(j, t, n, reported.ID).need = reported.Need
	s.countAdopted(j, reported.ID)
}

// stop tells a running attempt's node to end it. That does not count as a failure of the task.
func (s *Scheduler) stop(a *attempt) {
	if a.state == running {
		a.job.count(a.id.Task.Kind, spec.NumKilledMaps, spec.NumKilledReduces)
		a.setState(stopping)
		s.notify(a.node)
	}
}

func without(attempts []*attempt, a *attempt) []*attempt {
	if attempts = slices.DeleteFunc(attempts, func(other *attempt) bool { return other == a }); len(attempts) > 0 {
		return attempts
	}
	return nil // Free the slice, since a step may have a million finished tasks.
}

// attempts yields a copy of the task's live attempts, so that the loop may stop or remove them.
func (t *task) attempts() iter.Seq[*attempt] { return slices.Values(slices.Clone(t.live)) }

func anyAttempt(*attempt) bool  { return true }
func isRunning(a *attempt) bool { return a.state == running }

// stopAll stops the matching attempts that are running, and removes those that have finished.
func (s *Scheduler) stopAll(attempts iter.Seq[*attempt], match func(*attempt) bool) {
	for a := range attempts {
		switch {
		case !match(a):
		case a.state == proposed:
			s.remove(a)
		default:
			s.stop(a)
		}
	}
}

// remove forgets an attempt that is no longer running.
func (s *Scheduler) remove(a *attempt) {
	if a.wanted() {
		a.setState(stopping)
		s.notify(a.node)
	}
	a.node.attempts = without(a.node.attempts, a)
	a.job.attempts.set(a, false)
}

// finish handles an attempt's result. A success is proposed to the log as the task's winner, and the task's other attempts are stopped.
func (s *Scheduler) finish(a *attempt, reported link.Attempt) {
	j := a.job
	if failure := reported.Result.Failure; failure != nil {
		if !s.grantMemory(a, reported.Result.Need) {
			s.failed(a, failure, reported.FetchFailed)
		}
		s.remove(a)
		return
	}
	a.task.straggling = false
	a.setState(proposed)
	win := &state.Win{Attempt: a.id, Node: a.node.ID, Epoch: a.epoch, Result: *reported.Result}
	if maps := j.Step().Maps; a.id.Task.Kind == spec.KindMap && maps.Has(a.task.index) {
		win.Replaces = new(maps.Get(a.task.index).Attempt)
	}
	s.stopAll(a.task.attempts(), isRunning)
	if a.task.group.waiting > 0 && win.Result.Revision == nil { // Other tasks are waiting, so nothing waits for this win: it may go in a batch.
		s.facts = append(s.facts, state.Fact{Job: j.ID, Won: win})
	} else {
		s.propose(j, state.Fact{Won: win})
	}
	if j.commitsWith(a, win.Result) {
		s.propose(j, state.Fact{Committed: true})
	}
	s.blameOtherNodes(a)
	if !win.Result.Cached { // Beside attempts that only copy from the cache, any that does the work would look like a straggler.
		a.task.group.wins++
		a.task.group.winTime += a.workTime(s.now)
	}
}

// workTime is how long the attempt has been running, without the time that a reducer spent waiting for the last map.
func (a *attempt) workTime(now time.Time) time.Duration {
	if a.id.Task.Kind == spec.KindReduce && a.job.lastMapWon.After(a.began) {
		return now.Sub(a.job.lastMapWon)
	}
	return now.Sub(a.began)
}

// winApplied is called once the state has accepted or refused a proposed win. A map's new output is announced to the reducers.
func (s *Scheduler) winApplied(j *job, win state.Win) {
	t := j.task(win.Attempt.Task)
	if t == nil {
		return
	}
	if winner := j.Step().Maps.Get(t.index); t.group.kind == spec.KindMap && winner.Attempt == win.Attempt {
		j.lastMapWon, j.feedGrew = s.now, true
		j.recordOutput(winner)
		s.announceOutput(j, t, winner)
	}
	s.stopAll(t.attempts(), func(a *attempt) bool { return a.id == win.Attempt || j.done(t) })
	j.updateWaiting(t)
}
