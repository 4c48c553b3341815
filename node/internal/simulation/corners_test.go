package simulation

import (
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/api"
)

func TestTwoJobsDoNotWaitForEachOthersReducers(t *testing.T) {
	w := newWorld(t, 1, 2, 1)
	w.step()
	// Each job's map loses its output, and the job's reducer then fills the slot that the other's map would prefer.
	jobs := []*job{w.submit(&job{maps: 1, reducers: 1}), w.submit(&job{maps: 1, reducers: 1})}
	w.until("both reducers run", func() bool {
		for _, n := range w.nodes {
			clear(n.disk)
		}
		return len(w.attempts(jobs[0], api.KindReduce, live)) == 1 && len(w.attempts(jobs[1], api.KindReduce, live)) == 1
	})
	for _, j := range jobs {
		w.finish(j, api.Succeeded)
	}
}

func TestASpeculativeAttemptOnASickNodeCostsItsTaskNothing(t *testing.T) {
	for _, cause := range []api.Cause{api.CauseTask, api.CauseDisk, api.CauseUnavailable} {
		w := newWorld(t, 1, 2, 1)
		j := w.submit(&job{maps: 3, takes: slow(api.KindMap, 1, 5*time.Minute), fails: func(a *attempt) *api.Failure {
			return map[bool]*api.Failure{true: api.Failf(cause, "sick")}[a.Speculative]
		}})
		w.finish(j, api.Succeeded)
		equal(t, "doubles", len(w.attempts(j, api.KindMap, func(a *attempt) bool { return a.Speculative })), 1)
	}
}

func TestTwoShortOutagesAreNotOneLongOne(t *testing.T) {
	down := api.Failf(api.CauseUnavailable, "the store is down")
	t.Run("in a long task", func(t *testing.T) {
		w := newWorld(t, 1, 1, 1)
		j := w.submit(&job{maps: 1})
		j.takes = func(a *attempt) time.Duration {
			return map[bool]time.Duration{true: 2 * time.Minute}[a.is(api.KindMap) && a.Try == 1]
		}
		j.fails = func(a *attempt) *api.Failure {
			return map[bool]*api.Failure{true: down}[a.is(api.KindMap) && a.Try < 2]
		}
		w.finish(j, api.Succeeded)
	})
	t.Run("in a map that runs again", func(t *testing.T) {
		w := newWorld(t, 1, 1, 1)
		j := w.submit(&job{maps: 1, reducers: 2, takes: slow(api.KindReduce, 0, 2*time.Minute)})
		j.fails = func(a *attempt) *api.Failure {
			return map[bool]*api.Failure{true: down}[a.is(api.KindMap) && a.Try%2 == 0]
		}
		w.pass(time.Minute)
		clear(w.nodes[0].disk)
		w.finish(j, api.Succeeded)
		equal(t, "maps", len(w.attempts(j, api.KindMap)), 4)
	})
}

func TestANodeThatHasNotShownThatItSeesThePathsDecidesNothing(t *testing.T) {
	for broken, want := range map[bool]api.State{false: api.Succeeded, true: api.Failed} {
		w := newWorld(t, 1, 2, 1)
		newcomer := w.join(4)
		w.pass(time.Second)
		j := w.submit(&job{maps: 10, reducers: 1, sighted: []string{"n0", "n1"}, fails: func(a *attempt) *api.Failure {
			if a.node == newcomer {
				return api.Failf(api.CauseData, "the input is gone")
			}
			return map[bool]*api.Failure{true: api.Failf(api.CauseData, "bad row")}[broken && a.is(api.KindMap) && a.Attempt.Task.Index == 9]
		}})
		if status := w.finish(j, want); broken {
			mentions(t, status.Error, "bad row")
		}
		equal(t, "plans there", len(w.attempts(j, api.KindPlan, on(newcomer))), 0)
		equal(t, "it was given maps", len(w.attempts(j, api.KindMap, on(newcomer))) > 0, true)
	}
}

func TestATaskThatKillsItsNodesEndsItsJobThoughItKillsLeadersToo(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		for kills, want := range map[int]api.State{9: api.Succeeded, 1000: api.Failed} {
			w := newWorld(t, 1, nodes, 1)
			j := w.submit(&job{maps: 2, reducers: 1, tune: func(rules *api.StepRules) { rules.ReduceAttempts = 1 }})
			killed := 0
			w.until("the job ends", func() bool {
				for _, a := range w.attempts(j, api.KindReduce, live) {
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
			if status := w.finish(j, want); want == api.Failed {
				mentions(t, status.Error, "a node has died 10 times while it ran task 0-reduce-00000")
			}
		}
	}
}
