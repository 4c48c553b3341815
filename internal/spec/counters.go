package spec

import "math"

// Counters are the engine's own counts, by ID.
type Counters map[string]int64

// The counters' IDs. Those that Hadoop has too mean the same.
const (
	MapInputRecords            = "MAP_INPUT_RECORDS"
	MapOutputRecords           = "MAP_OUTPUT_RECORDS"
	MapOutputBytes             = "MAP_OUTPUT_BYTES"
	MapOutputMaterializedBytes = "MAP_OUTPUT_MATERIALIZED_BYTES"
	CombineInputRecords        = "COMBINE_INPUT_RECORDS"
	CombineOutputRecords       = "COMBINE_OUTPUT_RECORDS"
	SpilledRecords             = "SPILLED_RECORDS"
	ReduceShuffleBytes         = "REDUCE_SHUFFLE_BYTES"
	ShuffledMaps               = "SHUFFLED_MAPS"
	FailedShuffle              = "FAILED_SHUFFLE"
	MergedMapOutputs           = "MERGED_MAP_OUTPUTS"
	ReduceInputGroups          = "REDUCE_INPUT_GROUPS"
	ReduceInputRecords         = "REDUCE_INPUT_RECORDS"
	ReduceOutputRecords        = "REDUCE_OUTPUT_RECORDS"
	BytesRead                  = "BYTES_READ"
	BytesWritten               = "BYTES_WRITTEN"
	TotalLaunchedMaps          = "TOTAL_LAUNCHED_MAPS"
	TotalLaunchedReduces       = "TOTAL_LAUNCHED_REDUCES"
	NumFailedMaps              = "NUM_FAILED_MAPS"
	NumFailedReduces           = "NUM_FAILED_REDUCES"
	NumKilledMaps              = "NUM_KILLED_MAPS"
	NumKilledReduces           = "NUM_KILLED_REDUCES"
	DataLocalMaps              = "DATA_LOCAL_MAPS"

	MapSpills            = "MAP_SPILLS"
	MemoryToDiskMerges   = "MEMORY_TO_DISK_MERGES"
	DiskToDiskMerges     = "DISK_TO_DISK_MERGES"
	MemoryToMemoryMerges = "MEMORY_TO_MEMORY_MERGES"
	RemoteShuffleBytes   = "REMOTE_SHUFFLE_BYTES"
	ScratchBytes         = "SCRATCH_BYTES"
	SkippedRecords       = "SKIPPED_RECORDS"
	SkippedFiles         = "SKIPPED_FILES"
	CachedMaps           = "CACHED_MAPS"
	// UncachedTasks are those whose output may not be what their fingerprint says. Their step is not kept in the cache.
	UncachedTasks = "UNCACHED_TASKS"

	// Rows that had nothing but separators; that --where left out; that distinct removed; that had no match in a join.
	BlankRows          = "BLANK_ROWS"
	FilteredRows       = "FILTERED_ROWS"
	RemovedRows        = "REMOVED_ROWS"
	UnmatchedLeftRows  = "UNMATCHED_LEFT_ROWS"
	UnmatchedRightRows = "UNMATCHED_RIGHT_ROWS"
	// UndecidedRows are those that a round of distinct --near has left for the next.
	UndecidedRows = "UNDECIDED_ROWS"
)

// The groups of user counters by which distinct --near lets a user judge its threshold. The summary shows them.
const (
	SimilarityGroup = "Removed rows by similarity"
	// ClustersGroup names each cluster by its rank, and the first words of its kept row.
	ClustersGroup = "Rows in the largest clusters"
)

// NewCounters returns every counter, at zero.
func NewCounters() Counters {
	counters := Counters{}
	for _, id := range []string{
		MapInputRecords, MapOutputRecords, MapOutputBytes, MapOutputMaterializedBytes, CombineInputRecords,
		CombineOutputRecords, SpilledRecords, ReduceShuffleBytes, ShuffledMaps, FailedShuffle, MergedMapOutputs,
		ReduceInputGroups, ReduceInputRecords, ReduceOutputRecords, BytesRead, BytesWritten, TotalLaunchedMaps,
		TotalLaunchedReduces, NumFailedMaps, NumFailedReduces, NumKilledMaps, NumKilledReduces, DataLocalMaps,
		MapSpills, MemoryToDiskMerges, DiskToDiskMerges, MemoryToMemoryMerges, RemoteShuffleBytes, ScratchBytes, SkippedRecords,
		SkippedFiles, BlankRows, FilteredRows, RemovedRows, UnmatchedLeftRows, UnmatchedRightRows, UndecidedRows,
		CachedMaps, UncachedTasks,
	} {
		counters[id] = 0
	}
	return counters
}

func (c Counters) Add(other Counters) {
	for id, n := range other {
		c[id] += n
	}
}

// UserCounters are the counts of a job's own code, by group and then by name.
type UserCounters map[string]Counters

// Add adds other to u. A sum that does not fit stops at the limit, and the failure names such a counter.
func (u UserCounters) Add(other UserCounters) (overflow *Failure) {
	for group, counters := range other {
		if u[group] == nil {
			u[group] = Counters{}
		}
		for name, n := range counters {
			var ok bool
			if u[group][name], ok = AddCounts(u[group][name], n); !ok {
				overflow = CounterOverflow(group, name)
			}
		}
	}
	return overflow
}

// AddCounts returns a + b and true or, if that does not fit, the nearest value that does and false.
func AddCounts(a, b int64) (sum int64, ok bool) {
	switch sum = a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64, false
	case b < 0 && sum > a:
		return math.MinInt64, false
	}
	return sum, true
}

// CounterOverflow is the failure of a job whose own counter does not fit in 64 bits.
func CounterOverflow(group, name string) *Failure {
	return Failf(CauseData, "the counter %q of the group %q passed the limit of ±%d: count in larger units", name, group, int64(math.MaxInt64))
}

// Len is the number of counters in all groups.
func (u UserCounters) Len() int {
	n := 0
	for _, counters := range u {
		n += len(counters)
	}
	return n
}
