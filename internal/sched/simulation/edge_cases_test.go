package simulation

import (
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestTwoJobsDoNotWaitForEachOthersReducers(t *testing.T) {
	w := newWorld(t, 1, 2, 1)
	w.step()
	w.finishTwoJobsThatLoseTheirMapOutput(nil)
}

// finishTwoJobsThatLoseTheirMapOutput runs two jobs whose tasks need that memory, and fails unless both succeed. Each job's map loses
// its output, and the job's reducer then fills a slot that the other's map would prefer.
func (w *world) finishTwoJobsThatLoseTheirMapOutput(needs map[spec.Kind]int64) {
	jobs := []*job{w.submit(&job{maps: 1, reducers: 1, needs: needs}), w.submit(&job{maps: 1, reducers: 1, needs: needs})}
	w.until("both reducers run", func() bool {
		for _, n := range w.nodes {
			clear(n.disk)
		}
		return len(w.attempts(jobs[0], spec.KindReduce, live)) == 1 && len(w.attempts(jobs[1], spec.KindReduce, live)) == 1
	})
	for _, j := range jobs {
		w.finish(j, spec.Succeeded)
	}
}

func TestASpeculativeAttemptOnASickNodeCostsItsTaskNothing(t *testing.T) {
	for _, cause := range []spec.Cause{spec.CauseTask, spec.CauseDisk, spec.CauseUnavailable} {
		w := newWorld(t, 1, 2, 1)
		j := w.submit(&job{maps: 3, takes: slow(spec.KindMap, 1, 5*time.Minute), fails: func(a *attempt) *spec.Failure {
			return map[bool]*spec.Failure{true: spec.Failf(cause, "sick")}[a.Speculative]
		}})
		w.finish(j, spec.Succeeded)
		equal(t, "doubles", len(w.attempts(j, spec.KindMap, func(a *attempt) bool { return a.Speculative })), 1)
	}
}

func TestOrdersAreNotRepeatedOnceASlowNodeHasAcknowledgedThem(t *testing.T) {
	w := newWorld(t, 1, 1, 1)
	w.latency = 400 * time.Millisecond
	w.finish(w.submit(&job{maps: 2, reducers: 1}), spec.Succeeded)
	w.pass(5 * time.Second)
	before := w.nodes[0].tracker.Report().Acked
	w.pass(5 * time.Second)
	equal(t, "the last orders", w.nodes[0].tracker.Report().Acked, before)
}

func TestTwoShortOutagesAreNotOneLongOne(t *testing.T) {
	down := spec.Failf(spec.CauseUnavailable, "the store is down")
	t.Run("in a long task", func(t *testing.T) {
		w := newWorld(t, 1, 1, 1)
		j := w.submit(&job{maps: 1})
		j.takes = func(a *attempt) time.Duration {
			return map[bool]time.Duration{true: 2 * time.Minute}[a.is(spec.KindMap) && a.Try == 1]
		}
		j.fails = func(a *attempt) *spec.Failure {
			return map[bool]*spec.Failure{true: down}[a.is(spec.KindMap) && a.Try < 2]
		}
		w.finish(j, spec.Succeeded)
	})
	t.Run("in a map that runs again", func(t *testing.T) {
		w := newWorld(t, 1, 1, 1)
		j := w.submit(&job{maps: 1, reducers: 2, takes: slow(spec.KindReduce, 0, 2*time.Minute)})
		j.fails = func(a *attempt) *spec.Failure {
			return map[bool]*spec.Failure{true: down}[a.is(spec.KindMap) && a.Try%2 == 0]
		}
		w.pass(time.Minute)
		clear(w.nodes[0].disk)
		w.finish(j, spec.Succeeded)
		equal(t, "maps", len(w.attempts(j, spec.KindMap)), 4)
	})
}

func TestANodeThatHasNotShownThatItSeesThePathsDecidesNothing(t *testing.T) {
	for broken, want := range map[bool]spec.State{false: spec.Succeeded, true: spec.Failed} {
		w := newWorld(t, 1, 2, 1)
		newcomer := w.join(4)
		w.pass(time.Second)
		j := w.submit(&job{maps: 10, reducers: 1, withPaths: []string{"n0", "n1"}, fails: func(a *attempt) *spec.Failure {
			if a.node == newcomer {
				return spec.Failf(spec.CauseData, "the input is gone")
			}
			return map[bool]*spec.Failure{true: spec.Failf(spec.CauseData, "bad row")}[broken && a.is(spec.KindMap) && a.Attempt.Task.Index == 9]
		}})
		if status := w.finish(j, want); broken {
			mentions(t, status.Error, "bad row")
		}
		equal(t, "plans there", len(w.attempts(j, spec.KindPlan, on(newcomer))), 0)
		equal(t, "it was given maps", len(w.attempts(j, spec.KindMap, on(newcomer))) > 0, true)
	}
}

func TestATaskThatKillsItsNodesEndsItsJobThoughItKillsLeadersToo(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		for kills, want := range map[int]spec.State{9: spec.Succeeded, 1000: spec.Failed} {
			w := newWorld(t, 1, nodes, 1)
			j := w.submit(&job{maps: 2, reducers: 1, tune: func(rules *spec.StepRules) { rules.ReduceAttempts = 1 }})
			killed := 0
			w.until("the job ends", func() bool {
				for _, a := range w.attempts(j, spec.KindReduce, live) {
					if killed < kills && w.now.Sub(a.began) > 500*time.Millisecond {
						killed++
						w.crash(a.node)
						if w.boot(a.node); w.leader().gone {
							w.elect(a.node)
						}
					}
				}
				return w.facts(j) == nil
			})
			equal(t, "nodes killed", killed, min(kills, 10))
			if status := w.finish(j, want); want == spec.Failed {
				mentions(t, status.Error, "a node has died 10 times while it ran task 0-reduce-00000")
			}
		}
	}
}
