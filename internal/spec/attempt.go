package spec

import (
	"slices"
	"time"
)

// Attempt is a node's record of an attempt, which it keeps beside the attempt's log.
type Attempt struct {
	ID          AttemptID `json:"id"`
	Node        string    `json:"node"`
	Slot        int       `json:"slot"`
	Speculative bool      `json:"speculative,omitempty"`
	// State is Cancelled for an attempt that was stopped because it was no longer needed.
	State    State     `json:"state"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended,omitzero"`
	Progress Progress  `json:"progress,omitzero"` // the last progress reported; empty after a success
	Failure  *Failure  `json:"failure,omitempty"`
	Counters Counters  `json:"counters,omitempty"`
	Profile  Profile   `json:"profile,omitzero"`
}

// Advance records the progress that a running attempt has just reported, and derives spans from the changes of phase. They stand in for the
// attempt's own profile, which arrives only if the attempt succeeds.
func (a *Attempt) Advance(progress Progress, now time.Time) {
	a.Progress, a.Profile.Spans = progress, a.SpansUntil(now)
	if spans := a.Profile.Spans; progress.Phase != "" && (len(spans) == 0 || spans[len(spans)-1].Phase != progress.Phase) {
		age := now.Sub(a.Started)
		a.Profile.Spans = append(spans, Span{progress.Phase, age, age})
	}
}

// SpansUntil returns the attempt's spans. If it is running, they are a copy in which its present phase lasts until now.
func (a *Attempt) SpansUntil(now time.Time) []Span {
	if a.State != Running || len(a.Profile.Spans) == 0 {
		return a.Profile.Spans
	}
	spans := slices.Clone(a.Profile.Spans)
	last := &spans[len(spans)-1]
	last.End = max(last.End, now.Sub(a.Started))
	return spans
}

// End gives a running attempt its final state.
func (a *Attempt) End(state State, now time.Time) {
	a.Profile.Spans = a.SpansUntil(now)
	a.State, a.Ended = state, now
}

// Profile is where an attempt's time and bytes went.
type Profile struct {
	// Spans may overlap: a spill runs beside its map, and a merge beside the copy.
	Spans []Span `json:"spans,omitempty"`
	// Fetched is a reducer's copied bytes, by the name of the node that they came from.
	Fetched map[string]int64 `json:"fetched_bytes,omitempty"`
	// HotKeys are a map's most frequent keys, estimated from a sample of what it emitted.
	HotKeys []HotKey `json:"hot_keys,omitempty"`
	// Memory is the size of the attempt's buffers. MemoryWanted, if larger, is the size that would have saved a merge pass.
	Memory       int64 `json:"memory_bytes,omitempty"`
	MemoryWanted int64 `json:"memory_wanted_bytes,omitempty"`
	// Unsplit names a file that a map had to read whole, though it is larger than a split.
	Unsplit string `json:"unsplit,omitempty"`
}

// Phase is a kind of work within an attempt.
type Phase string

const (
	PhaseMap    Phase = "map"
	PhaseSpill  Phase = "spill"
	PhaseCopy   Phase = "copy"
	PhaseMerge  Phase = "merge"
	PhaseReduce Phase = "reduce"
)

// FollowsCopy reports whether a reducer in this phase has all the map output that it needs.
func (p Phase) FollowsCopy() bool { return p == PhaseMerge || p == PhaseReduce }

// Span is a stretch of one phase, measured from the attempt's start.
type Span struct {
	Phase Phase         `json:"phase"`
	Start time.Duration `json:"start_ns"`
	End   time.Duration `json:"end_ns"`
}

// HotKey is a frequent key, as text.
type HotKey struct {
	Key       string `json:"key"`
	Partition int    `json:"partition"`
	Records   int64  `json:"records"`
}
