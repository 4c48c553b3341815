package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"testing"
)

// watchedFS announces each Create.
type watchedFS struct {
	osFS
	created chan string
}

func (w watchedFS) Create(path string) (io.WriteCloser, error) {
	w.created <- path
	return w.osFS.Create(path)
}

func TestFetchingAndMergingBeginBeforeTheLastMapEnds(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(5, 1000, 500)
	sources := at(r.server, r.runMaps(MapOptions{}, splits)...)
	feed, fs := feedOf(sources[1:]...), watchedFS{created: make(chan string, 10)}
	go func() {
		<-fs.created // no segment is large enough to go to disk, so this is a merge
		feed <- sources[:1]
	}()
	stats := r.reduce(ReduceOptions{Options: Options{FS: fs}, Maps: 5, Sources: feed.next, Pool: 480_000}, nil, sorted(splits...))
	if stats.MemoryToDiskMerges != 1 || !slices.ContainsFunc(stats.Spans, func(s Span) bool { return s.Phase == PhaseMerge }) {
		t.Errorf("%+v", stats)
	}
}

func TestEachOptionOfThePoolHasItsEffect(t *testing.T) {
	r, splits := newTestNode(t, 16<<20), makeSplits(10, 1000, 500) // segments of 100 kB
	local, want := r.runMaps(MapOptions{}, splits), sorted(splits...)
	type effect struct{ toDisk, onDisk, inMemory, readFromDisk bool }
	for name, c := range map[string]struct {
		options ReduceOptions
		want    effect
	}{
		"local segments are read in place": {ReduceOptions{}, effect{readFromDisk: true}},
		"a large pool holds everything":    {ReduceOptions{Pool: 2e6}, effect{}},
		"a pool that is just large enough": {ReduceOptions{Pool: 1.1e6}, effect{}},
		"Pool":                             {ReduceOptions{Pool: 5e5}, effect{toDisk: true, readFromDisk: true}},
		"a large PoolShare":                {ReduceOptions{PoolShare: 0.2}, effect{}},
		"a small PoolShare":                {ReduceOptions{PoolShare: 0.03}, effect{toDisk: true, readFromDisk: true}},
		"MergeAt":                          {ReduceOptions{Pool: 2e6, MergeAt: 0.2}, effect{toDisk: true, readFromDisk: true}},
		"SegmentShare":                     {ReduceOptions{Pool: 2e6, SegmentShare: 0.04}, effect{readFromDisk: true}},
		"ReleaseShare":                     {ReduceOptions{Pool: 2e6, ReleaseShare: 0.75}, effect{toDisk: true, readFromDisk: true}},
		"FanIn":                            {ReduceOptions{Pool: 1, Options: Options{FanIn: 9}}, effect{onDisk: true, readFromDisk: true}},
		"a FanIn that is enough":           {ReduceOptions{Pool: 1, Options: Options{FanIn: 10}}, effect{readFromDisk: true}},
		"MemoryMergeAt":                    {ReduceOptions{MemoryMerge: true, MemoryMergeAt: 3}, effect{inMemory: true}},
		"MemoryMerge at the fan-in":        {ReduceOptions{MemoryMerge: true, Options: Options{FanIn: 4}}, effect{inMemory: true}},
		"MemoryMerge that is not due":      {ReduceOptions{MemoryMerge: true, MemoryMergeAt: 11}, effect{}},
	} {
		s := r.reduce(c.options, local, want)
		if got := (effect{s.MemoryToDiskMerges > 0, s.DiskToDiskMerges > 0, s.MemoryToMemoryMerges > 0, s.SpilledRecords > 0}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
		if s.Segments != 10 || s.MergedSegments != 10 || s.Records != 10_000 {
			t.Errorf("%s: %+v", name, s)
		}
	}
}

func TestTheLastPassesMergeAsLittleAsTheyCan(t *testing.T) {
	r, splits := newTestNode(t, 16<<20), makeSplits(12, 10, 100)
	splits[0] = slices.Concat(splits...) // never among the smallest
	stats := r.reduce(ReduceOptions{Options: Options{FanIn: 10}, Pool: 1}, r.runMaps(MapOptions{}, splits), sorted(splits...))
	if stats.DiskToDiskMerges != 1 || stats.SpilledRecords != stats.Records+30 {
		t.Errorf("%d merges read %d records again, want 1 that reads 3 runs of 10", stats.DiskToDiskMerges, stats.SpilledRecords-stats.Records)
	}
}

func TestReducersCombineOnlyWhatIsCommutative(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(6, 200, 20)
	for _, split := range splits {
		for i := range split {
			split[i].value = "12345678"
		}
	}
	sum := Combiner{FoldUint64: add}
	sources, want := r.runMaps(MapOptions{Options: Options{Combiner: sum}}, splits), folded(sum, sorted(splits...))
	for _, combiner := range []Combiner{sum, {Stream: streamOf(sum)}} {
		for commutative, records := range map[bool]int{false: 120, true: 20} {
			combiner.Commutative = commutative
			got, stats, err := r.tryReduce(ReduceOptions{Options: Options{Combiner: combiner}, ReleaseShare: 1}, sources)
			if err != nil || len(got) != records || (stats.CombineInput == 120 && stats.CombineOutput == 20) != commutative {
				t.Errorf("commutative %v: %d records, want %d; %+v, %v", commutative, len(got), records, stats, err)
			}
			r.wantRecords(folded(sum, got), want)
		}
	}
}

func TestAFoldThatOutgrowsAMergeInMemoryLosesNothing(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), [][]record{{{"k", "a"}}, {{"k", "b"}}, {{"k", "c"}}}
	swell := Combiner{Commutative: true, Fold: func(dst, _, _ []byte) ([]byte, error) { return append(dst, make([]byte, 100)...), nil }}
	options := ReduceOptions{Options: Options{Combiner: swell}, MemoryMerge: true, MemoryMergeAt: 2}
	r.reduce(options, r.runMaps(MapOptions{}, splits), sorted(splits...))
}

func TestAnUnsortedFoldOfMoreKeysThanFitInMemory(t *testing.T) {
	r, splits := newTestNode(t, MinMemory), makeSplits(3, 10_000, 15_000)
	options := Options{Unsorted: true, Combiner: Combiner{Fold: concatenate}}
	stats := r.reduce(ReduceOptions{Options: options}, r.runMaps(MapOptions{Options: options}, splits), folded(options.Combiner, sorted(splits...)))
	if spills := slices.DeleteFunc(stats.Spans, func(s Span) bool { return s.Phase != PhaseSpill }); len(spills) < 2 {
		t.Errorf("the reducer spilled %d times, so the keys did fit", len(spills))
	}
}

func TestGroups(t *testing.T) {
	r := newTestNode(t, MinMemory)
	sources := r.runMaps(MapOptions{}, [][]record{{{"b2", "4"}, {"a2", "2"}, {"c1", "6"}, {"d1", "7"}}, {{"a1", "1"}, {"b1", "3"}, {"b2", "5"}, {"d1", "8"}}})
	for _, c := range []struct {
		group func([]byte) []byte
		reads int // of each group's values
		want  []string
	}{
		{nil, 9, []string{"a1:", "a1=1", "a2:", "a2=2", "b1:", "b1=3", "b2:", "b2=4", "b2=5", "c1:", "c1=6", "d1:", "d1=7", "d1=8"}},
		{firstByte, 9, []string{"a1:", "a1=1", "a2=2", "b1:", "b1=3", "b2=4", "b2=5", "c1:", "c1=6", "d1:", "d1=7", "d1=8"}},
		{firstByte, 1, []string{"a1:", "a1=1", "b1:", "b1=3", "c1:", "c1=6", "d1:", "d1=7"}},
		{firstByte, 0, []string{"a1:", "b1:", "c1:", "d1:"}},
	} {
		reducer := must(r.reducer(t.Context(), &ReduceOptions{Group: c.group}, sources))
		stream, got, groups := must(reducer.Merge()), []string(nil), int64(0)
		for ; stream.NextGroup(); groups++ {
			got = append(got, fmt.Sprintf("%s:", stream.GroupKey()))
			for i := 0; i < c.reads && stream.NextValue(); i++ {
				got = append(got, fmt.Sprintf("%s=%s", stream.Key(), stream.Value()))
			}
		}
		if stats := reducer.Stats(); !slices.Equal(got, c.want) || stream.NextGroup() || stats.Groups != groups || stats.Records != 8 {
			t.Errorf("got %q in %d groups, want %q", got, stats.Groups, c.want)
		}
		reducer.Close()
	}
}

func firstByte(key []byte) []byte { return key[:1] }

func TestProgressAndBytesBySource(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(2, 2048, 1e9)
	first, second := r.runMap(0, MapOptions{}, splits[0]), r.runMap(1, MapOptions{}, splits[1])
	reducer := must(r.reducer(t.Context(), &ReduceOptions{}, append(at(r.server, first.local), second.local)))
	defer reducer.Close()
	before, stream := reducer.Progress(), must(reducer.Merge())
	for range 2049 {
		stream.Next()
	}
	if half := reducer.Progress(); before != (Progress{}) || half.Copied != 1 || half.Merged != 0.5 || half.Activity == 0 {
		t.Errorf("the progress went from %+v to %+v", before, half)
	}
	stats, want := reducer.Stats(), map[string]int64{"there": first.StoredBytes, "here": second.StoredBytes}
	if !reflect.DeepEqual(stats.Fetched, want) || stats.RemoteBytes != first.StoredBytes || stats.StoredBytes != first.StoredBytes+second.StoredBytes {
		t.Errorf("%+v, want %v", stats, want)
	}
}

func TestNoMaps(t *testing.T) { newTestNode(t, MinMemory).reduce(ReduceOptions{}, nil, nil) }

func TestWhatEndsAReducerThatWaits(t *testing.T) {
	r, failure := newTestNode(t, MinMemory), errors.New("the node is gone")
	if _, _, err := r.tryReduce(ReduceOptions{Maps: 1, Sources: func(context.Context) (SourceList, error) { return "", failure }}, nil); !errors.Is(err, failure) {
		t.Errorf("failing sources give %v", err)
	}
	if _, _, err := r.tryReduce(ReduceOptions{}, []Source{{Map: 1, Dir: "x"}}); err == nil {
		t.Error("a source of no map is accepted")
	}
	ctx, cancel := context.WithCancel(t.Context())
	reducer := must(r.reducer(ctx, &ReduceOptions{Maps: 1, Sources: feedOf().next}, nil))
	defer reducer.Close()
	go cancel()
	if _, err := reducer.Merge(); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gives %v", err)
	}
}

func TestThePoolJoinsWhatItGetsBack(t *testing.T) {
	p := newPool(make([]byte, 100))
	a, b, c := p.allocate(30), p.allocate(30), p.allocate(40)
	p.release(a)
	p.release(c)
	if p.allocate(41) != nil {
		t.Error("the pool handed out more than any free stretch")
	}
	p.release(b[10:])
	p.release(b[:10])
	if len(p.allocate(100)) != 100 || p.allocate(1) != nil {
		t.Errorf("the free stretches are %v", p.free)
	}
}

func TestTheHungriestOptionsFitTheSmallestArena(t *testing.T) {
	r, splits, fold := newTestNode(t, MinMemory), makeSplits(20, 20, 1e9), Combiner{Fold: concatenate, Commutative: true}
	for _, options := range []Options{{}, {Combiner: fold, Unsorted: true}, {Combiner: Combiner{Stream: streamOf(fold), Commutative: true}}} {
		options.FanIn, options.Codec = 1e6, Zstd
		sources := r.runMaps(MapOptions{Options: options, SortBuffer: 1 << 40}, splits)
		r.reduce(ReduceOptions{Options: options, Fetchers: 1e6, Pool: 1 << 40, MemoryMerge: true, ReleaseShare: 1}, sources, sorted(splits...))
	}
}

func TestThousandsOfTinySegmentsAreMergedBeforeThePoolIsFull(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(7, 1, 1)
	outputs := at(r.server, r.runMaps(MapOptions{}, splits)...)
	var sources []Source
	var want []record
	for number := range maxInMemoryRuns + 500 {
		sources, want = append(sources, outputs[number%7]), append(want, splits[number%7]...)
		sources[number].Map = number
	}
	slices.Reverse(sources)
	if stats := r.reduce(ReduceOptions{}, sources, want); stats.MemoryToMemoryMerges != 1 || stats.ScratchBytes != 0 || stats.FailedFetches != 0 {
		t.Errorf("segments that fit the pool: %+v", stats)
	}
	if stats := r.reduce(ReduceOptions{MergeAt: 1}, sources, want); stats.MemoryToDiskMerges != 1 || stats.FailedFetches != 0 {
		t.Errorf("%d merges, %d failed fetches", stats.MemoryToDiskMerges, stats.FailedFetches)
	}
}
