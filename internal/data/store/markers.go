package store

import (
	"path"
	"slices"
)

const (
	// TemporaryName is the folder, within an output, that holds the staging folder of the job that is writing there.
	TemporaryName = "_temporary"
	// SuccessName is the empty file that marks an output as complete.
	SuccessName = "_SUCCESS"
)

// markers are patterns for the hidden files that programs leave beside data. They hold no data, so leaving them out needs no warning.
var markers = []string{
	"_SUCCESS", "_shuffled*", ".shuffled*",
	// Hadoop, Hive, Spark and Parquet
	"_temporary", "_logs", "_partition.lst", ".*.crc", ".hive-staging*", ".spark-staging*",
	"_started_*", "_committed_*", "_metadata", "_common_metadata",
	// macOS and Git
	".DS_Store", "._*", ".git", ".gitignore", ".gitattributes", ".gitkeep", ".keep",
}

// leftOut collects the paths within an input that are not read, so that the user can be warned. It ignores markers.
type leftOut []string

func (l *leftOut) add(file string) {
	isMarker := slices.ContainsFunc(markers, func(pattern string) bool {
		matches, _ := path.Match(pattern, Base(file))
		return matches
	})
	if l != nil && !isMarker {
		*l = append(*l, file)
	}
}

// isUnfinished reports whether a folder's entries are those of an output that a job has claimed but not published.
func isUnfinished(entries []File) bool {
	isClaim := func(entry File) bool { return Base(entry.Path) == TemporaryName }
	isResult := func(entry File) bool { return Base(entry.Path) == SuccessName || !IsHidden(Base(entry.Path)) }
	return slices.ContainsFunc(entries, isClaim) && !slices.ContainsFunc(entries, isResult)
}
