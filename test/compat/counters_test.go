package compat

import (
	"maps"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func listCounters(*testing.T) listing { return slices.Collect(maps.Keys(spec.NewCounters())) }

// counterMeanings are for the reference, in the order of a record's way.
var counterMeanings = []struct{ id, meaning string }{
	{spec.BytesRead, "Bytes that maps read"},
	{spec.MapInputRecords, "Records that maps read"},
	{spec.SkippedRecords, "Bad records that were tolerated"},
	{spec.SkippedFiles, "Unreadable files that were tolerated"},
	{spec.BlankRows, "Rows of CSV or TSV that held nothing but separators, and were left out"},
	{spec.FilteredRows, "Rows that `--where` left out"},
	{spec.RemovedRows, "Rows that `distinct` removed"},
	{spec.UnmatchedLeftRows, "Left rows of a join that had no match"},
	{spec.UnmatchedRightRows, "Right rows of a shuffled join that had no match"},
	{spec.UndecidedRows, "Rows that a round of `distinct --near` left for the next"},
	{spec.MapOutputRecords, "Records that maps emitted"},
	{spec.MapOutputBytes, "Their size, before combining and compression"},
	{spec.CombineInputRecords, "Records into the combiner, over all its passes"},
	{spec.CombineOutputRecords, "Records out of it"},
	{spec.MapSpills, "Runs that maps spilled"},
	{spec.SpilledRecords, "Records that maps wrote to disk, and that reducers' merges read from disk"},
	{spec.MapOutputMaterializedBytes, "Bytes of map output, as stored"},
	{spec.ShuffledMaps, "Segments that reducers copied"},
	{spec.ReduceShuffleBytes, "Their bytes, as stored"},
	{spec.RemoteShuffleBytes, "Those of them that came from another node"},
	{spec.FailedShuffle, "Fetches that failed"},
	{spec.MemoryToMemoryMerges, "Reducers' merges within memory"},
	{spec.MemoryToDiskMerges, "Reducers' merges from memory to disk"},
	{spec.DiskToDiskMerges, "Reducers' merges from disk to disk"},
	{spec.ScratchBytes, "Bytes that the shuffle wrote to scratch disks: spills, map output, and reducers' copies and merges"},
	{spec.MergedMapOutputs, "Segments that went into reducers' final merges"},
	{spec.ReduceInputGroups, "Keys that reducers read"},
	{spec.ReduceInputRecords, "Records that reducers read"},
	{spec.ReduceOutputRecords, "Records that reducers wrote"},
	{spec.BytesWritten, "Bytes of the parts"},
	{spec.CachedMaps, "Maps whose output came from the cache"},
	{spec.UncachedTasks, "Tasks that kept their step out of the cache: they skipped a file, a file changed while they ran, or their node has another release"},
	{spec.TotalLaunchedMaps, "Attempts of maps that started, except those that took their output from the cache"},
	{spec.DataLocalMaps, "Those of them that ran where their input lies"},
	{spec.NumFailedMaps, "Attempts of maps that failed"},
	{spec.NumKilledMaps, "Attempts of maps that were stopped or lost"},
	{spec.TotalLaunchedReduces, "Attempts of reducers that started, except those that took their parts from the cache"},
	{spec.NumFailedReduces, "Attempts of reducers that failed"},
	{spec.NumKilledReduces, "Attempts of reducers that were stopped or lost"},
}
