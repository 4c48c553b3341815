package spec

// The product's limits. A job that exceeds one is refused, with a message that names the limit.
const (
	MaxRecordBytes      = 64 << 20
	MaxMaps             = 1_000_000
	MaxReducers         = 100_000
	MaxSegments         = 1_000_000_000 // maps times reducers, in a step
	MaxDescriptionBytes = 1 << 20
	MaxShippedBytes     = 8 << 30 // a job's files, unpacked
	MaxUserCounters     = 1_000
	MaxLogBytes         = 16 << 20 // per attempt, head and tail together
	MaxQueuedJobs       = 10_000
	MaxFinishedJobs     = 1_000
)

// MaxFolders is the most folders that a job with Output.PartitionBy may write.
const MaxFolders = 100_000

// TooManyFolders is the failure of a job whose partition columns have more than MaxFolders values.
func TooManyFolders(columns []string) error {
	return Failf(CauseRequest, "--partition-by %q makes more than the limit of %d folders: "+
		"partition by something coarser, as in --set 'month=date[:7]' --partition-by month", columns, MaxFolders)
}
