package shuffle

import (
	"context"
	"net/http"
	"time"
)

// Options are what both sides of a shuffle need. Arena and Dir are required; elsewhere zero means the default.
// A size or a count that does not fit the arena is lowered until it does.
type Options struct {
	Arena *Arena
	// Dir is an existing folder for the attempt's files. It must not be shared with another attempt.
	Dir string
	// FS is the file system that holds Dir. The default is the operating system's.
	FS FS

	// Combiner and Unsorted must be the same for all maps and reducers of a step.
	Combiner Combiner
	// Unsorted only partitions: a reducer gets its records in the order of their maps, then of their collection.
	// With a fold, it gets each key once instead, with all its values folded in that order.
	Unsorted bool

	// Codec compresses what is written to disk. Blocks that shrink too little are stored uncompressed.
	Codec Codec
	// FanIn is the most runs on disk that one merge reads. The default follows from the memory and the open files.
	FanIn int
}

// Combiner shrinks the records of one key. Set at most one of its functions. The engine calls it any number of
// times, also from several goroutines at once, so the result is only repeatable if the function is associative.
type Combiner struct {
	// Fold appends to dst the combination of a with the later value b. It must not change or keep a or b.
	Fold func(dst, a, b []byte) ([]byte, error)
	// InPlace declares that maps give most of their records for Fold to [Collector.CollectInPlace]. The hash table then
	// serves that method alone. A key's values no longer keep their order, so the fold must be commutative, and
	// Options.Unsorted is not allowed.
	InPlace bool
	// FoldUint64 is a faster Fold for values that are all 8 bytes long, little-endian.
	FoldUint64 func(a, b uint64) uint64
	// Adds declares that FoldUint64 returns a + b, which the engine may then compute without a call.
	// It still calls FoldUint64 for a sum that overflows as an int64.
	Adds bool
	// Stream reads one partition of a sorted spill or merge, and emits what is to replace it, in any order.
	// It may read in one goroutine and emit in another, but must be done with both when it returns.
	// It is not used if Options.Unsorted is set, and is not given records of over 4 MiB.
	Stream func(ctx context.Context, partition int, in *Stream, emit func(key, value []byte) error) error
	// Commutative lets reducers' merges combine the values of different maps, in any order.
	Commutative bool
}

// Codec names a compression of blocks.
type Codec string

// The codecs. Each block names its own, so readers need not be told.
const (
	Uncompressed Codec = ""
	S2           Codec = "s2"
	Zstd         Codec = "zstd"
)

// MapOptions configure a [Collector].
type MapOptions struct {
	Options
	// Partitions is the number of reducers.
	Partitions int
	// Partition chooses a key's partition. The default is [HashPartition]. It is called on the collecting goroutine only.
	// With a fold it is called about once per distinct key, and must depend on nothing but the key.
	Partition func(key []byte) int
	// PlacedBy, if set, returns the part of a key that decides its partition. [Stats.HotKeys] then counts those parts in place of
	// whole keys. It is called on the collecting goroutine, for the sampled records only.
	PlacedBy func(key []byte) []byte

	// SortBuffer is the size of the ring buffer, together with a fold's hash table.
	// The default is what the arena can spare, up to 4 GiB.
	SortBuffer int64
	// SpillAt is the share of the ring buffer at which a background spill starts. The default is 0.8.
	SpillAt float64
	// CombineMinSpills is the number of spills from which their merge runs Combiner.Stream again. The default is 3.
	CombineMinSpills int
}

// ReduceOptions configure a [Reducer].
type ReduceOptions struct {
	Options
	Job       string
	Partition int
	// Maps is the number of maps. The reducer takes exactly one segment from each.
	Maps int

	// Sources blocks until more maps have finished or ctx ends, and returns where their output is. One goroutine calls it
	// repeatedly until all segments are copied. A later source for a map replaces an earlier one that is not yet copied.
	Sources func(ctx context.Context) (SourceList, error)
	// FetchFailed is called for a source that is missing or corrupt, or stays unreachable. The reducer keeps trying that
	// source, and calls FetchFailed again, until it works or is replaced. Calls do not overlap.
	FetchFailed func(source Source, reason error)
	// Transport reaches the sources that have no Dir.
	Transport http.RoundTripper
	// Group returns the part of a key by which [Stream.NextGroup] groups. The default is the whole key.
	Group func(key []byte) []byte

	// Fetchers is the number of copies that run at once. The default is 5.
	Fetchers int
	// ConnectTimeout limits the wait for a response to begin, and ReadTimeout each later read of it. The defaults are 10 s
	// and 30 s.
	ConnectTimeout, ReadTimeout time.Duration

	// Pool is the memory for copied segments, in bytes. If it is 0, PoolShare gives it as a fraction of the arena. The
	// default is all that the arena can spare. Setting either, or MemoryMerge, also copies local segments into the pool.
	// Otherwise the final merge reads them straight from the maps' output files, as far as the fan-in allows.
	Pool      int64
	PoolShare float64
	// MergeAt is the share of the pool at which its segments are merged to disk. The default is 0.66, unless all
	// segments are expected to fit the pool.
	MergeAt float64
	// SegmentShare is the share of the pool above which a segment is copied straight to disk. The default is 0.25.
	SegmentShare float64
	// ReleaseShare is the share of the pool that must be empty before the final merge. The default is none of it.
	ReleaseShare float64
	// MemoryMerge merges segments within the pool, whenever there are MemoryMergeAt of them (default: the fan-in).
	MemoryMerge   bool
	MemoryMergeAt int
}
