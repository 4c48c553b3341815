package scheduler

import (
	"fmt"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/node/internal/state"
)

// maxLosses is how often reducers may fail to get one map's output before the job fails.
const maxLosses = 10

// seat tells reducers where a map's winner is. It does so even if that node is dead, since the nodes
// must forget the map's earlier winner.
func (s *Scheduler) seat(j *job, t *task, winner state.Winner) {
	if len(j.reducers.tasks) == 0 {
		return // A map-only step's parts are in storage, whatever becomes of their nodes.
	}
	n := s.node(winner.Node)
	j.feed = append(j.feed, api.Source{Attempt: winner.Attempt, IndexSum: winner.Output.IndexSum, Node: n.Name, Addr: n.Addr})
	if t.output = held; n.dead {
		t.output = away
	}
	j.fed = true
}

// eachOutput visits, in order, the winning maps whose output lies on a node.
func (s *Scheduler) eachOutput(n *node, visit func(*job, *task, state.Winner)) {
	for _, j := range s.jobs {
		if len(j.reducers.tasks) == 0 {
			continue
		}
		for i := range j.tasks.tasks {
			if winner, won := j.Step().Maps[i]; won && winner.Node == n.ID {
				visit(j, &j.tasks.tasks[i], winner)
			}
		}
	}
}

// loseOutputs makes a dead node's maps run again, as far as a reducer needs them.
func (s *Scheduler) loseOutputs(n *node) {
	s.eachOutput(n, func(j *job, t *task, _ state.Winner) {
		if t.output == held {
			t.output = away
			j.refresh(t)
		}
	})
}

// regainOutputs takes a returning node to have its map output still. Reducers complain about what it has not.
func (s *Scheduler) regainOutputs(n *node) {
	s.eachOutput(n, func(j *job, t *task, winner state.Winner) {
		if t.output != spoiled {
			s.seat(j, t, winner)
			s.stopAll(t.live, isRunning)
			j.refresh(t)
		}
	})
}

// complain runs a map again whose output a reducer cannot get, on another node if there is one.
func (s *Scheduler) complain(j *job, complaint api.Complaint) {
	t := j.task(complaint.Attempt.Task)
	if t == nil || t.group.kind != api.KindMap || t.output == spoiled {
		return
	}
	winner := j.Step().Maps[t.index]
	if winner.Attempt != complaint.Attempt {
		return
	}
	trouble, n := t.troubled(), s.node(winner.Node)
	trouble.shun(n)
	if t.output == held {
		trouble.losses++
	}
	t.output = spoiled
	j.refresh(t)
	if trouble.losses >= maxLosses {
		s.fail(j, &api.Failure{Cause: api.CauseTask, Attempt: winner.Attempt.String(), Node: n.Name, Message: fmt.Sprintf(
			"reducers could not get this map's output after %d runs of it (%s): check the nodes' scratch disks, and that they reach each other",
			trouble.losses, complaint.Reason)})
	}
}
