// Package scheduler decides which node runs which attempt. Read scheduler.go first: it has the entry points.
//
//	job.go, task.go, attempt.go   a job's stages, their tasks, and the life of one attempt
//	placement.go                  which task gets a free slot; locality and preemption
//	node.go, orders.go            reports from nodes, dead nodes, and orders to nodes
//	lost_maps.go                  running a map again when its output is lost
//	retry.go, speculate.go        failed attempts, and slow ones
//	commit.go                     committing or failing a job
//	orphaned_attempts.go          counting the attempts that an election loses
//
// It is a pure state machine: reports, applied facts and the time go in, and facts to propose and orders come out. It has no clock,
// disk, network or goroutine. Each new leader rebuilds it from the replicated state and the nodes' reports. It is not safe for
// concurrent use.
package scheduler

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// electionGrace is the longest that a new leader waits for the nodes' reports before it launches anything, so that it does not repeat
// what they are running.
const electionGrace = 700 * time.Millisecond

// Scheduler is one leader's view for one term.
type Scheduler struct {
	state *state.State
	term  uint64
	// serial numbers both attempts and orders. By comparing the two, a node tells whether it has seen an attempt before.
	serial    uint64
	now       time.Time
	graceEnds time.Time
	// awaited holds the IDs of the nodes that survived the last leader, and have yet to report to this one.
	awaited map[string]bool

	jobs     []*job // the started ones, oldest first
	starting map[string]bool
	nodes    []*node // sorted by ID
	// orphans is keyed by the IDs of the jobs that were running when the term began.
	orphans map[string][]orphanCount
	// withFreeSlots holds every node that has a free slot, and perhaps some that have none left. needOrders holds the nodes whose orders
	// have changed. These sets save scanning all nodes on each event.
	withFreeSlots, needOrders, draining orderedSet[*node]
	// slots is the total over all nodes that take work.
	slots  int
	facts  []state.Fact
	urgent bool
}

type Decisions struct {
	// Facts must be proposed to the log in order, and retried until they are applied or the term ends.
	Facts []state.Fact
	// Urgent says that work is waiting for the facts. Otherwise they may be batched until the next tick.
	Urgent bool
	// Orders are by node ID. They need not be delivered reliably: unacknowledged ones are repeated.
	Orders map[string]link.Orders
}

// New rebuilds the scheduler from the state, which must hold every fact of earlier terms. survivors holds the IDs of the nodes
// that may still run attempts of those terms.
func New(st *state.State, term uint64, now time.Time, survivors []string) *Scheduler {
	s := &Scheduler{state: st, term: term, now: now, awaited: map[string]bool{}, starting: map[string]bool{}, orphans: map[string][]orphanCount{}}
	for _, id := range survivors {
		s.awaited[id] = true
	}
	for _, known := range st.Active {
		if !known.Started.IsZero() {
			s.syncJob(known.ID)
			s.orphans[known.ID] = countOrphans(known)
			s.graceEnds = now.Add(electionGrace)
		}
	}
	return s
}

// Applied must be called with each batch of facts that the state has processed, including those that it ignored as stale.
func (s *Scheduler) Applied(now time.Time, facts []state.Fact) {
	s.now = now
	for _, fact := range facts {
		if fact.Started {
			delete(s.starting, fact.Job)
		}
		switch j := s.syncJob(fact.Job); {
		case j == nil:
		case fact.Won != nil:
			s.winApplied(j, *fact.Won)
		case fact.Crashed != nil:
			s.checkCrashLimit(j, *fact.Crashed)
		}
	}
}

// Tick drives time-outs and speculation. Call it a few times a second.
func (s *Scheduler) Tick(now time.Time) {
	s.now = now
	s.expireDeadNodes()
	for _, j := range s.jobs {
		j.feedGrew, j.outputsRestored = j.feedGrew || j.outputsRestored, false
		if s.graceOver() {
			s.countLostOrphans(j)
		}
		s.flushCounters(j)
		s.failIfUnschedulable(j)
		s.speculate(j)
	}
	for _, n := range s.nodes {
		if n.hasUnackedOrders() && now.Sub(n.sentAt) >= repeatOrdersAfter {
			s.needOrders.set(n, true)
		}
	}
}

// Decide returns what should be done about the reports, facts and ticks since the last call.
func (s *Scheduler) Decide() Decisions {
	s.admit()
	for _, j := range s.jobs {
		s.commitOrFail(j)
	}
	if s.graceOver() {
		s.place()
		s.preempt()
	}
	decisions := Decisions{Facts: s.facts, Urgent: s.urgent, Orders: s.orders()}
	s.facts, s.urgent = nil, false
	return decisions
}

func (s *Scheduler) graceOver() bool { return len(s.awaited) == 0 || !s.now.Before(s.graceEnds) }

func (s *Scheduler) propose(j *job, fact state.Fact) {
	s.flushCounters(j)
	fact.Job = j.ID
	s.facts, s.urgent = append(s.facts, fact), true
}

// count adds 1 to the counter named for that kind of task. Counts are proposed with the job's next fact, or at the next tick.
func (j *job) count(kind spec.Kind, maps, reduces string) {
	switch kind {
	case spec.KindMap:
		j.pendingCounters[maps]++
	case spec.KindReduce:
		j.pendingCounters[reduces]++
	}
}

func (s *Scheduler) flushCounters(j *job) {
	if len(j.pendingCounters) > 0 {
		s.facts = append(s.facts, state.Fact{Job: j.ID, Counted: &state.Counts{Step: j.step, Counters: j.pendingCounters}})
		j.pendingCounters = spec.Counters{}
	}
}

// admit starts queued jobs, oldest first: one for each slot of the cluster, and at least 16. There is a limit because each running job
// holds scratch space.
func (s *Scheduler) admit() {
	const least = 16
	if len(s.jobs)+len(s.starting) >= len(s.state.Active) {
		return
	}
	room := max(least, s.slots) - len(s.jobs) - len(s.starting)
	for _, queued := range s.state.Active {
		if room <= 0 {
			return
		}
		if queued.Started.IsZero() && !s.starting[queued.ID] {
			s.starting[queued.ID], s.urgent = true, true
			s.facts = append(s.facts, state.Fact{Job: queued.ID, Started: true})
			room--
		}
	}
}

func (s *Scheduler) job(id string) *job {
	if at := slices.IndexFunc(s.jobs, func(j *job) bool { return j.ID == id }); at >= 0 {
		return s.jobs[at]
	}
	return nil
}

// syncJob brings the scheduler's view of a job up to date with the replicated state. It returns nil if the job is not running.
func (s *Scheduler) syncJob(id string) *job {
	j, known := s.job(id), s.state.Job(id)
	switch {
	case j == nil && (known == nil || known.Started.IsZero()):
		return nil
	case known == nil:
		s.stopAll(j.attempts.all, anyAttempt)
		s.jobs = slices.DeleteFunc(s.jobs, func(other *job) bool { return other == j })
		s.notifyAll()
		return nil
	case j == nil:
		j = newJob(known)
		s.jobs = append(s.jobs, j)
	}
	s.syncStage(j)
	return j
}
