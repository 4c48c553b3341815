package scheduler

import (
	"slices"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/spec"
)

// repeatOrdersAfter is how long the leader waits for a node to acknowledge its orders.
const repeatOrdersAfter = link.Heartbeat / 2

// notify makes the next Decide send new orders to a node.
func (s *Scheduler) notify(n *node) {
	n.hasNews = true
	s.needOrders.set(n, true)
}

func (s *Scheduler) notifyAll() {
	for _, n := range s.nodes {
		s.notify(n)
	}
}

// orders returns new orders for each node for which something has changed. A node that is not reporting gets them when it returns.
func (s *Scheduler) orders() map[string]link.Orders {
	for _, j := range s.jobs {
		if j.feedGrew {
			j.feedGrew = false
			for a := range j.copyingReducers.all {
				s.notify(a.node)
			}
		}
	}
	for n := range s.draining.all {
		if drained := n.Draining && s.canFinishDrain(n); drained != n.drained {
			n.drained = drained
			s.notify(n)
		}
	}
	if s.needOrders.len() == 0 {
		return nil
	}
	all := map[string]link.Orders{}
	for n := range s.needOrders.all {
		if s.needOrders.set(n, false); n.reporting {
			all[n.ID] = s.ordersFor(n)
		}
	}
	return all
}

func (s *Scheduler) ordersFor(n *node) link.Orders {
	s.serial++
	if n.sentAt = s.now; n.hasNews {
		n.sent, n.hasNews = s.serial, false
	}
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
		if a.state == proposed {
			orders.Received = append(orders.Received, a.id)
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

// canFinishDrain reports whether a draining node may shut down: it runs nothing, and no reducer that could run needs its map output.
func (s *Scheduler) canFinishDrain(n *node) bool {
	if !n.reporting || len(n.attempts) > 0 || !s.graceOver() {
		return false
	}
	for _, j := range s.jobs {
		if !j.copying() || j.copyingReducers.len() == 0 && !slices.ContainsFunc(s.nodes, j.canRunOn) {
			continue
		}
		for t := range j.outputsOn(n) {
			if t.output == available {
				return false
			}
		}
	}
	return true
}
