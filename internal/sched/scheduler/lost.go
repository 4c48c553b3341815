package scheduler

import (
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// inheritance counts the attempts of one kind that earlier leaders launched, that have no end in the log, and that no node has
// yet reported to this leader. Those that ran on a leader's own node when it died are known in no other way.
type inheritance struct {
	step             int
	kind             spec.Kind
	launched, killed string // the counters
	unreported       int64
	// writtenOff is set once the unreported attempts have been counted as lost.
	writtenOff bool
}

func inherit(known *state.Job) []inheritance {
	step := known.Step()
	of := func(kind spec.Kind, launched, failed, killed string, won int) inheritance {
		open := step.Sums.Value(launched) - step.Sums.Value(failed) - step.Sums.Value(killed) - int64(won)
		return inheritance{step: known.Current, kind: kind, launched: launched, killed: killed, unreported: open}
	}
	return []inheritance{
		of(spec.KindMap, spec.TotalLaunchedMaps, spec.NumFailedMaps, spec.NumKilledMaps, step.Maps.Len()+step.UnseatedMaps),
		of(spec.KindReduce, spec.TotalLaunchedReduces, spec.NumFailedReduces, spec.NumKilledReduces, step.Reduces.Len()+step.UnseatedReduces),
	}
}

// writeOff counts as lost the attempts of earlier leaders that the nodes, having had time to report, do not hold.
func (s *Scheduler) writeOff(j *job) {
	for i := range s.inherited[j.ID] {
		h := &s.inherited[j.ID][i]
		switch {
		case h.writtenOff || h.step != j.step:
		case h.unreported > 0:
			j.tally[h.killed] += h.unreported
		case h.unreported < 0: // A leader died before it had logged these launches.
			j.tally[h.launched] -= h.unreported
			h.unreported = 0
		}
		h.writtenOff = true
	}
}

// countAdopted corrects the counters for an attempt that a node turns out to hold.
func (s *Scheduler) countAdopted(j *job, id spec.AttemptID) {
	if id.Term == s.term { // This leader gave it up when its node was silent.
		if killed, counted := killedCounter[id.Task.Kind]; counted {
			j.tally[killed]--
		}
		return
	}
	for i := range s.inherited[j.ID] {
		switch h := &s.inherited[j.ID][i]; {
		case h.kind != id.Task.Kind || h.step != j.step:
		case !h.writtenOff:
			h.unreported--
		case h.unreported > 0:
			h.unreported--
			j.tally[h.killed]--
		default:
			j.tally[h.launched]++
		}
	}
}

var killedCounter = map[spec.Kind]string{spec.KindMap: spec.NumKilledMaps, spec.KindReduce: spec.NumKilledReduces}
