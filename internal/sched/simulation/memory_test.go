package simulation

import (
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

// withMemory returns a world of nodes that have four slots, and that much memory each, in MiB.
func withMemory(t *testing.T, seed uint64, memory ...int64) *world {
	w := newWorld(t, seed, len(memory), 4)
	for i, n := range w.nodes {
		n.tracker.Node.Memory = memory[i] << 20
	}
	w.step()
	return w
}

func TestTasksThatNeedSeveralSlotsStayWithinEachNodesMemory(t *testing.T) {
	for seed := range uint64(20) {
		w := withMemory(t, seed, 160, 256, 512)
		var jobs []*job
		for range 3 {
			needs := map[spec.Kind]int64{spec.KindMap: w.rand.Int64N(400 << 20), spec.KindReduce: w.rand.Int64N(200 << 20)}
			jobs = append(jobs, w.submit(&job{maps: 6, reducers: 1 + w.rand.IntN(8), needs: needs}))
		}
		losses := 3
		w.until("the jobs end", func() bool {
			for _, n := range w.nodes {
				var held int64
				for _, a := range n.running {
					_, buffers := n.tracker.Node.Grant(a.Need)
					held += buffers + spec.WorkerOverhead
				}
				if len(n.running) > 1 && held > n.tracker.Node.Memory {
					t.Fatalf("seed %d: %s has given out %d MiB", seed, n.id, held>>20)
				}
				if losses > 0 && w.chance(0.005) {
					losses--
					clear(n.disk)
					w.elect(n)
				}
			}
			return jobs[0].published && jobs[1].published && jobs[2].published
		})
	}
}

func TestAskingForMemoryCostsATaskNoAttempt(t *testing.T) {
	w := withMemory(t, 1, 256)
	j := w.submit(&job{maps: 8, reducers: 1, needs: map[spec.Kind]int64{spec.KindMap: 100 << 20}, tune: func(r *spec.StepRules) { r.MapAttempts = 1 }})
	counters := w.finish(j, spec.Succeeded).Counters
	equal(t, "launched", counters[spec.TotalLaunchedMaps], 8)
	equal(t, "failed", counters[spec.NumFailedMaps], 0)
	equal(t, "retries", len(w.attempts(j, spec.KindMap, func(a *attempt) bool { return a.Try > 0 })), 0)
}

func TestAJobThatFitsNoNodeFailsAtOnce(t *testing.T) {
	w := withMemory(t, 1, 160, 256)
	j := w.submit(&job{maps: 100, reducers: 1, needs: map[spec.Kind]int64{spec.KindMap: 300 << 20}})
	equal(t, "message", w.finish(j, spec.Failed).Failure.Message, "raise --memory")
	if launched := len(w.attempts(j, spec.KindMap)); launched > 8 {
		t.Errorf("%d maps were launched in 8 slots", launched)
	}
}

func TestAPlanDoesNotWaitForALargeNodeThatMayLackTheJobsPaths(t *testing.T) {
	w := withMemory(t, 1, 160, 512)
	j := w.submit(&job{maps: 1, reducers: 1, withPaths: []string{"n0"}, needs: map[spec.Kind]int64{spec.KindPlan: 300 << 20}})
	equal(t, "message", w.finish(j, spec.Failed).Failure.Message, "raise --memory")
}

func TestMapsThatNeedAWholeNodeDoNotWaitForEachOthersReducers(t *testing.T) {
	for seed := range uint64(10) {
		withMemory(t, seed, 256, 256).finishTwoJobsThatLoseTheirMapOutput(map[spec.Kind]int64{spec.KindMap: 200 << 20})
	}
}
