package simulation

import (
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// busyWorld has a long map running in each slot of three nodes.
func busyWorld(t *testing.T) (*world, *job) {
	w := newWorld(t, 1, 3, 2)
	j := w.submit(&job{maps: 6, tune: noSpeculation, takes: func(a *attempt) time.Duration {
		if a.is(spec.KindMap) {
			return 30 * time.Second
		}
		return time.Second
	}})
	w.until("all maps run", func() bool { return len(w.attempts(j, spec.KindMap)) == 6 })
	w.pass(time.Second)
	return w, j
}

func TestAttemptsThatDieWithTheLeaderAreCountedOnce(t *testing.T) {
	w, j := busyWorld(t)
	w.crash(w.nodes[0])
	w.elect(w.nodes[1])
	w.pass(2 * time.Second)
	equal(t, "lost maps", w.status(j.id).Counters[spec.NumKilledMaps], 2)
	w.elect(w.nodes[2])
	status := w.finish(j, spec.Succeeded)
	equal(t, "lost maps at the end", status.Counters[spec.NumKilledMaps], 2)
	equal(t, "launched maps", status.Counters[spec.TotalLaunchedMaps], 8)
}

func TestAttemptsOfANodeThatWasOnlySilentAreNotCountedAsLost(t *testing.T) {
	for _, election := range []bool{false, true} {
		w, j := busyWorld(t)
		w.nodes[2].paused = true
		if election {
			w.elect(w.nodes[1])
		}
		w.until("its maps are given up", func() bool { return w.status(j.id).Counters[spec.NumKilledMaps] == 2 })
		w.nodes[2].paused = false
		status := w.finish(j, spec.Succeeded)
		equal(t, "lost maps", status.Counters[spec.NumKilledMaps], int64(len(w.attempts(j, spec.KindMap))-6))
		equal(t, "launched maps", status.Counters[spec.TotalLaunchedMaps], int64(len(w.attempts(j, spec.KindMap))))
	}
}
