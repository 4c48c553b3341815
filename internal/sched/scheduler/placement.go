package scheduler

import (
	"cmp"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// localWait is how long a node without local maps leaves the others to the nodes that store their input.
const localWait = time.Second

// place gives tasks to free slots. Each slot goes to the job with the fewest running attempts. Maps whose input is on the node are
// placed first.
func (s *Scheduler) place() {
	if !slices.ContainsFunc(s.jobs, func(j *job) bool { return j.nextGroup() != nil }) {
		return
	}
	free, slots := s.freeNodes(), sync.OnceValue(s.workingSlots)
	for _, pick := range []func(*job, *node) *task{s.pickLocal, s.pickAny} {
		for placed := true; placed; {
			placed = false
			for _, n := range free {
				placed = n.free() > 0 && s.assignTask(n, pick, slots) || placed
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

// assignTask launches one task on a node, chosen by pick from the job with the fewest running attempts that has a task for the node.
func (s *Scheduler) assignTask(n *node, pick func(*job, *node) *task, clusterSlots func() int) bool {
	jobs := slices.SortedStableFunc(slices.Values(s.jobs), func(a, b *job) int { return a.slots - b.slots })
	for _, j := range jobs {
		g := j.nextGroup()
		if g == nil || !s.eligible(j, n) || j.hasShareOfReducers(n, clusterSlots) {
			continue
		}
		if n.free() >= n.SlotsFor(g.need) {
			if t := pick(j, n); t != nil {
				s.launch(j, t, n)
				return true
			}
		}
		if s.pickAny(j, n) != nil {
			return false // This job has the right to the slot. It takes it when non-local tasks are placed, or once enough slots are free.
		}
	}
	return false
}

func (s *Scheduler) workingSlots() (slots int) {
	for _, n := range s.nodes {
		if n.working() {
			slots += n.Slots
		}
	}
	return slots
}

// hasShareOfReducers reports whether a node must leave the job's next reducer to the nodes that still run its maps. Otherwise the first
// nodes to finish theirs would take all reducers, and only their links and disks would work. No reducer can finish meanwhile.
func (j *job) hasShareOfReducers(n *node, clusterSlots func() int) bool {
	if j.nextGroup() != j.reducers || j.Stage() != spec.KindMap {
		return false
	}
	held := 0
	for _, a := range n.attempts {
		if a.busy() && a.task.group == j.reducers {
			held++
		}
	}
	return held > 0 && held*clusterSlots() >= len(j.reducers.tasks)*n.Slots
}

// canRunOn reports whether a node is able to run the job's current stage. Publishing and aborting run none of the job's code, so any
// platform will do.
func (j *job) canRunOn(n *node) bool {
	anyPlatform := j.stage == spec.KindPublish || j.stage == spec.KindAbort
	platforms := j.Rules().Platforms
	return n.working() && j.withoutPaths[n.ID] == nil && (anyPlatform || len(platforms) == 0 || slices.Contains(platforms, n.Platform))
}

// verified reports whether a node passed the check at submission that it sees the job's paths, or the job needed no such check.
func (j *job) verified(n *node) bool { return len(j.WithPaths) == 0 || j.withPaths[n.ID] }

// mayLackPaths reports whether a node is unverified while a verified one is available. The same paths may name other files on such a
// node.
func (s *Scheduler) mayLackPaths(j *job, n *node) bool {
	return !j.verified(n) && slices.ContainsFunc(s.nodes, func(n *node) bool { return j.canRunOn(n) && j.verified(n) })
}

// mayUse is canRunOn, except that a node that may lack the job's paths gets only maps and reducers, whose files the plan has fixed: a
// plan, publish or abort task could act on a different output folder there.
func (s *Scheduler) mayUse(j *job, n *node) bool {
	return j.canRunOn(n) && (j.stage == spec.KindMap || !s.mayLackPaths(j, n))
}

// eligible reports whether the job may use the node now. A blacklisted node is used only if no other can be.
func (s *Scheduler) eligible(j *job, n *node) bool {
	able := func(n *node) bool { return s.mayUse(j, n) && !s.tooSmall(j, n) }
	preferred := func(n *node) bool { return able(n) && !s.now.Before(n.blacklistedUntil) }
	return preferred(n) || able(n) && !slices.ContainsFunc(s.nodes, preferred)
}

// canStartOn reports whether a task may start on a node now. A retry waits for its back-off, never runs beside another attempt of its
// task, and uses a node that it avoids only if there is no better one.
func (s *Scheduler) canStartOn(j *job, t *task, n *node) bool {
	if t.retry == nil {
		return true
	}
	hasNoAttempt := func(n *node) bool { return !slices.ContainsFunc(t.live, func(a *attempt) bool { return a.node == n }) }
	better := func(n *node) bool {
		return !t.avoids(n) && s.eligible(j, n) && hasNoAttempt(n) && !n.blockedByReducers(j, t.group.need)
	}
	return !s.now.Before(t.retry.notBefore) && hasNoAttempt(n) && (better(n) || !slices.ContainsFunc(s.nodes, better))
}

// blockedByReducers reports whether a node has too few free slots for a task with that need of memory, and all its others hold other
// jobs' reducers that are waiting for maps which have no slot. A job must not wait for such a node: those maps may need the slots of
// this job's reducers, which would be a deadlock.
func (n *node) blockedByReducers(j *job, need int64) bool {
	willFreeSlot := func(a *attempt) bool { return a.busy() && (a.job == j || !a.copying() || a.job.tasks.waiting == 0) }
	return n.free() < n.SlotsFor(need) && n.unwanted == 0 && !slices.ContainsFunc(n.attempts, willFreeSlot)
}

func (n *node) localityNames() [2]string {
	host, _, _ := net.SplitHostPort(n.Addr)
	return [2]string{n.Name, host}
}

// pickLocal finds a waiting map whose input is stored on the node.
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

// preempt frees slots for maps that must run again, by stopping the youngest of the reducers that are waiting for them.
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
