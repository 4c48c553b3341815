package shuffle

import "time"

// Stats are what a [Collector] or a [Reducer] did.
type Stats struct {
	// Records were collected by a map, or read from a reducer's stream. Groups counts [Stream.NextGroup].
	Records, Groups int64
	// Bytes is the size of a map's records with their lengths, before combining and compression.
	Bytes int64
	// StoredBytes is the size of the segments that a map left, or that a reducer took.
	// RemoteBytes are those of them that came over HTTP.
	StoredBytes, RemoteBytes int64
	// ScratchBytes were written to files in Dir: spills, a map's output, and a reducer's copies and merges. A reducer adds
	// what its segments take in bundles.
	ScratchBytes int64
	// CombineInput and CombineOutput are records, summed over all passes of the combiner.
	CombineInput, CombineOutput int64
	// SpilledRecords were written to disk by a map, or read from disk by a reducer's merges.
	SpilledRecords int64
	Spills         int64
	// Segments counts the segments that a reducer copied, FailedFetches its fetches that failed, and MergedSegments the
	// segments that went into its final merge.
	Segments, FailedFetches, MergedSegments                    int64
	MemoryToDiskMerges, DiskToDiskMerges, MemoryToMemoryMerges int64

	// Spans are the times of the spills, the copy and the merges that wrote something. After 256 spans, a new one extends
	// the last of its phase.
	Spans []Span
	// Fetched is StoredBytes by Source.Node.
	Fetched map[string]int64
	// HotKeys are a map's most frequent keys, the hottest first.
	HotKeys []HotKey
	// MemoryWanted, if not 0, estimates the arena size that would have avoided an extra pass over the disk.
	MemoryWanted int64
}

// Phase is a kind of work.
type Phase string

// The phases.
const (
	PhaseSpill Phase = "spill"
	PhaseCopy  Phase = "copy"
	PhaseMerge Phase = "merge"
)

// Span is an interval of time spent in one phase.
type Span struct {
	Phase      Phase
	Start, End time.Time
}

// HotKey is a frequent key. Key is cut to 128 bytes, and Records is estimated from a sample.
type HotKey struct {
	Key       []byte
	Partition int
	Records   int64
}

// Progress is how far a [Collector] or a [Reducer] has come.
type Progress struct {
	// Activity grows with every block that is written, copied or merged. If it stops growing, the engine is doing no work.
	Activity uint64
	// Copied is the share of the maps whose segment a reducer has, and Merged the share of its stream that was read.
	Copied, Merged float64
	// StoredBytes is the size of the segments that a reducer has taken so far.
	StoredBytes int64
}
