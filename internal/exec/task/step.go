// Package task is what a step's code sees of a running attempt: Step, which that code fills in, and the Context, Input and
// Output that it is called with. Packages plan and attempt make those calls, through State. Read step.go first.
//
// A Context and its counters are safe for concurrent use. An Input or an Output belongs to one goroutine at a time, but an
// attempt's Input and its Output may be used by two different goroutines.
package task

import (
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// Program gives the code of the step that an attempt belongs to. It is called once for each plan, sample, map and
// reduce attempt, so the step's closures may hold an attempt's state.
type Program func(*Context) (*Step, error)

// Step is the code of one step, working on keys and values as bytes. Only Map is required, and Reduce unless the step is
// always map-only. A panic in any of its functions fails the attempt, and the failure names the position in the input.
type Step struct {
	// Map reads a whole split and collects records for the reducers. The task finishes and closes the collector.
	Map func(*Context, *Input, *shuffle.Collector) error
	// MapOnly takes Map's place in a step without reducers. If it is nil, such a step is refused.
	MapOnly func(*Context, *Input, *Output) error
	// Reduce reads a partition's whole merged stream. If it is nil, the step has no reducers.
	// The task checks the stream's error.
	Reduce func(*Context, *shuffle.Stream, *Output) error

	// Reducers, if above 0, is the number of reducers whatever the settings say.
	Reducers int
	// ReducersBySize, if above 0, takes the place of the number that follows from the input's size.
	ReducersBySize int
	// Expand, if set, is called by the step's plan task with the files that the step reads, which it must not change. The steps that
	// it returns take this step's place, and may expand in turn. The last of them is given this step's name, so that later steps read it.
	// If it returns none, this step runs as it is. To run rounds until nothing changes, look at Context.Previous, and
	// return one more round followed by this step again.
	Expand func(*Context, format.Store, []format.File) ([]spec.Step, error)
	// Generate plans a step that has no input: it returns one range of rows per map. See Input.Rows.
	// The size is that of all rows together, in bytes, for the reducer count and the scratch space.
	Generate func(*Context) (rows []Rows, size int64, err error)
	// Divide separates the step's files into those that its maps read, and side splits, which any of its tasks may read with
	// Context.ReadSide. A step that has side splits cannot be Ranged.
	Divide func(*Context, format.Store, []format.File) (mapped []format.File, side []format.Split, err error)
	// Cut replaces the usual cutting of the step's files into splits. If it returns none, no map function runs.
	Cut func(*Context, format.Store, []format.File) ([]format.Split, error)
	// NumbersRecords says that a later step finds records again by their split and their place in it. So explain and check
	// must cut the files as a real run does.
	NumbersRecords bool

	// Group returns the leading part of a key that records are grouped, hashed and ranged by: the rest only
	// orders the group's values. If it is nil, that part is the whole key.
	Group func(key []byte) []byte
	// Partition gives a key's reducer, from 0 to Context.Reducers-1. If it is nil, the choice is by Hadoop's Text hash.
	Partition func(key []byte) int
	// PlacedBy gives, as text, the part of a key that decides its reducer. Hot keys are counted by it. If it is nil, they are
	// counted by Group, and shown by ShowKey.
	PlacedBy func(key []byte) []byte
	// Ranged partitions by ranges of keys, so that the parts are in one total order. The ranges come from running Map,
	// in a sample task, on small pieces of the input.
	Ranged bool
	// RoughSample says that Map does not mind sampled rows that are really lines of a long quoted field. See format.Rough.
	RoughSample bool
	// Growth, if above 0, is about how much sort buffer the records from one byte of input take. It also declares that the step's
	// output is the same however the input is split, so the splits may be fitted to the memory at hand.
	Growth float64
	// Unsorted says that Reduce needs no order of keys. See shuffle.Options.
	Unsorted bool

	// Combiner runs beside Map, on other goroutines.
	Combiner shuffle.Combiner

	// PartName names a task's part, before the suffixes of format and codec. The default is part-r-00000, or
	// part-m-00000 in a map-only step.
	PartName func(index int) string
	// NoParts discards what the step writes.
	NoParts bool

	// Reuse says when --cache may reuse the step's output.
	Reuse Reuse

	// ShowKey and ShowValue give a map's output as text, for hot keys and explanations. The default is the bytes.
	ShowKey, ShowValue func([]byte) string
	// ShowPair gives as text a pair that the step has written for a later one. The default is the bytes, quoted.
	ShowPair func(key, value []byte) string
	// OwnFormat says that the parts are in a format of the job's own, whose records nothing else can tell apart.
	OwnFormat bool
}

// Rows is a range of generated rows: from Start up to, but not including, End.
type Rows struct{ Start, End int64 }

// MapInput is what one call of a map function reads: a split of files, or a range of generated rows.
type MapInput struct {
	Split format.Split
	Rows  Rows
	// Unsplit names a file that is read whole, though it is larger than a split.
	Unsplit string
	// Idle marks the one map of a step that has no work, since a step cannot be without maps.
	Idle  bool
	Cache CacheInput
}
