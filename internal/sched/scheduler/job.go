package scheduler

import (
	"maps"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// job is a running job: its replicated state, and the tasks of its current stage.
type job struct {
	*state.Job
	// These are the values of the replicated state when the tasks below were made. Maps and reducers run together, in the stage KindMap.
	step      int
	stage     spec.Kind
	epoch     int
	committed bool

	// tasks holds the maps, or in any other stage that stage's single task.
	tasks, reducers *group
	// feed lists the finished maps, for the nodes that run reducers.
	feed link.Feed
	// feedGrew makes the next orders go to every node with a copying reducer. outputsRestored does the same, but only at the next tick.
	// It is set when a returning node's map outputs are added to the feed: after an election all nodes return at once, and each would
	// otherwise cause orders to all the others.
	feedGrew, outputsRestored bool
	// outputs holds, by node ID, the indexes of the maps that have won there. Some may have been run again elsewhere since.
	outputs map[string][]int32
	// local holds, by node name or host, the maps whose input is stored there. pickLocal removes those that it has considered.
	local map[string][]int

	// attempts holds all of the job's attempts, and copyingReducers those that may still need map output.
	attempts, copyingReducers orderedSet[*attempt]
	// slots counts the running attempts.
	slots           int
	withPaths       map[string]bool          // by node ID
	withoutPaths    map[string]*spec.Failure // by node ID
	pendingCounters spec.Counters
	// outcomePending is set while the job's commit or failure has been proposed but not yet applied. No attempt starts meanwhile.
	outcomePending bool
	began          time.Time // when the current stage began
	// lastMapWon is when a map of this stage last won.
	lastMapWon time.Time
	// unschedulableSince is when the last node that could run the job was lost, or zero if there is such a node.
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

// syncStage opens the next stage if the replicated state has reached it. If the step's epoch has risen, it starts all reducers over.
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

// openStage stops all attempts of the previous stage, and makes the tasks of the new one.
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
		maps.Copy(j.local, plan.Local)
		// After an election, the nodes that hold map output count as alive until they time out.
		for winner := range j.Step().Maps.All {
			s.node(winner.Node)
			j.recordOutput(winner)
		}
	}
	j.tasks, j.reducers = j.newGroup(stage, tasks), j.newGroup(spec.KindReduce, reducers)
}

// task finds a task of the current stage, or returns nil.
func (j *job) task(id spec.TaskID) *task {
	for _, g := range []*group{j.tasks, j.reducers} {
		if id.Step == j.step && id.Kind == g.kind && id.Index < len(g.tasks) {
			return &g.tasks[id.Index]
		}
	}
	return nil
}

// done reports whether a task has a winner whose output is still available.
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

// nextGroup returns the group from which the job would start a task now, or nil. Maps go before reducers, but a lost map is run again
// only while some reducer still needs it.
func (j *job) nextGroup() *group {
	switch {
	case j.outcomePending:
		return nil
	case j.stage == spec.KindAbort && j.attempts.find((*attempt).busy) != nil:
		return nil // An attempt that is still stopping could write after the abort.
	case j.tasks.waiting > 0 && (j.Stage() != spec.KindReduce || j.copying()):
		return j.tasks
	case len(j.tasks.tasks) == 1 && !j.done(&j.tasks.tasks[0]) && j.Stage() == spec.KindMap:
		return nil // A reducer has nothing to copy until the only map ends, and can then reuse its worker.
	case j.tasks.waiting == 0 && j.reducers.waiting > 0:
		return j.reducers
	}
	return nil
}
