package attempt

import (
	"strings"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/shuffle"
)

// bytesPerSource is about what a reducer and its node hold to know where one map's output is.
const bytesPerSource = 120

// engineOptions divides the attempt's memory: the reader and the codecs get what they need, and the shuffle gets the rest.
func (a *attempt) engineOptions(step *task.Step, need need) (shuffle.Options, error) {
	reserve, err := a.reserve(need, shuffle.MinMemory)
	if err != nil {
		return shuffle.Options{}, err
	}
	arena, err := a.runner.arenaOf(max(a.request.Memory-reserve, shuffle.MinMemory))
	if err != nil {
		return shuffle.Options{}, err
	}
	a.profile.Memory = a.request.Memory
	options := shuffle.Options{
		Arena: arena, Dir: a.request.Dir, FS: a.runner.Scratch,
		Combiner: step.Combiner, Unsorted: step.Unsorted, FanIn: a.Tuning.FanIn,
	}
	if a.Tuning.Compress {
		options.Codec = shuffle.Codec(a.Tuning.Codec)
	}
	return options, nil
}

func (a *attempt) mapOptions(step *task.Step, need need) (shuffle.MapOptions, error) {
	options, err := a.engineOptions(step, need)
	placedBy := step.PlacedBy
	if placedBy == nil {
		placedBy = step.Group
	}
	return shuffle.MapOptions{
		Options: options, Partitions: a.Reducers, PlacedBy: placedBy,
		SortBuffer: int64(a.Tuning.SortBuffer), SpillAt: a.Tuning.SpillAt, CombineMinSpills: a.Tuning.CombineMinSpills,
	}, err
}

func (a *attempt) reduceOptions(step *task.Step, need need) (shuffle.ReduceOptions, error) {
	need.buffers += int64(a.Maps) * bytesPerSource
	options, err := a.engineOptions(step, need)
	t := a.Tuning
	return shuffle.ReduceOptions{
		Options: options, Job: a.request.Job, Partition: a.Attempt.Task.Index, Maps: a.Maps, Group: step.Group,
		Sources: a.nextSources, FetchFailed: a.reportFetchFailure, Transport: a.runner.connections.transport,
		Fetchers: t.Fetchers, ConnectTimeout: t.ConnectTimeout, ReadTimeout: t.ReadTimeout,
		Pool: int64(t.ReduceMemory), PoolShare: t.PoolShare, MergeAt: t.MergeAt, SegmentShare: t.SegmentShare,
		ReleaseShare: 1 - t.KeepShare, MemoryMerge: t.MemoryMerge, MemoryMergeAt: t.MemoryMergeAt,
	}, err
}

// account adds to the result and the profile the shuffle's statistics that maps and reducers have in common.
func (a *attempt) account(stats shuffle.Stats) {
	a.Result.Counters.Add(spec.Counters{
		spec.CombineInputRecords: stats.CombineInput, spec.CombineOutputRecords: stats.CombineOutput,
		spec.SpilledRecords: stats.SpilledRecords, spec.MergedMapOutputs: stats.MergedSegments, spec.ScratchBytes: stats.ScratchBytes,
	})
	for _, span := range stats.Spans {
		a.profile.Spans = append(a.profile.Spans,
			spec.Span{Phase: spec.Phase(span.Phase), Start: span.Start.Sub(a.started), End: span.End.Sub(a.started)})
	}
	if stats.MemoryWanted > 0 {
		wanted := stats.MemoryWanted + a.reserved.Load() - garbageAllowance(a.request.Memory)
		a.profile.MemoryWanted = wanted + garbageAllowance(wanted)
	}
}

func (a *attempt) accountMap(step *task.Step, stats shuffle.Stats) {
	a.account(stats)
	a.Result.Counters.Add(spec.Counters{
		spec.MapOutputRecords: stats.Records, spec.MapOutputBytes: stats.Bytes,
		spec.MapOutputMaterializedBytes: stats.StoredBytes, spec.MapSpills: stats.Spills,
	})
	for _, hot := range stats.HotKeys {
		a.profile.HotKeys = append(a.profile.HotKeys,
			spec.HotKey{Key: showKey(step, hot.Key), Partition: hot.Partition, Records: hot.Records})
	}
}

func (a *attempt) accountReduce(stats shuffle.Stats) {
	a.account(stats)
	a.Result.Counters.Add(spec.Counters{
		spec.ReduceInputRecords: stats.Records, spec.ReduceInputGroups: stats.Groups,
		spec.ReduceShuffleBytes: stats.StoredBytes, spec.RemoteShuffleBytes: stats.RemoteBytes,
		spec.ShuffledMaps: stats.Segments, spec.FailedShuffle: stats.FailedFetches,
		spec.MemoryToDiskMerges: stats.MemoryToDiskMerges, spec.DiskToDiskMerges: stats.DiskToDiskMerges,
		spec.MemoryToMemoryMerges: stats.MemoryToMemoryMerges,
	})
	a.profile.Fetched = stats.Fetched
}

// showKey gives a key as text. The engine truncates long keys, and a decoder that panics on one must not fail a map.
func showKey(step *task.Step, key []byte) (text string) {
	const limit = 128
	text = string(key)
	defer func() {
		_ = recover()
		text = printable.Clip(strings.ToValidUTF8(text, "\uFFFD"), limit)
	}()
	if step.ShowKey != nil && step.PlacedBy == nil {
		text = step.ShowKey(key)
	}
	return text
}
