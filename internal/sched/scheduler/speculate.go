package scheduler

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// stragglerMargin is the least by which a straggler must be late, so that short tasks, whose times vary most, get no speculative
// attempts.
const stragglerMargin = 3 * time.Second

// speculate marks a job's stragglers as needing a second attempt, which is then placed like any other, but on another node.
func (s *Scheduler) speculate(j *job) {
	room := max(10, j.attempts.len()/10)
	mapping := false
	for a := range j.attempts.all {
		mapping = mapping || a.task.group == j.tasks
		if a.task.straggling && !a.speculative {
			room--
		}
	}
	if j.nextGroup() == j.tasks {
		return
	}
	for a := range j.attempts.all {
		elsewhere := func(n *node) bool { return n != a.node && !a.task.avoids(n) && s.eligible(j, n) }
		if room > 0 && s.isStraggler(a, mapping) && slices.ContainsFunc(s.nodes, elsewhere) {
			a.task.ensureRetry()
			a.task.straggling = true
			j.updateWaiting(a.task)
			room--
		}
	}
}

// isStraggler reports whether an attempt has taken far longer than the finished ones of its kind, and is not about to end. No reducer is
// a straggler while a map is running.
func (s *Scheduler) isStraggler(a *attempt, mapping bool) bool {
	j, g := a.job, a.task.group
	if a.state != running || len(a.task.live) > 1 || a.task.straggling || g.wins == 0 {
		return false
	}
	switch g.kind {
	case spec.KindMap:
		if !j.Rules().MapSpeculative {
			return false
		}
	case spec.KindReduce:
		if !j.Rules().ReduceSpeculative || g.waiting > 0 || mapping {
			return false
		}
	default:
		return false
	}
	usual, elapsed := g.winTime/time.Duration(g.wins), a.workTime(s.now)
	stuck := s.now.Sub(a.lastProgress) > stragglerMargin
	slow := elapsed.Seconds()*(1-a.progress.Done) > usual.Seconds()*a.progress.Done
	return elapsed > max(2*usual, usual+stragglerMargin) && (stuck || slow)
}
