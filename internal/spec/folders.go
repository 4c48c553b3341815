package spec

// MaxFolders is the most folders that a job with Output.PartitionBy may write.
const MaxFolders = 100_000

// TooManyFolders is the failure of a job whose partition columns have more than MaxFolders values.
func TooManyFolders(columns []string) error {
	return Failf(CauseRequest, "--partition-by %q makes more than the limit of %d folders: "+
		"partition by something coarser, as in --set 'month=date[:7]' --partition-by month", columns, MaxFolders)
}
