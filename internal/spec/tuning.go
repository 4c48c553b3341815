package spec

import "time"

// Tuning is Settings in typed form. Where a field says "0: …", zero leaves the choice to the engine.
type Tuning struct {
	Reducers  int  // AutoReducers, or 0 for a map-only step
	SplitSize Size // 0: from the input's size

	SortBuffer       Size    // 0: from the memory
	SpillAt          float64 // share of the sort buffer
	FanIn            int     // 0: from the memory and the open files
	CombineMinSpills int
	Compress         bool
	Codec            string // s2 or zstd

	Fetchers       int
	ConnectTimeout time.Duration
	ReadTimeout    time.Duration
	ReduceMemory   Size    // the pool; 0: PoolShare of the memory
	PoolShare      float64 // 0: all that the attempt can spare
	MergeAt        float64 // share of the pool
	SegmentShare   float64 // a segment above this share of the pool goes to disk
	KeepShare      float64 // share of the pool that may stay in memory during the reduce
	MemoryMerge    bool
	MemoryMergeAt  int // segments; 0: the fan-in

	MapAttempts       int
	ReduceAttempts    int
	MapSpeculative    bool
	ReduceSpeculative bool
	TaskTimeout       time.Duration // without progress; 0: none
	TaskMemory        Size          // 0: no limit
	StorageWait       time.Duration // for a store or a sharing node that does not answer

	JoinSmall      Size // a join's right input up to this size is read whole by every map
	SkipRecords    int
	SkipFiles      int
	S3InstanceRole bool

	Files FileRules
}

// AutoReducers derives the reducer count from the input's size.
const AutoReducers = -1
