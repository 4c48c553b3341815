package scheduler

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// group is a stage's tasks of one kind.
type group struct {
	kind  spec.Kind
	tasks []task
	// waiting counts the tasks that need an attempt. Those that have had one before are in retries. The others are found by scanning
	// tasks from firstUnstarted on.
	waiting        int
	retries        orderedSet[*task]
	firstUnstarted int
	// uncopied counts the reducers that have yet to fetch map output.
	uncopied int
	// need is the most memory that an attempt has asked this leader for. Every later attempt gets it.
	need int64

	// The number and the total time of the attempts that won under this leader.
	wins    int
	winTime time.Duration
}

type task struct {
	group             *group
	index             int
	waiting, uncopied bool
	// straggling is set while the task should have two attempts.
	straggling bool
	output     availability
	tries      int32
	// live holds the attempts that are still wanted: running, or proposed as the winner.
	live  []*attempt
	retry *retryState
}

// availability is whether reducers can get the output of a map's winner.
type availability uint8

const (
	available   availability = iota
	onDeadNode               // its node is dead, and may come back with it
	unfetchable              // a reducer could not get it
)

// retryState is what is remembered of a task that has failed, lost its output or straggled. Other tasks have none.
type retryState struct {
	failures, fetchFailures int
	// avoid holds the nodes to use only if there is no other. failedOn holds those where an attempt failed.
	avoid, failedOn []*node
	notBefore       time.Time
	outage          outage
}

// outage is a period in which a task's storage does not answer.
type outage struct {
	since time.Time
	how   string
	// reached is the task's progress when the outage began. If a later attempt gets further, its failure starts a new outage.
	reached float64
}

func (j *job) newGroup(kind spec.Kind, size int) *group {
	g := &group{kind: kind, tasks: make([]task, size)}
	for i := range g.tasks {
		g.tasks[i] = task{group: g, index: i}
		j.updateWaiting(&g.tasks[i])
	}
	return g
}

// updateWaiting works out whether a task needs an attempt, and updates its group's counts. It must be called after any change to the
// task's winner or attempts.
func (j *job) updateWaiting(t *task) {
	t.straggling = t.straggling && len(t.live) > 0
	waiting, g := (len(t.live) == 0 || len(t.live) == 1 && t.straggling) && !j.done(t), t.group
	switch {
	case waiting && !t.waiting:
		g.waiting++
		g.retries.set(t, t.index < g.firstUnstarted || t.retry != nil)
	case t.waiting && !waiting:
		g.waiting--
		g.retries.set(t, false)
	}
	t.waiting = waiting

	past := func(a *attempt) bool { return !a.copying() }
	uncopied := g.kind == spec.KindReduce && !j.done(t) && !slices.ContainsFunc(t.live, past)
	g.uncopied += oneIf(uncopied) - oneIf(t.uncopied)
	t.uncopied = uncopied
}

func oneIf(counts bool) int {
	if counts {
		return 1
	}
	return 0
}

// next returns a waiting task that can start, or nil. Retries go first, so that a job which is bound to fail does so soon.
func (g *group) next(canStartOn func(*task) bool) *task {
	if t := g.retries.find(canStartOn); t != nil {
		return t
	}
	for ; g.firstUnstarted < len(g.tasks); g.firstUnstarted++ {
		if t := &g.tasks[g.firstUnstarted]; t.waiting && t.retry == nil {
			return t
		}
	}
	return nil
}

func (t *task) ensureRetry() *retryState {
	if t.retry == nil {
		t.retry = &retryState{}
		t.group.retries.set(t, t.waiting)
	}
	return t.retry
}

func (t *task) avoids(n *node) bool { return t.retry != nil && slices.Contains(t.retry.avoid, n) }

func (t *retryState) avoidNode(n *node) {
	if !slices.Contains(t.avoid, n) {
		t.avoid = append(t.avoid, n)
	}
}
