package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/scheduler"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

const tickLength = 50 * time.Millisecond

// world is a simulated cluster. Raft is modelled by its guarantees: only the latest term's leader commits, and a new leader starts from
// all that was committed. Earlier leaders may keep running, unaware that they were deposed.
type world struct {
	t    testing.TB
	rand *rand.Rand
	now  time.Time

	nodes     []*node
	leaders   []*leader // by term
	committed *state.Machine
	jobs      map[string]*job
	inFlight  []message
	// cut holds the (sender, receiver) pairs between which messages are dropped.
	cut map[[2]*node]bool
	// noise is the probability that a message is lost, that it is late, and that it is duplicated.
	noise float64
	// latency is the least time that a message takes. It takes a tick in any case.
	latency time.Duration
	// aimed turns on aimFault.
	aimed bool
	// stalledUntil is when the log commits again, after a hold-up such as a slow disk's. The leader goes on deciding meanwhile.
	stalledUntil time.Time
	// tamper, if set, may change each fact on its way into the log. See planted_test.go.
	tamper func(*state.Job, *state.Fact)
	// launched lists every attempt that began.
	launched []*attempt
	byID     map[spec.AttemptID]*attempt
}

type leader struct {
	term      uint64
	host      *node
	machine   *state.Machine
	scheduler *scheduler.Scheduler
	pending   []state.Fact
	gone      bool
}

type message struct {
	at      time.Time
	to      *node
	deliver func()
}

func newWorld(t testing.TB, seed uint64, nodes, slots int) *world {
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0).UTC(),
		committed: state.NewMachine(), jobs: map[string]*job{}, cut: map[[2]*node]bool{}, byID: map[spec.AttemptID]*attempt{},
	}
	for range nodes {
		w.join(slots)
	}
	w.elect(w.nodes[0])
	return w
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) leader() *leader { return w.leaders[len(w.leaders)-1] }

// elect starts a term. Its leader gets the state through a snapshot, as a node that was behind would.
func (w *world) elect(host *node) {
	l := &leader{term: uint64(len(w.leaders) + 1), host: host, machine: state.NewMachine()}
	snapshot, err := w.committed.Snapshot()
	w.must(err)
	w.must(l.machine.Restore(snapshot))
	var survivors []string
	for _, n := range w.nodes { // In a noisy world, gossip may be wrong about any node.
		if lost := len(w.leaders) > 0 && n == w.leader().host && !w.canCommit(n); !lost && !w.chance(w.noise) {
			survivors = append(survivors, n.id)
		}
	}
	l.machine.With(func(st *state.State) { l.scheduler = scheduler.New(st, l.term, w.now, survivors) })
	w.leaders = append(w.leaders, l)
}

// canCommit reports whether a node runs, and is in touch with a majority.
func (w *world) canCommit(host *node) bool {
	votes := 0
	for _, n := range w.nodes {
		if n.awake() && !w.cut[[2]*node{host, n}] && !w.cut[[2]*node{n, host}] {
			votes++
		}
	}
	return host.awake() && votes > len(w.nodes)/2
}

func (w *world) commit(facts ...state.Fact) {
	batch := state.Batch{Time: w.now, Facts: slices.Clone(facts)}
	w.committed.With(func(st *state.State) {
		for i := range batch.Facts { // one at a time, since a later fact may hide what an earlier one did
			fact := &batch.Facts[i]
			if known := st.Job(fact.Job); known != nil && w.tamper != nil {
				w.tamper(known, fact)
			}
			_ = st.Apply(state.Batch{Time: w.now, Facts: batch.Facts[i : i+1]})
			if known := st.Job(fact.Job); known != nil && fact.Won != nil {
				w.checkWinners(known)
			}
		}
	})
	if l := w.leader(); !l.gone {
		l.machine.With(func(st *state.State) { _ = st.Apply(batch) })
		l.scheduler.Applied(w.now, facts)
		w.decide(l)
	}
}

func (w *world) decide(l *leader) {
	decisions := l.scheduler.Decide()
	l.pending = append(l.pending, decisions.Facts...)
	for _, to := range w.nodes {
		if orders, given := decisions.Orders[to.id]; given {
			w.checkOrders(to, orders)
			w.send(l.host, to, w.delivery(to, orders))
		}
	}
}

// delivery is a function of its own so that only orders which are sent go on the heap.
func (w *world) delivery(to *node, orders link.Orders) func() {
	return func() { w.applyOrders(to, orders) }
}

func (w *world) send(from, to *node, deliver func()) {
	if w.cut[[2]*node{from, to}] || w.chance(w.noise) {
		return
	}
	for again := true; again; again = w.chance(w.noise) {
		at := w.now.Add(w.latency)
		if w.chance(w.noise) {
			at = at.Add(time.Duration(w.rand.Int64N(int64(8 * time.Second))))
		}
		w.inFlight = append(w.inFlight, message{at, to, deliver})
	}
}

// step advances the whole cluster by one tick.
func (w *world) step() {
	w.now = w.now.Add(tickLength)
	late, sent := 0, len(w.inFlight)
	for i := range sent {
		switch m := w.inFlight[i]; {
		case m.at.After(w.now) || m.to.paused:
			w.inFlight[late] = m
			late++
		case m.to.up:
			m.deliver()
		}
	}
	w.inFlight = slices.Delete(w.inFlight, late, sent)
	for _, l := range w.leaders {
		if !l.gone && l.host.awake() {
			l.scheduler.Tick(w.now)
			w.decide(l)
		}
	}
	if w.aimed {
		w.aimFault()
	}
	w.replicate()
	for _, n := range w.nodes {
		if n.awake() {
			w.work(n)
		}
	}
}

// replicate commits the leader's pending facts. In a noisy world that takes a while, and a batch whose
// outcome the leader did not learn is proposed again.
func (w *world) replicate() {
	l := w.leader()
	if l.gone || len(l.pending) == 0 || w.now.Before(w.stalledUntil) || !w.canCommit(l.host) || w.chance(5*w.noise) {
		return
	}
	batch := l.pending
	if !w.chance(w.noise) {
		l.pending = nil
	}
	w.commit(batch...)
}

func (w *world) pass(d time.Duration) {
	for range d / tickLength {
		w.step()
	}
}

// until steps until a condition holds, for a simulated ten minutes at most.
func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	for limit := w.now.Add(10 * time.Minute); !holds(); w.step() {
		if w.now.After(limit) {
			w.t.Fatalf("never happened: %s", what)
		}
	}
}

func (w *world) status(id string) (status spec.Status) {
	w.committed.With(func(st *state.State) { status, _ = st.Status(id) })
	return status
}

// finish runs a job to its end, which must be the given one.
func (w *world) finish(j *job, want spec.State) spec.Status {
	w.t.Helper()
	w.until(j.id+" ends", func() bool { return w.facts(j) == nil })
	status := w.status(j.id)
	if status.State != want {
		w.t.Fatalf("%s ended as %s, not %s: %s", j.id, status.State, want, status.Error)
	}
	return status
}

// facts returns a job as the log has it, or nil once it has ended.
func (w *world) facts(j *job) (known *state.Job) {
	w.committed.With(func(st *state.State) { known = st.Job(j.id) })
	return known
}

// job is the part of a job that lives outside the log: its code, and its output in storage.
type job struct {
	id                    string
	steps, maps, reducers int
	sampled               bool
	// rounds and miscut make tasks revise the job. See step.
	rounds int
	miscut spec.Kind
	// hot makes each plan task share a hot key among the reducers, in a way of its own. See revise.
	hot bool
	// cache is nil for a job without one.
	cache *cache
	// random makes each attempt of a map emit other records.
	random bool
	// skips makes each map and reducer skip a bad record.
	skips bool
	// counts is what each map and reducer adds to a counter of the job's own.
	counts int64
	local  map[string][]int
	// withPaths holds the nodes that have shown that they see the job's paths.
	withPaths []string
	// takes and fails decide an attempt's duration and outcome. By default a map or a reducer takes a second, and succeeds.
	takes func(*attempt) time.Duration
	fails func(*attempt) *spec.Failure
	tune  func(*spec.StepRules)
	// needs gives the memory without which an attempt ends at once.
	needs map[spec.Kind]int64

	rules spec.StepRules
	// descriptions holds the steps of each description that the job has had, or that a losing attempt has proposed.
	descriptions map[spec.Hash][]step
	// described is the description that the log has.
	described spec.Hash
	// winners holds, by step, every attempt that has been the winner of a map.
	winners map[int]map[spec.AttemptID]bool
	// parts holds what each staged part was made from: the digests of the maps, by receipt.
	parts              map[string][]uint64
	published, aborted bool
}

func (w *world) submit(j *job) *job {
	j.id, j.parts, j.steps = fmt.Sprint("job", len(w.jobs)), map[string][]uint64{}, max(1, j.steps)
	w.jobs[j.id], j.winners = j, map[int]map[spec.AttemptID]bool{}
	rules := spec.StepRules{MapAttempts: 4, ReduceAttempts: 4, MapSpeculative: true, ReduceSpeculative: true, StorageWait: time.Minute, SkipRecords: 1000}
	if j.tune != nil {
		j.tune(&rules)
	}
	j.rules, j.descriptions = rules, map[spec.Hash][]step{"": slices.Repeat([]step{{rounds: j.rounds, miscut: j.miscut}}, j.steps)}
	w.commit(state.Fact{Job: j.id, Accepted: &state.Spec{Output: "/" + j.id, WithPaths: j.withPaths, Steps: slices.Repeat([]spec.StepRules{rules}, j.steps)}})
	return j
}
