package scheduler

import (
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// inheritance counts the attempts of one kind that earlier leaders launched, that have no end in the log, and that no node has
// yet reported to this leader. Those that ran on a leader's own node when it died are known in no other way.
type orphanCount struct {
	step             int
	kind             spec.Kind
	launched, killed string // the counters
	unreported       int64
	// writtenOff is set once the unreported attempts have been counted as lost.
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

// writeOff counts as lost the attempts of earlier leaders that the nodes, having had time to report, do not hold.
func (s *Scheduler) countLostOrphans(j *job) {
	for i := range s.orphans[j.ID] {
		h := &s.orphans[j.ID][i]
		switch {
		case h.countedAsLost || h.step != j.step:
		case h.unreported > 0:
			j.pendingCounters[h.killed] += h.unreported
		case h.unreported < 0: // A leader died before it had logged these launches.
			j.pendingCounters[h.launched] -= h.unreported
			h.unreported = 0
		}
		h.countedAsLost = true
	}
}

// countAdopted corrects the counters for an attempt that a node turns out to hold.
func (s *Scheduler) countAdopted(j *job, id spec.AttemptID) {
	if id.Term == s.term { // This leader gave it up when its node was silent.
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
