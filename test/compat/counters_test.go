package compat

import (
	"maps"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/api"
)

func listCounters(*testing.T) listing { return slices.Collect(maps.Keys(api.NewCounters())) }

// counterMeanings are for the reference, in the order of a record's way.
var counterMeanings = []struct{ id, meaning string }{
	{api.BytesRead, "Bytes that maps read"},
	{api.MapInputRecords, "Records that maps read"},
	{api.SkippedRecords, "Bad records that were tolerated"},
	{api.SkippedFiles, "Unreadable files that were tolerated"},
	{api.MapOutputRecords, "Records that maps emitted"},
	{api.MapOutputBytes, "Their size, before combining and compression"},
	{api.CombineInputRecords, "Records into the combiner, over all its passes"},
	{api.CombineOutputRecords, "Records out of it"},
	{api.MapSpills, "Runs that maps spilled"},
	{api.SpilledRecords, "Records that maps wrote to disk, and that reducers' merges read from disk"},
	{api.MapOutputMaterializedBytes, "Bytes of map output, as stored"},
	{api.ShuffledMaps, "Segments that reducers copied"},
	{api.ReduceShuffleBytes, "Their bytes, as stored"},
	{api.RemoteShuffleBytes, "Those of them that came from another node"},
	{api.FailedShuffle, "Fetches that failed"},
	{api.MemoryToMemoryMerges, "Reducers' merges within memory"},
	{api.MemoryToDiskMerges, "Reducers' merges from memory to disk"},
	{api.DiskToDiskMerges, "Reducers' merges from disk to disk"},
	{api.MergedMapOutputs, "Segments that went into reducers' final merges"},
	{api.ReduceInputGroups, "Keys that reducers read"},
	{api.ReduceInputRecords, "Records that reducers read"},
	{api.ReduceOutputRecords, "Records that reducers wrote"},
	{api.BytesWritten, "Bytes of the parts"},
	{api.TotalLaunchedMaps, "Attempts of maps that started"},
	{api.DataLocalMaps, "Those of them that ran where their input lies"},
	{api.NumFailedMaps, "Attempts of maps that failed"},
	{api.NumKilledMaps, "Attempts of maps that were stopped or lost"},
	{api.TotalLaunchedReduces, "Attempts of reducers that started"},
	{api.NumFailedReduces, "Attempts of reducers that failed"},
	{api.NumKilledReduces, "Attempts of reducers that were stopped or lost"},
}
