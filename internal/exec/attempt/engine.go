package attempt

import (
	"fmt"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/shuffle"
)

// minReserve is the least memory that is set aside for reading and writing. It is more than most attempts need, so that
// they all ask for an arena of the same size, which a worker can then reuse.
const minReserve = 6 << 20

// bytesPerSource is about what a reducer and its node hold to know where one map's output is.
const bytesPerSource = 120

// reserve sets memory aside for the reader and the codecs, and warns if that is more than the attempt has. They cannot do
// with less, since a compressed file dictates the size of its decoder's window.
func (a *attempt) reserve(need int64) {
	a.reserved.Store(need)
	if need > a.request.Memory {
		a.Warn(fmt.Sprintf("this job's codecs, store and list of maps need more than a slot's share of the memory, which is %v, "+
			"so --memory may be passed: raise it, or lower --slots", spec.Size(a.request.Memory)))
	}
}

// engineOptions divides the attempt's memory: the reader and the codecs get need bytes, and the shuffle gets the rest.
func (a *attempt) engineOptions(step *task.Step, need int64) (shuffle.Options, error) {
	reserve := max(need, minReserve) + garbageAllowance(a.request.Memory)
	a.reserve(reserve)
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

func (a *attempt) mapOptions(step *task.Step, need int64) (shuffle.MapOptions, error) {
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

func (a *attempt) reduceOptions(step *task.Step, need int64) (shuffle.ReduceOptions, error) {
	options, err := a.engineOptions(step, need+int64(a.Maps)*bytesPerSource)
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
