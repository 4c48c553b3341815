package scheduler

import (
	"slices"

	"github.com/shuffled/shuffled/internal/spec"
)

// grantMemory handles a failed attempt that may have asked for more memory. If a node has that much, the later attempts of the
// step's tasks of that kind get it, by taking several slots if they must. The attempt then counts as if it had never run.
func (s *Scheduler) grantMemory(a *attempt, need int64) bool {
	if need <= a.need || !s.hasRoom(a.job, need) {
		return false
	}
	a.task.group.need = max(a.task.group.need, need)
	a.task.tries--
	switch a.id.Task.Kind {
	case spec.KindMap:
		a.job.pendingCounters[spec.TotalLaunchedMaps]--
	case spec.KindReduce:
		a.job.pendingCounters[spec.TotalLaunchedReduces]--
	}
	return true
}

func (s *Scheduler) hasRoom(j *job, need int64) bool {
	return slices.ContainsFunc(s.nodes, func(n *node) bool { return s.mayUse(j, n) && n.HasRoomFor(need) })
}

// tooSmall reports whether a node lacks the memory for the job's next task, while another has it. Once no node has it, any
// may get the task, which then fails and says why.
func (s *Scheduler) tooSmall(j *job, n *node) bool {
	g := j.nextGroup()
	return g != nil && !n.HasRoomFor(g.need) && s.hasRoom(j, g.need)
}
