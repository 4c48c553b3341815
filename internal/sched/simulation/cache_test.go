package simulation

import (
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// useCache changes an attempt's result as a cache would, if its job has one.
func (w *world) useCache(a *attempt, result *spec.Result) {
	switch j := a.job; {
	case j.cached == 0 && !j.restored:
	case a.is(spec.KindPlan):
		if result.Plan.CacheNote = spec.NothingChanged; j.restored {
			result.Plan.CachedMaps, result.Plan.Maps, result.Plan.Sampled, result.Plan.Local = j.maps, 0, false, nil
		}
	case a.is(spec.KindMap):
		result.Cached = w.chance(j.cached)
	case a.is(spec.KindReduce):
		result.Cached = j.restored
	case a.is(spec.KindPublish):
		if a.Totals == nil || a.Totals.Counters[spec.MapSpills] != int64(j.mapsRun()) || a.Totals.Counters[spec.ReduceInputGroups] != int64(j.reducers) {
			w.t.Fatalf("%s is to keep its step with the totals %+v", a.Attempt, a.Totals)
		}
	}
}

// mapsRun is the number of map tasks in each of the job's steps.
func (j *job) mapsRun() int {
	if j.restored {
		return 0
	}
	return j.maps
}

func TestARestoredStepShowsItsMapsAsDoneAndLaunchesNothing(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	status := w.finish(w.submit(&job{steps: 2, maps: 5, reducers: 3, sampled: true, restored: true}), spec.Succeeded)
	equal(t, "maps", status.Maps, spec.Tasks{Total: 10, Done: 10})
	equal(t, "reducers", status.Reduces, spec.Tasks{Total: 6, Done: 6})
	equal(t, "launched tasks", status.Counters[spec.TotalLaunchedMaps]+status.Counters[spec.TotalLaunchedReduces], 0)
	equal(t, "the use of the cache", status.Steps[1].CacheUse(), "the whole step reused")
}

func TestAMapIsNoStragglerBesideMapsFromTheCache(t *testing.T) {
	w := newWorld(t, 1, 3, 2)
	j := &job{maps: 20, reducers: 1, cached: 1}
	j.takes = func(a *attempt) time.Duration {
		if a.is(spec.KindMap) && a.Attempt.Task.Index == 19 {
			return 5 * time.Minute
		}
		return 0
	}
	w.submit(j)
	w.until("the others are done", func() bool { return w.status(j.id).Maps.Done == 19 })
	j.cached = 1e-9
	status := w.finish(j, spec.Succeeded)
	equal(t, "attempts of maps", len(w.attempts(j, spec.KindMap)), 20)
	equal(t, "launched maps", status.Counters[spec.TotalLaunchedMaps], 1)
}
