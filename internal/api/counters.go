package api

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
	SkippedRecords       = "SKIPPED_RECORDS"
	SkippedFiles         = "SKIPPED_FILES"
)

// NewCounters returns every counter, at zero.
func NewCounters() Counters {
	counters := Counters{}
	for _, id := range []string{
		MapInputRecords, MapOutputRecords, MapOutputBytes, MapOutputMaterializedBytes, CombineInputRecords,
		CombineOutputRecords, SpilledRecords, ReduceShuffleBytes, ShuffledMaps, FailedShuffle, MergedMapOutputs,
		ReduceInputGroups, ReduceInputRecords, ReduceOutputRecords, BytesRead, BytesWritten, TotalLaunchedMaps,
		TotalLaunchedReduces, NumFailedMaps, NumFailedReduces, NumKilledMaps, NumKilledReduces, DataLocalMaps,
		MapSpills, MemoryToDiskMerges, DiskToDiskMerges, MemoryToMemoryMerges, RemoteShuffleBytes, SkippedRecords,
		SkippedFiles,
	} {
		counters[id] = 0
	}
	return counters
}

// Add adds other to c.
func (c Counters) Add(other Counters) {
	for id, n := range other {
		c[id] += n
	}
}

// UserCounters are the counts of a job's own code, by group and then by name.
type UserCounters map[string]Counters

// Add adds other to u.
func (u UserCounters) Add(other UserCounters) {
	for group, counters := range other {
		if u[group] == nil {
			u[group] = Counters{}
		}
		u[group].Add(counters)
	}
}

// Len is the number of counters in all groups.
func (u UserCounters) Len() int {
	n := 0
	for _, counters := range u {
		n += len(counters)
	}
	return n
}
