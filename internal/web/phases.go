package web

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/api"
)

const (
	// otherWork is the phase of a task that plans, samples, publishes or aborts.
	otherWork api.Phase = "other"
	// overhead is an attempt's time before its first phase and after its last.
	overhead api.Phase = "overhead"
)

// phases are in the order of the legend. Spills and merges may run beside the others, and are drawn on top of them.
var phases = [...]api.Phase{api.PhaseMap, api.PhaseSpill, api.PhaseCopy, api.PhaseMerge, api.PhaseReduce, otherWork}

type phaseTime struct {
	Phase api.Phase
	Spent time.Duration
}

// spansOf gives an attempt that has no profile, since it runs or has crashed, the one phase that is known of it.
func spansOf(a *api.Attempt, now time.Time) []api.Span {
	phase := otherWork
	switch kind := a.ID.Task.Kind; {
	case kind != api.KindMap && kind != api.KindReduce:
	case len(a.Profile.Spans) > 0:
		return a.Profile.Spans
	case kind == api.KindMap:
		phase = api.PhaseMap
	case a.Progress.Phase == api.PhaseReduce:
		phase = api.PhaseReduce
	default:
		phase = api.PhaseCopy
	}
	return []api.Span{{Phase: phase, End: endOf(a, now).Sub(a.Started)}}
}

// timeByPhase adds up each of the phases, and last the overhead.
func timeByPhase(attempts []*api.Attempt, now time.Time) []phaseTime {
	times := make([]phaseTime, len(phases), len(phases)+1)
	for i, phase := range phases {
		times[i].Phase = phase
	}
	var outside time.Duration
	for _, a := range attempts {
		took := endOf(a, now).Sub(a.Started)
		first, last := took, time.Duration(0)
		for _, span := range spansOf(a, now) {
			if at := slices.Index(phases[:], span.Phase); at >= 0 {
				times[at].Spent += span.End - span.Start
			}
			first, last = min(first, span.Start), max(last, span.End)
		}
		outside += first + max(0, took-last)
	}
	return append(times, phaseTime{overhead, outside})
}
