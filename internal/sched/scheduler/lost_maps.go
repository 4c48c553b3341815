package scheduler

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// maxFetchFailures is how many runs of one map may have output that reducers cannot fetch before the job fails.
const maxFetchFailures = 10

// announceOutput adds a map's winner to the feed that reducers read. It does so even if the winner's node is dead, since the entry also
// tells them to forget the map's earlier winner.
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

// recordOutput notes which node holds a map's output. A map-only step needs no such note: its parts are in storage, and outlive their
// nodes.
func (j *job) recordOutput(winner state.Winner) {
	if j.Step().Plan.Reducers > 0 {
		j.outputs[winner.Node] = append(j.outputs[winner.Node], int32(winner.Attempt.Task.Index))
	}
}

// outputsOn yields the maps whose current winner ran on a node.
func (j *job) outputsOn(n *node) iter.Seq2[*task, state.Winner] {
	return func(yield func(*task, state.Winner) bool) {
		for _, index := range j.outputs[n.ID] {
			if winner := j.Step().Maps.Get(int(index)); winner.Node == n.ID && !yield(&j.tasks.tasks[index], winner) {
				return
			}
		}
	}
}

// rerunLostMaps makes the maps whose output is on a dead node wait for a new attempt. They get one only while some reducer still needs
// map output: see nextGroup.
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

// restoreOutputs assumes that a returning node still has its map output, and stops the reruns of those maps. If the output is gone,
// reducers report fetch failures.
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

// rerunsLostMap reports whether an attempt of a map that has a winner is a rerun that is still needed: the winner's output is lost, or on
// a node that has yet to report to a new leader. The winner itself is no rerun, though its node may not have heard that it has won.
func (s *Scheduler) rerunsLostMap(j *job, t *task, id spec.AttemptID) bool {
	winner := j.Step().Maps.Get(t.index)
	later := cmp.Or(cmp.Compare(id.Term, winner.Attempt.Term), cmp.Compare(id.Serial, winner.Attempt.Serial)) > 0
	return later && len(j.reducers.tasks) > 0 && (t.output != available || !s.node(winner.Node).reporting)
}

// fetchFailed runs a map again whose output a reducer cannot fetch, on another node if there is one.
func (s *Scheduler) fetchFailed(j *job, reducerNode *node, failure spec.FetchFailure) {
	t := j.task(failure.Attempt.Task)
	if t == nil || t.group.kind != spec.KindMap || t.output == unfetchable {
		return
	}
	winner := j.Step().Maps.Get(t.index)
	if winner.Attempt != failure.Attempt {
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
		cause := spec.CauseTask
		if reducerNode == n { // No network lies between them.
			cause = spec.CauseDisk
		}
		s.fail(j, &spec.Failure{Cause: cause, Attempt: winner.Attempt.String(), Node: n.Name, Message: fmt.Sprintf(
			"reducers could not get this map's output after %d runs of it (%s): check the nodes' scratch disks, and that they reach each other",
			retry.fetchFailures, failure.Reason)})
	}
}
