package api

import "time"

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
	Progress Progress  `json:"progress,omitzero"` // while it runs
	Failure  *Failure  `json:"failure,omitempty"`
	Counters Counters  `json:"counters,omitempty"`
	Profile  Profile   `json:"profile,omitzero"`
}

// Profile is where an attempt's time and bytes went.
type Profile struct {
	// Spans may overlap: a spill runs beside its map, and a merge beside the copy.
	Spans []Span `json:"spans,omitempty"`
	// Fetched is a reducer's copied bytes, by the name of the node that they came from.
	Fetched map[string]int64 `json:"fetched_bytes,omitempty"`
	// HotKeys are a map's most frequent keys, estimated from a sample of what it emitted.
	HotKeys []HotKey `json:"hot_keys,omitempty"`
	// Memory is what the attempt's buffers were allowed. MemoryWanted, if larger, would have saved it a merge pass.
	Memory       int64 `json:"memory_bytes,omitempty"`
	MemoryWanted int64 `json:"memory_wanted_bytes,omitempty"`
	// Unsplit names a file that a map had to read whole, though it is larger than a split.
	Unsplit string `json:"unsplit,omitempty"`
}

// Phase is a kind of work within an attempt.
type Phase string

// The phases.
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
