package web

import (
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// otherWork is the phase of a task that plans, samples, publishes or aborts.
	otherWork spec.Phase = "other"
	// overhead is an attempt's time before its first phase and after its last.
	overhead spec.Phase = "overhead"
)

// phases are in the order of the legend. Spills and merges may run beside the others, and are drawn on top of them.
var phases = [...]spec.Phase{spec.PhaseMap, spec.PhaseSpill, spec.PhaseCopy, spec.PhaseMerge, spec.PhaseReduce, otherWork}

type phaseTime struct {
	Phase spec.Phase
	Spent time.Duration
}

// spansOf returns the spans to draw for an attempt. A map or a reducer that has not reported a phase yet has none.
func spansOf(a *spec.Attempt, now time.Time) []spec.Span {
	if isMapOrReduce(a) {
		return a.SpansUntil(now)
	}
	return []spec.Span{{Phase: otherWork, End: endOf(a, now).Sub(a.Started)}}
}

func isMapOrReduce(a *spec.Attempt) bool {
	return a.ID.Task.Kind == spec.KindMap || a.ID.Task.Kind == spec.KindReduce
}

// timeByPhase sums the attempts' time in each phase. The last entry is the overhead.
func timeByPhase(attempts []*spec.Attempt, now time.Time) []phaseTime {
	times := make([]phaseTime, len(phases), len(phases)+1)
	for i, phase := range phases {
		times[i].Phase = phase
	}
	var outside time.Duration
	for _, a := range attempts {
		spans, took := spansOf(a, now), endOf(a, now).Sub(a.Started)
		if len(spans) == 0 {
			continue
		}
		first, last := took, time.Duration(0)
		for _, span := range spans {
			if at := slices.Index(phases[:], span.Phase); at >= 0 {
				times[at].Spent += span.End - span.Start
			}
			first, last = min(first, span.Start), max(last, span.End)
		}
		outside += first + max(0, took-last)
	}
	return append(times, phaseTime{overhead, outside})
}
