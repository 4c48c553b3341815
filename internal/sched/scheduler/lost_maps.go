package scheduler

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// maxLosses is how often reducers may fail to get one map's output before the job fails.
const maxFetchFailures = 10

// seat tells reducers where a map's winner is. It does so even if that node is dead, since the nodes
// must forget the map's earlier winner.
func (s *Scheduler) announceOutput(j *job, t *task, winner state.Winner) {
	if len(j.reducers.tasks) == 0 {
		return
	}
	n := s.node(winner.Node)
	j.feed.Add(spec.Source{Attempt: winner.Attempt, IndexSum: winner.Output.IndexSum, Node: n.Name, Addr: n.Addr})
	if t.output = available; n.dead {
		t.output = onDeadNode
	}
}

// noteOutput notes where a map's output lies. A map-only step's parts are in storage, whatever becomes of their nodes.
func (j *job) recordOutput(winner state.Winner) {
	if j.Step().Plan.Reducers > 0 {
		j.outputs[winner.Node] = append(j.outputs[winner.Node], int32(winner.Attempt.Task.Index))
	}
}

// outputsOn yields the winning maps whose output lies on a node.
func (j *job) outputsOn(n *node) iter.Seq2[*task, state.Winner] {
	return func(yield func(*task, state.Winner) bool) {
		for _, index := range j.outputs[n.ID] {
			if winner := j.Step().Maps.Get(int(index)); winner.Node == n.ID && !yield(&j.tasks.tasks[index], winner) {
				return
			}
		}
	}
}

// loseOutputs makes a dead node's maps run again, as far as a reducer needs them.
func (s *Scheduler) rerunLostMaps(n *node) {
	for _, j := range s.jobs {
		for t := range j.outputsOn(n) {
			if t.output == available {
				t.output = onDeadNode
				j.updateWaiting(t)
			}
		}
	}
}

// regainOutputs takes a returning node to have its map output still. Reducers complain about what it has not.
func (s *Scheduler) restoreOutputs(n *node) {
	for _, j := range s.jobs {
		for t, winner := range j.outputsOn(n) {
			if t.output != unfetchable {
				s.announceOutput(j, t, winner)
				j.outputsRestored = true
				s.stopAll(t.attempts(), isRunning)
				j.updateWaiting(t)
			}
		}
	}
}

// standsIn reports whether an attempt is a map's rerun, in place of a winner whose node has not reported to this leader.
func (s *Scheduler) rerunsLostMap(j *job, id spec.AttemptID) bool {
	if id.Task.Kind != spec.KindMap || len(j.reducers.tasks) == 0 {
		return false
	}
	winner := j.Step().Maps.Get(id.Task.Index)
	later := cmp.Or(cmp.Compare(id.Term, winner.Attempt.Term), cmp.Compare(id.Serial, winner.Attempt.Serial)) > 0
	return later && !s.node(winner.Node).reporting
}

// complain runs a map again whose output a reducer cannot get, on another node if there is one.
func (s *Scheduler) fetchFailed(j *job, complaint spec.Complaint) {
	t := j.task(complaint.Attempt.Task)
	if t == nil || t.group.kind != spec.KindMap || t.output == unfetchable {
		return
	}
	winner := j.Step().Maps.Get(t.index)
	if winner.Attempt != complaint.Attempt {
		return
	}
	retry, n := t.ensureRetry(), s.node(winner.Node)
	retry.avoidNode(n)
	if t.output == available {
		retry.fetchFailures++
	}
	t.output = unfetchable
	j.updateWaiting(t)
	if retry.fetchFailures >= maxFetchFailures {
		s.fail(j, &spec.Failure{Cause: spec.CauseTask, Attempt: winner.Attempt.String(), Node: n.Name, Message: fmt.Sprintf(
			"reducers could not get this map's output after %d runs of it (%s): check the nodes' scratch disks, and that they reach each other",
			retry.fetchFailures, complaint.Reason)})
	}
}
