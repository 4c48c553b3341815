package simulation

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

const defaultSeeds = 300

var (
	seeds = flag.Uint64("seeds", defaultSeeds, "how many seeds to simulate")
	first = flag.Uint64("seed", 1, "the first of them")
)

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // A world is so small that the default would collect several times in each.
	seed := *first
	defer func() {
		if panicked := recover(); t.Failed() || panicked != nil {
			t.Fatalf("%v\nto replay: go test ./internal/sched/simulation -run Seeds -seed %d -seeds 1", panicked, seed)
		}
	}()
	for ; seed < *first+*seeds; seed++ {
		seededWorld(t, seed).runFaults()
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	trace := func() (attempts []string) {
		w := seededWorld(t, 7)
		w.runFaults()
		for _, a := range w.launched {
			attempts = append(attempts, fmt.Sprint(a.Attempt, a.node.id, a.began))
		}
		return attempts
	}
	if a, b := fmt.Sprint(trace()), fmt.Sprint(trace()); a != b {
		t.Fatalf("two runs of one seed differ:\n%s\n%s", a, b)
	}
}

func seededWorld(t testing.TB, seed uint64) *world {
	w := newWorld(t, seed, 3+2*int(seed%2), 1+int(seed/2%3))
	w.noise = []float64{0, 0.02, 0.1}[w.rand.IntN(3)]
	w.latency = []time.Duration{0, 0, 0, 200 * time.Millisecond}[w.rand.IntN(4)]
	w.aimed = w.chance(0.5)
	return w
}

// runFaults runs some jobs through half a minute of faults. Then the faults stop, and every job must end as expected.
func (w *world) runFaults() {
	var jobs []*job
	want := map[*job]spec.State{}
	for range 30 * time.Second / tickLength {
		if len(want) == 0 || len(want) < 6 && w.chance(0.01) {
			j, end := w.randomJob()
			jobs, want[j] = append(jobs, w.submit(j)), end
		}
		if j := jobs[w.rand.IntN(len(jobs))]; w.chance(0.001) && w.facts(j) != nil {
			w.commit(state.Fact{Job: j.id, Stopped: &state.Stop{}})
			if known := w.facts(j); known == nil || known.Stop != nil && known.Stop.Failure == nil {
				want[j] = spec.Cancelled
			}
		}
		w.injectFault()
		w.step()
	}

	w.healFaults()
	for _, j := range jobs {
		status := w.finish(j, want[j])
		if j.published != (status.State == spec.Succeeded) || !j.published && !j.aborted && !status.Started.IsZero() {
			w.t.Fatalf("%s ended as %s, with published %v and aborted %v", j.id, status.State, j.published, j.aborted)
		}
		if status.State == spec.Succeeded {
			w.checkSteps(j, status)
		}
		if status.State == spec.Failed && !strings.Contains(status.Error, "always") {
			w.t.Fatalf("%s failed for a reason not its own: %s", j.id, status.Error)
		}
	}
	w.until("the nodes are left empty", func() bool {
		for _, n := range w.nodes {
			if len(n.running)+len(n.disk) > 0 {
				return false
			}
		}
		return true
	})
}

// randomJob makes a job, and says how it must end. Its tasks may fail once, which is one short of the limit, so the job fails if an
// injected fault is wrongly counted against a task.
func (w *world) randomJob() (*job, spec.State) {
	j := &job{steps: 1 + w.rand.IntN(2), maps: 1 + w.rand.IntN(8), reducers: []int{0, 1, 2, 3, 8}[w.rand.IntN(5)], sampled: w.chance(0.3), random: w.chance(0.5)}
	j.tune = func(rules *spec.StepRules) { rules.MapAttempts, rules.ReduceAttempts = 2, 2 }
	j.takes = func(a *attempt) time.Duration {
		if w.chance(0.03) {
			return 20 * time.Second
		} else if w.aimed && a.is(spec.KindReduce) && w.chance(0.5) {
			return 3 * time.Second // long enough for a map to run again meanwhile
		}
		return time.Duration(w.rand.Int64N(int64(1500 * time.Millisecond)))
	}
	j.skips, j.hot = w.chance(0.3), w.chance(0.3)
	if w.chance(0.2) {
		j.rounds = 1 + w.rand.IntN(2)
	}
	if w.chance(0.25) {
		j.miscut = []spec.Kind{spec.KindMap, spec.KindReduce}[w.rand.IntN(min(2, 1+j.reducers))]
	}
	if w.chance(0.3) {
		j.local = map[string][]int{"n1": {0}, "n2": {0, j.maps - 1}}
	}
	if w.chance(0.3) {
		if j.cache = (&cache{warm: 0.5, unreadable: 0.2}); j.reducers > 0 && w.chance(0.5) {
			j.cache.whole = 0.7
		}
	}
	doomed, failed := (j.cache == nil || j.cache.whole == 0) && w.chance(0.1), map[spec.TaskID]bool{}
	j.fails = func(a *attempt) *spec.Failure {
		switch task := a.Attempt.Task; {
		case doomed && a.inLastStep() && a.is(spec.KindMap) && task.Index == 0:
			return spec.Failf(spec.CauseTask, "this map always fails")
		case !failed[task] && w.chance(0.1):
			failed[task] = true
			return spec.Failf(spec.CauseTask, "this task fails once")
		}
		return nil
	}
	if doomed {
		return j, spec.Failed
	}
	return j, spec.Succeeded
}

// injectFault may cause a random fault, or repair one.
func (w *world) injectFault() {
	n, other := w.nodes[w.rand.IntN(len(w.nodes))], w.nodes[w.rand.IntN(len(w.nodes))]
	switch roll := w.rand.IntN(1000); {
	case roll < 6:
		w.crash(n)
	case roll < 30 && !n.up:
		w.boot(n)
	case roll >= 30 && roll < 35:
		n.paused = n.up
	case roll >= 35 && roll < 55:
		n.paused = false
	case roll >= 55 && roll < 60:
		clear(n.disk)
	case roll >= 60 && roll < 70 && n != other:
		w.cut[[2]*node{n, other}] = true
	case roll >= 70 && roll < 73:
		for _, other := range w.nodes {
			w.cut[[2]*node{n, other}], w.cut[[2]*node{other, n}] = n != other, n != other
		}
	case roll >= 73 && roll < 80:
		clear(w.cut)
	case roll >= 80 && roll < 82:
		n.tracker.Node.Draining = true
	case roll >= 82 && roll < 100 && !w.leader().gone:
		w.leader().scheduler.Suspect(n.id, !n.awake() || w.chance(0.1))
	case roll >= 100 && roll < 105 && w.canCommit(n):
		w.elect(n)
	case roll >= 105 && roll < 110:
		w.stalledUntil = w.now.Add(time.Duration(w.rand.Int64N(int64(3 * time.Second))))
	case roll >= 115 && roll < 120:
		n.follows = nil // Its connection breaks.
	case roll >= 110 && roll < 115:
		for _, j := range w.jobs {
			if j.cache != nil {
				clear(j.cache.digests)
			}
		}
	}
	if n.drained {
		w.crash(n)
	}
	if l := w.leader(); (l.gone || !w.canCommit(l.host)) && w.canCommit(n) && w.chance(0.1) {
		// A dying leader's last proposal may commit without its ever knowing.
		if len(l.pending) > 0 && w.chance(0.5) {
			gone := l.gone
			l.gone = true
			w.commit(l.pending...)
			l.gone = gone
		}
		w.elect(n)
	}
}

// aimFault may strike at a moment that is too short to be hit often by chance. It loses map output while one reducer has copied it and
// others may not have. It holds up the log, or repeats an entry, while the win of a map's rerun is on its way there.
func (w *world) aimFault() {
	n, other := w.nodes[w.rand.IntN(len(w.nodes))], w.nodes[w.rand.IntN(len(w.nodes))]
	if w.chance(0.1) && slices.ContainsFunc(n.running, (*attempt).hasCopied) {
		clear(other.disk)
	}
	l, rerun := w.leader(), func(fact state.Fact) bool { return fact.Won != nil && fact.Won.Replaces != nil }
	if w.now.After(w.stalledUntil) && slices.ContainsFunc(l.pending, rerun) && w.chance(0.5) {
		w.stalledUntil = w.now.Add(2 * time.Second)
		if w.chance(0.3) {
			l.pending = slices.Repeat(l.pending, 2)
		}
	}
}

// healFaults repairs all faults. Messages that are still in flight arrive all the same.
func (w *world) healFaults() {
	w.noise, w.latency, w.aimed = 0, 0, false
	clear(w.cut)
	for _, n := range w.nodes {
		if n.paused = false; !n.up || n.tracker.Node.Draining {
			w.crash(n)
			w.boot(n)
		}
	}
	if w.leader().gone {
		w.elect(w.nodes[0])
	}
	for _, deposed := range w.leaders[:len(w.leaders)-1] {
		deposed.gone = true
	}
}
