package scheduler

import (
	"slices"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/spec"
)

// tell notes that a node's orders have changed.
func (s *Scheduler) tell(n *node) { s.due.set(n, true) }

func (s *Scheduler) tellAll() {
	for _, n := range s.nodes {
		s.tell(n)
	}
}

// orders writes the orders of each node for which something has changed. One that is away gets them when it returns.
func (s *Scheduler) orders() map[string]link.Orders {
	for _, j := range s.jobs {
		if j.fed {
			j.fed = false
			for a := range j.copiers.all {
				s.tell(a.node)
			}
		}
	}
	for n := range s.draining.all {
		if drained := n.Draining && s.dispensable(n); drained != n.drained {
			n.drained = drained
			s.tell(n)
		}
	}
	all := map[string]link.Orders{}
	for n := range s.due.all {
		if s.due.set(n, false); n.present {
			all[n.ID] = s.ordersFor(n)
		}
	}
	return all
}

func (s *Scheduler) ordersFor(n *node) link.Orders {
	s.serial++
	n.sent = s.serial
	orders := link.Orders{
		Stamp: link.Stamp{Term: s.term, Serial: s.serial}, Boot: n.Boot, Drained: n.drained,
		Steps: map[string]int{}, Feeds: map[string]link.Tail{},
	}
	for _, j := range s.jobs {
		if orders.Steps[j.ID] = j.step; j.stage == spec.KindPublish || j.stage == spec.KindAbort {
			orders.Steps[j.ID]++
		}
	}
	for _, a := range n.attempts {
		if !a.wanted() {
			continue
		}
		if a.life == proposed {
			orders.Taken = append(orders.Taken, a.id)
			continue
		}
		orders.Keep = append(orders.Keep, a.id)
		if a.start != nil {
			orders.Start = append(orders.Start, *a.start)
		}
		if a.id.Task.Kind == spec.KindPlan {
			orders.ScratchFree = s.scratchFree()
		}
		if a.copying() {
			orders.Feeds[a.job.ID] = a.job.feedFrom(n.cursors[a.job.ID])
		}
	}
	return orders
}

func (j *job) feedFrom(cursor link.Cursor) link.Tail {
	if cursor.Step != j.step {
		return j.feed.Tail(0)
	}
	return j.feed.Tail(cursor.Next)
}

func (s *Scheduler) scratchFree() int64 {
	var free int64
	for _, n := range s.nodes {
		if n.working() {
			free += n.ScratchFree
		}
	}
	return free
}

// dispensable reports whether a draining node can stop: it runs nothing, and no reducer that could run needs its maps.
func (s *Scheduler) dispensable(n *node) bool {
	if !n.present || len(n.attempts) > 0 || !s.warm() {
		return false
	}
	for _, j := range s.jobs {
		if !j.copying() || j.copiers.len() == 0 && !slices.ContainsFunc(s.nodes, j.fits) {
			continue
		}
		for t := range j.outputsOn(n) {
			if t.output == held {
				return false
			}
		}
	}
	return true
}
