package scheduler

import (
	"slices"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/node/internal/link"
	"github.com/shuffled/shuffled/node/internal/state"
)

func (s *Scheduler) tellAll() {
	for _, n := range s.nodes {
		n.due = true
	}
}

// orders writes the orders of each node for which something has changed.
func (s *Scheduler) orders() map[string]link.Orders {
	for _, j := range s.jobs {
		if j.fed {
			j.fed = false
			for _, a := range j.attempts {
				a.node.due = a.node.due || a.copying()
			}
		}
	}
	var all map[string]link.Orders
	for _, n := range s.nodes {
		if drained := n.Draining && s.dispensable(n); drained != n.drained {
			n.drained, n.due = drained, true
		}
		if n.due && n.present {
			if all == nil {
				all = map[string]link.Orders{}
			}
			all[n.ID] = s.ordersFor(n)
		}
	}
	return all
}

func (s *Scheduler) ordersFor(n *node) link.Orders {
	s.serial++
	n.due, n.sent = false, s.serial
	orders := link.Orders{
		Stamp: link.Stamp{Term: s.term, Serial: s.serial}, Boot: n.Boot, Drained: n.drained,
		Steps: map[string]int{}, Feeds: map[string]link.Feed{},
	}
	for _, j := range s.jobs {
		if orders.Steps[j.ID] = j.step; j.stage == api.KindPublish || j.stage == api.KindAbort {
			orders.Steps[j.ID]++
		}
	}
	for _, a := range n.attempts {
		if !a.wanted() {
			continue
		}
		orders.Keep = append(orders.Keep, a.id)
		if a.start != nil {
			orders.Start = append(orders.Start, *a.start)
		}
		if a.id.Task.Kind == api.KindPlan {
			orders.ScratchFree = s.scratchFree()
		}
		if a.copying() {
			orders.Feeds[a.job.ID] = a.job.feedFrom(n.cursors[a.job.ID])
		}
	}
	return orders
}

func (j *job) feedFrom(cursor link.Cursor) link.Feed {
	from := 0
	if cursor.Step == j.step {
		from = min(cursor.Next, len(j.feed))
	}
	return link.Feed{From: from, Sources: slices.Clip(j.feed[from:])}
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
	needs := map[*job]bool{}
	for _, j := range s.jobs {
		needs[j] = j.copying() && (slices.ContainsFunc(s.nodes, j.fits) || slices.ContainsFunc(j.attempts, (*attempt).copying))
	}
	needed := false
	s.eachOutput(n, func(j *job, t *task, _ state.Winner) { needed = needed || needs[j] && t.output == held })
	return !needed
}
