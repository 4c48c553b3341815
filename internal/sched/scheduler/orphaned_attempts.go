package scheduler

import (
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// orphanCount keeps a job's counters of launched and killed attempts right across an election. An orphan is an attempt that an earlier
// leader launched and whose end is not in the log. If no node reports it, it was lost, most likely with that leader's own node. There is
// one orphanCount for maps and one for reducers.
type orphanCount struct {
	step             int
	kind             spec.Kind
	launched, killed string // the names of the two counters
	unreported       int64
	// countedAsLost is set once the unreported attempts have been added to the killed counter.
	countedAsLost bool
}

func countOrphans(known *state.Job) []orphanCount {
	step := known.Step()
	of := func(kind spec.Kind, launched, failed, killed string, won int) orphanCount {
		unended := step.Sums.Value(launched) - step.Sums.Value(failed) - step.Sums.Value(killed) - int64(won)
		return orphanCount{step: known.Current, kind: kind, launched: launched, killed: killed, unreported: unended}
	}
	return []orphanCount{
		of(spec.KindMap, spec.TotalLaunchedMaps, spec.NumFailedMaps, spec.NumKilledMaps, step.Maps.Len()+step.DiscardedMaps),
		of(spec.KindReduce, spec.TotalLaunchedReduces, spec.NumFailedReduces, spec.NumKilledReduces, step.Reduces.Len()+step.DiscardedReduces),
	}
}

// countLostOrphans counts as killed the orphans that no node has reported. It is called once the nodes have had time to report.
func (s *Scheduler) countLostOrphans(j *job) {
	for i := range s.orphans[j.ID] {
		h := &s.orphans[j.ID][i]
		switch {
		case h.countedAsLost || h.step != j.step:
		case h.unreported > 0:
			j.pendingCounters[h.killed] += h.unreported
		case h.unreported < 0: // A leader died before its count of these launches reached the log.
			j.pendingCounters[h.launched] -= h.unreported
			h.unreported = 0
		}
		h.countedAsLost = true
	}
}

// countAdopted corrects the counters for an adopted attempt, which may already have been counted as killed, or never as launched.
func (s *Scheduler) countAdopted(j *job, id spec.AttemptID) {
	if id.Term == s.term { // This leader counted it as killed when its node timed out.
		if killed, counted := killedCounter[id.Task.Kind]; counted {
			j.pendingCounters[killed]--
		}
		return
	}
	for i := range s.orphans[j.ID] {
		switch h := &s.orphans[j.ID][i]; {
		case h.kind != id.Task.Kind || h.step != j.step:
		case !h.countedAsLost:
			h.unreported--
		case h.unreported > 0:
			h.unreported--
			j.pendingCounters[h.killed]--
		default:
			j.pendingCounters[h.launched]++
		}
	}
}

var killedCounter = map[spec.Kind]string{spec.KindMap: spec.NumKilledMaps, spec.KindReduce: spec.NumKilledReduces}
