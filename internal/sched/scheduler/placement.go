package scheduler

import (
	"cmp"
	"net"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// localWait is how long a node leaves maps to the nodes that hold their input.
const localWait = time.Second

// place fills free slots. Each goes to the job that has the fewest, and maps go to their input first.
func (s *Scheduler) place() {
	if !slices.ContainsFunc(s.jobs, func(j *job) bool { return j.nextGroup() != nil }) {
		return
	}
	free := s.freeNodes()
	for _, pick := range []func(*job, *node) *task{s.pickLocal, s.pickAny} {
		for placed := true; placed; {
			placed = false
			for _, n := range free {
				placed = n.free() > 0 && s.assignTask(n, pick) || placed
			}
		}
	}
}

// freeNodes lists the nodes that can take a task, emptiest first.
func (s *Scheduler) freeNodes() []*node {
	var free []*node
	for n := range s.withFreeSlots.all {
		if n.working() && n.free() > 0 {
			free = append(free, n)
		} else {
			s.withFreeSlots.set(n, false)
		}
	}
	slices.SortFunc(free, func(a, b *node) int { return cmp.Or(b.free()-a.free(), cmp.Compare(a.ID, b.ID)) })
	return free
}

// fill gives a node one task, if pick finds one in the neediest job that has any for it.
func (s *Scheduler) assignTask(n *node, pick func(*job, *node) *task) bool {
	jobs := slices.SortedStableFunc(slices.Values(s.jobs), func(a, b *job) int { return a.slots - b.slots })
	for _, j := range jobs {
		if j.nextGroup() == nil || !s.eligible(j, n) {
			continue
		}
		if t := pick(j, n); t != nil {
			s.launch(j, t, n)
			return true
		}
		if s.pickAny(j, n) != nil {
			return false // The slot is this job's due, though not for a local map.
		}
	}
	return false
}

// fits reports whether a node is able to run the job's present stage.
func (j *job) canRunOn(n *node) bool {
	anyPlatform := j.stage == spec.KindPublish || j.stage == spec.KindAbort
	platforms := j.Rules().Platforms
	return n.working() && j.withoutPaths[n.ID] == nil && (anyPlatform || len(platforms) == 0 || slices.Contains(platforms, n.Platform))
}

// proven reports whether a node has shown that it sees the job's paths, or need not.
func (j *job) verified(n *node) bool { return len(j.WithPaths) == 0 || j.withPaths[n.ID] }

// doubts reports whether a node may be looking at other files than the client's, while one that is not can serve.
func (s *Scheduler) mayLackPaths(j *job, n *node) bool {
	return !j.verified(n) && slices.ContainsFunc(s.nodes, func(n *node) bool { return j.canRunOn(n) && j.verified(n) })
}

// welcome reports whether the job wants the node. A benched one serves only where no other can. One in doubt gets
// only maps and reducers, whose files a plan has fixed: it could claim, or fail to find, an output of its own.
func (s *Scheduler) eligible(j *job, n *node) bool {
	able := func(n *node) bool { return j.canRunOn(n) && (j.stage == spec.KindMap || !s.mayLackPaths(j, n)) }
	preferred := func(n *node) bool { return able(n) && !s.now.Before(n.blacklistedUntil) }
	return preferred(n) || able(n) && !slices.ContainsFunc(s.nodes, preferred)
}

// suits reports whether a task may start on a node now. A node that it shuns serves only where no other can.
func (s *Scheduler) canStartOn(j *job, t *task, n *node) bool {
	if t.retry == nil {
		return true
	}
	hasNoAttempt := func(n *node) bool { return !slices.ContainsFunc(t.live, func(a *attempt) bool { return a.node == n }) }
	better := func(n *node) bool {
		return !t.avoids(n) && s.eligible(j, n) && hasNoAttempt(n) && !n.blockedByReducers(j)
	}
	return !s.now.Before(t.retry.notBefore) && hasNoAttempt(n) && (better(n) || !slices.ContainsFunc(s.nodes, better))
}

// jammed reports whether all of a node's slots hold other jobs' reducers, which wait for maps that have no slot.
// A job must not wait for such a node, since those maps may in turn wait for the slots of its own reducers.
func (n *node) blockedByReducers(j *job) bool {
	willFreeSlot := func(a *attempt) bool { return a.busy() && (a.job == j || !a.copying() || a.job.tasks.waiting == 0) }
	return n.free() <= 0 && n.unwanted == 0 && !slices.ContainsFunc(n.attempts, willFreeSlot)
}

func (n *node) localityNames() [2]string {
	host, _, _ := net.SplitHostPort(n.Addr)
	return [2]string{n.Name, host}
}

// pickLocal finds a waiting map whose input lies on the node.
func (s *Scheduler) pickLocal(j *job, n *node) *task {
	if len(j.local) == 0 || j.nextGroup() != j.tasks {
		return nil
	}
	for _, place := range n.localityNames() {
		for len(j.local[place]) > 0 {
			t := &j.tasks.tasks[j.local[place][0]]
			if j.local[place] = j.local[place][1:]; len(j.local[place]) == 0 {
				delete(j.local, place)
			}
			if t.waiting && s.canStartOn(j, t, n) {
				j.pendingCounters[spec.DataLocalMaps]++
				n.lastLocal = s.now
				return t
			}
		}
	}
	return nil
}

func (s *Scheduler) pickAny(j *job, n *node) *task {
	g := j.nextGroup()
	if g == j.tasks && len(j.local) > 0 && min(s.now.Sub(j.began), s.now.Sub(n.lastLocal)) < localWait {
		holder := func(n *node) bool {
			names := n.localityNames()
			return len(j.local[names[0]])+len(j.local[names[1]]) > 0 && s.eligible(j, n)
		}
		if slices.ContainsFunc(s.nodes, holder) {
			return nil
		}
	}
	return g.next(func(t *task) bool { return s.canStartOn(j, t, n) })
}

// preempt frees slots for maps that must run again, from reducers that could only wait for them.
func (s *Scheduler) preempt() {
	for _, j := range s.jobs {
		if j.copyingReducers.len() == 0 || j.nextGroup() != j.tasks {
			continue
		}
		short := j.tasks.waiting
		for a := range j.attempts.all {
			if a.state == stopping && a.node.working() {
				short--
			}
		}
		for a := range j.copyingReducers.backward {
			switch {
			case a.node.Draining && !slices.ContainsFunc(s.nodes, j.canRunOn):
				s.stop(a)
			case short > 0 && s.eligible(j, a.node) && s.pickAny(j, a.node) != nil:
				s.stop(a)
				short--
			}
		}
	}
}
