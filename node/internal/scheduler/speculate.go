package scheduler

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/api"
)

// stragglerMargin keeps short tasks, whose times vary most, from being doubled.
const stragglerMargin = 3 * time.Second

// speculate gives slots that nothing else wants to second attempts of stragglers, on other nodes.
func (s *Scheduler) speculate() {
	if slices.ContainsFunc(s.jobs, func(j *job) bool { return j.offer() != nil }) {
		return
	}
	free := s.freeNodes()
	for _, j := range s.jobs {
		room := max(10, len(j.attempts)/10)
		for _, a := range j.attempts {
			if a.speculative {
				room--
			}
		}
		for _, a := range slices.Clone(j.attempts) {
			if room <= 0 || !s.straggles(a) {
				continue
			}
			other := func(n *node) bool { return n != a.node && n.free() > 0 && s.welcome(j, n) && s.suits(j, a.task, n) }
			if at := slices.IndexFunc(free, other); at >= 0 {
				s.launch(j, a.task, free[at])
				room--
			}
		}
	}
}

// straggles reports whether an attempt has taken far longer than its finished peers, and is not about to end.
func (s *Scheduler) straggles(a *attempt) bool {
	j, g := a.job, a.task.group
	if a.life != running || a.task.live > 1 || g.wins == 0 || j.concluded {
		return false
	}
	switch g.kind {
	case api.KindMap:
		if !j.Rules().MapSpeculative {
			return false
		}
	case api.KindReduce:
		mapping := func(a *attempt) bool { return a.task.group == j.tasks }
		if !j.Rules().ReduceSpeculative || j.tasks.waiting > 0 || slices.ContainsFunc(j.attempts, mapping) {
			return false
		}
	default:
		return false
	}
	usual, age := g.winTime/time.Duration(g.wins), a.age(s.now)
	stuck := s.now.Sub(a.advanced) > stragglerMargin
	slow := age.Seconds()*(1-a.progress.Done) > usual.Seconds()*a.progress.Done
	return age > max(2*usual, usual+stragglerMargin) && (stuck || slow)
}
