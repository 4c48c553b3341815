package simulation

import (
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// cache is a job's cache folder, which all nodes share.
type cache struct {
	// warm is the chance that an earlier job has left an entry for a map, and whole the chance that a plan task finds its step's result.
	warm, whole float64
	// unreadable is the chance that a reducer cannot restore its part of that result.
	unreadable float64
	// digests holds the maps' entries. Any attempt may write one, and not only a winner.
	digests map[spec.TaskID]uint64
}

// throughCache returns the digest of a map's entry. If there is none, the attempt's own records become the entry.
func (w *world) throughCache(a *attempt, own uint64) (digest uint64, cached bool) {
	c := a.job.cache
	if c == nil {
		return own, false
	}
	if digest, cached = c.digests[a.Attempt.Task]; cached {
		return digest, true
	}
	if c.digests == nil {
		c.digests = map[spec.TaskID]uint64{}
	}
	c.digests[a.Attempt.Task] = own
	return own, w.chance(c.warm)
}

// useCache changes the result of any other task as a cache would.
func (w *world) useCache(a *attempt, result *spec.Result) {
	switch j := a.job; {
	case j.cache == nil:
	case a.is(spec.KindPlan):
		if result.Plan.CacheNote = spec.NothingChanged; a.step().restarts == 0 && w.chance(j.cache.whole) {
			result.Plan.CachedMaps, result.Plan.Maps, result.Plan.Sampled, result.Plan.Local = j.maps, 0, false, nil
		}
	case a.is(spec.KindReduce):
		result.Cached = a.step().restored
	case a.is(spec.KindPublish):
		if a.Totals == nil || a.Totals.Counters[spec.MapSpills] != j.mapsRun(a.step()) || a.Totals.Counters[spec.ReduceInputGroups] != int64(j.reducers) {
			w.t.Fatalf("%s is to keep its step with the totals %+v", a.Attempt, a.Totals)
		}
	}
}

// mapsRun is the number of map tasks in one of the job's steps.
func (j *job) mapsRun(s step) int64 {
	if s.restored {
		return 0
	}
	return int64(j.maps)
}

func TestAStepWhoseResultCannotBeRestoredRunsItsMaps(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	j := w.submit(&job{maps: 5, reducers: 3, cache: &cache{whole: 1, unreadable: 1}})
	status := w.finish(j, spec.Succeeded)
	w.checkSteps(j, status)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 5)
	equal(t, "failed reducers", status.Counters[spec.NumFailedReduces], 0)
}

func TestARandomMapThatIsRestoredFromTheCacheRestartsNoReducer(t *testing.T) {
	w := newWorld(t, 1, 1, 1)
	j := w.submit(&job{maps: 2, reducers: 3, random: true, cache: &cache{}})
	w.until("a reducer is done", func() bool { return w.status(j.id).Reduces.Done == 1 })
	clear(w.nodes[0].disk)
	w.finish(j, spec.Succeeded)
	equal(t, "maps", len(w.attempts(j, spec.KindMap)), 4)
	equal(t, "runs of the first reducer", len(w.attempts(j, spec.KindReduce, func(a *attempt) bool { return a.Attempt.Task.Index == 0 })), 1)
}

func TestARestoredStepShowsItsMapsAsDoneAndLaunchesNothing(t *testing.T) {
	w := newWorld(t, 1, 3, 1)
	status := w.finish(w.submit(&job{steps: 2, maps: 5, reducers: 3, sampled: true, cache: &cache{whole: 1}}), spec.Succeeded)
	equal(t, "maps", status.Maps, spec.Tasks{Total: 10, Done: 10})
	equal(t, "reducers", status.Reduces, spec.Tasks{Total: 6, Done: 6})
	equal(t, "launched tasks", status.Counters[spec.TotalLaunchedMaps]+status.Counters[spec.TotalLaunchedReduces], 0)
	equal(t, "the use of the cache", status.Steps[1].CacheUse(), "the whole step reused")
}

func TestAMapIsNoStragglerBesideMapsFromTheCache(t *testing.T) {
	w := newWorld(t, 1, 3, 2)
	j := &job{maps: 20, reducers: 1, cache: &cache{warm: 1}}
	j.takes = func(a *attempt) time.Duration {
		if a.is(spec.KindMap) && a.Attempt.Task.Index == 19 {
			return 5 * time.Minute
		}
		return 0
	}
	w.submit(j)
	w.until("the others are done", func() bool { return w.status(j.id).Maps.Done == 19 })
	j.cache.warm = 0
	status := w.finish(j, spec.Succeeded)
	equal(t, "attempts of maps", len(w.attempts(j, spec.KindMap)), 20)
	equal(t, "launched maps", status.Counters[spec.TotalLaunchedMaps], 1)
}
