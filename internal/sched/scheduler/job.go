package scheduler

import (
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// job is a running job: its facts, and the tasks of its present stage.
type job struct {
	*state.Job
	// What the tasks below were made for. Maps and reducers run together, both under KindMap.
	step      int
	stage     spec.Kind
	epoch     int
	committed bool

	// Tasks are the stage's maps, or else its one task.
	tasks, reducers *group
	// feed lists the map completions. Nodes follow it by cursor.
	feed link.Feed
	// Fed is set when the feed has grown since the last orders. What returning nodes add waits for the next tick,
	// as regained: after an election all of them return, and each would cost orders to all the others.
	feedGrew, outputsRestored bool
	// outputs holds, by node ID, the maps that have won there. Some may since have won again.
	outputs map[string][]int32
	// local holds, by node name or host, the maps that lie there and have not been looked at.
	local map[string][]int

	// Copiers are the attempts that may still need map output.
	attempts, copyingReducers orderedSet[*attempt]
	// slots counts the running attempts.
	slots           int
	withPaths       map[string]bool          // by node ID
	withoutPaths    map[string]*spec.Failure // by node ID
	pendingCounters spec.Counters
	// concluded is set while a fact that decides the job's fate is on its way to the log. Nothing starts meanwhile.
	outcomePending bool
	began          time.Time // of the stage
	// mapped is when the last map was won.
	lastMapWon time.Time
	// stranded is since when no node could run the job.
	unschedulableSince time.Time
}

func newJob(known *state.Job) *job {
	j := &job{Job: known, step: -1, withPaths: map[string]bool{}, withoutPaths: map[string]*spec.Failure{}, pendingCounters: spec.Counters{}}
	for _, id := range known.WithPaths {
		j.withPaths[id] = true
	}
	for _, id := range known.WithoutPaths {
		j.withoutPaths[id] = spec.Failf(spec.CauseUnseen, "the job's paths are not to be seen from the nodes that are left")
	}
	return j
}

// follow opens the job's next stage if the facts have moved it on.
func (s *Scheduler) syncStage(j *job) {
	stage := j.Stage()
	if stage == spec.KindReduce {
		stage = spec.KindMap
	}
	if j.step != j.Current || j.stage != stage {
		s.openStage(j, stage)
	}
	if j.Committed && !j.committed {
		j.committed, j.outcomePending = true, false
	}
	if j.epoch != j.Step().Epoch {
		j.epoch = j.Step().Epoch
		s.stopAll(j.attempts.all, func(a *attempt) bool { return a.id.Task.Kind == spec.KindReduce })
		for i := range j.reducers.tasks {
			j.updateWaiting(&j.reducers.tasks[i])
		}
	}
}

func (s *Scheduler) openStage(j *job, stage spec.Kind) {
	s.stopAll(j.attempts.all, anyAttempt)
	if j.step != j.Current {
		s.flushCounters(j)
	}
	if j.step != j.Current || stage == spec.KindPublish || stage == spec.KindAbort {
		s.notifyAll()
	}
	j.step, j.stage, j.epoch = j.Current, stage, j.Step().Epoch
	j.began, j.lastMapWon, j.outcomePending = s.now, s.now, false
	j.feed, j.outputs, j.local = link.Feed{}, map[string][]int32{}, map[string][]int{}

	tasks, reducers := 1, 0
	if plan := j.Step().Plan; stage == spec.KindMap {
		tasks, reducers = plan.Maps, plan.Reducers
		for place, indexes := range plan.Local {
			j.local[place] = indexes
		}
		// Until they report or stay silent, the nodes of an earlier leader's winners count as alive.
		for winner := range j.Step().Maps.All {
			s.node(winner.Node)
			j.recordOutput(winner)
		}
	}
	j.tasks, j.reducers = j.newGroup(stage, tasks), j.newGroup(spec.KindReduce, reducers)
}

// task finds a task of the present stage, or returns nil.
func (j *job) task(id spec.TaskID) *task {
	for _, g := range []*group{j.tasks, j.reducers} {
		if id.Step == j.step && id.Kind == g.kind && id.Index < len(g.tasks) {
			return &g.tasks[id.Index]
		}
	}
	return nil
}

// done reports whether a task has a winner whose output can be had.
func (j *job) done(t *task) bool {
	var won bool
	switch t.group.kind {
	case spec.KindMap:
		won = j.Step().Maps.Has(t.index)
	case spec.KindReduce:
		won = j.Step().Reduces.Has(t.index)
	}
	return won && t.output == available
}

// copying reports whether some reducer has yet to fetch map output.
func (j *job) copying() bool { return j.reducers.uncopied > 0 }

// offer returns the group from which the job would start a task now, or nil.
func (j *job) nextGroup() *group {
	switch {
	case j.outcomePending:
		return nil
	case j.stage == spec.KindAbort && j.attempts.find((*attempt).busy) != nil:
		return nil // An attempt that is still stopping could write after the abort.
	case j.tasks.waiting > 0 && (j.Stage() != spec.KindReduce || j.copying()):
		return j.tasks
	case len(j.tasks.tasks) == 1 && !j.done(&j.tasks.tasks[0]) && j.Stage() == spec.KindMap:
		return nil // There is nothing to copy before a lone map ends, and its worker can then be the reducer's.
	case j.tasks.waiting == 0 && j.reducers.waiting > 0:
		return j.reducers
	}
	return nil
}
