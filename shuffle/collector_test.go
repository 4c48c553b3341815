package shuffle

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func (r *testNode) collector(ctx context.Context, options MapOptions) *Collector {
	r.fill(&options.Options)
	options.Partitions = max(options.Partitions, 1)
	c := must(NewCollector(ctx, options))
	r.Cleanup(c.Close)
	return c
}

func TestHashPartitionIsHadoops(t *testing.T) {
	for word, want := range map[string]int{"Company": 0, "EMC": 0, "Lisa": 0, "name": 0, "pivotal": 0, "My": 1, "Tony": 1, "is": 1} {
		if got := HashPartition([]byte(word), 2); got != want {
			t.Errorf("%s goes to %d, want %d", word, got, want)
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for length := range 40 {
		key, hash := randomText(random, "\x00a\x7f\x80\xff", length), int32(1)
		for _, b := range []byte(key) {
			hash = 31*hash + int32(int8(b))
		}
		for _, bytes := range [][]byte{slices.Clip([]byte(key)), []byte(key + "sixteen more bytes")[:length]} {
			if got, want := HashPartition(bytes, 1009), int(hash&0x7fffffff)%1009; got != want {
				t.Errorf("%q goes to %d, want %d", key, got, want)
			}
		}
	}
}

// gatedFS holds every Create until the gate is closed.
type gatedFS struct {
	osFS
	gate chan struct{}
}

func (g gatedFS) Create(path string) (io.WriteCloser, error) {
	<-g.gate
	return g.osFS.Create(path)
}

func TestCollectingGoesOnDuringASpill(t *testing.T) {
	r, fs := newTestNode(t, 8<<20), gatedFS{gate: make(chan struct{})}
	c := r.collector(t.Context(), MapOptions{Options: Options{FS: fs}, SortBuffer: 1 << 20, SpillAt: 0.5})
	records, during := makeSplits(1, 7000, 1e9)[0], 0 // nine tenths of the buffer
	for _, record := range records {
		if err := c.Collect([]byte(record.key), []byte(record.value)); err != nil {
			t.Fatal(err)
		}
		if c.sorter.spillDone != nil {
			during++
		}
	}
	close(fs.gate)
	if during < 3000 {
		t.Errorf("%d records were collected while the spill could not write, want 3000 or more", during)
	}
	source := Source{Dir: c.attempt.Dir, IndexSum: must(c.Finish()).IndexSum}
	if c.Progress().Activity == 0 {
		t.Error("the spills showed no progress")
	}
	c.Close()
	r.reduce(ReduceOptions{}, []Source{source}, sorted(records))
}

func TestCollectingAllocatesNothing(t *testing.T) {
	var keys [][]byte
	for i := range 20_000 {
		keys = append(keys, fmt.Append(nil, strings.Repeat("k", i%30), i%5000))
	}
	for name, combiner := range map[string]Combiner{
		"none": {}, "numbers": {FoldUint64: add}, "stream": {Stream: streamOf(Combiner{FoldUint64: add})},
		"bytes": {Fold: func(dst, a, _ []byte) ([]byte, error) { return append(dst, a...), nil }},
	} {
		t.Run(name, func(t *testing.T) {
			arena := must(NewArena(64 << 20)) // no testNode, since its server's allocations would be counted too
			defer arena.Close()
			c := must(NewCollector(t.Context(), MapOptions{Options: Options{Arena: arena, Dir: t.TempDir(), Combiner: combiner}, Partitions: 3}))
			defer c.Close()
			value := make([]byte, 8)
			allocations := testing.AllocsPerRun(5, func() {
				for _, key := range keys {
					if c.Collect(key, value) != nil || c.CollectUint64(key, 1) != nil {
						t.Fatal(c.err)
					}
				}
			})
			if allocations != 0 {
				t.Errorf("%d records took %v allocations", 2*len(keys), allocations)
			}
		})
	}
}

func TestSortBufferAndSpillAtSetTheSpills(t *testing.T) {
	r, records := newTestNode(t, 8<<20), makeSplits(1, 10_000, 1e9)[0] // 1.35 MB in the buffer
	for _, c := range []struct {
		options MapOptions
		spills  int64
	}{
		{MapOptions{}, 1},
		{MapOptions{SortBuffer: 1 << 20}, 2},
		{MapOptions{SortBuffer: 1 << 20, SpillAt: 0.25}, 6},
		{MapOptions{SortBuffer: 1 << 40}, 1},
	} {
		m := r.runMap(0, c.options, records)
		if m.Spills != c.spills || (m.MemoryWanted > 0) != (c.spills > 1) {
			t.Errorf("a buffer of %d at %v: %d spills and %d bytes wanted, want %d spills", c.options.SortBuffer, c.options.SpillAt, m.Spills, m.MemoryWanted, c.spills)
		}
		if m.Records != 10_000 || m.Bytes != 1_000_000 || c.spills == 1 && m.SpilledRecords != 10_000 {
			t.Errorf("%d records of %d bytes, %d spilled", m.Records, m.Bytes, m.SpilledRecords)
		}
	}
}

func TestTheMemoryWantedIsEnough(t *testing.T) {
	small, splits := newTestNode(t, MinMemory), makeSplits(1, 40_000, 1e9)
	m := small.runMap(0, MapOptions{}, splits[0])
	if again := newTestNode(t, m.MemoryWanted).runMap(0, MapOptions{}, splits[0]); m.Spills < 2 || again.Spills != 1 {
		t.Errorf("%d spills, and %d in the wanted %d bytes", m.Spills, again.Spills, m.MemoryWanted)
	}
	stats := small.reduce(ReduceOptions{}, at(small.server, m.local), sorted(splits...))
	if again := newTestNode(t, stats.MemoryWanted).reduce(ReduceOptions{PoolShare: 1, SegmentShare: 1}, []Source{m.local}, sorted(splits...)); again.SpilledRecords > 0 {
		t.Errorf("the reducer still uses the disk in the wanted %d bytes", stats.MemoryWanted)
	}
}

func TestFanInSetsTheMapsMergePasses(t *testing.T) {
	r, records := newTestNode(t, 16<<20), makeSplits(1, 5000, 100)[0]
	wide := r.runMap(0, MapOptions{SortBuffer: 100_000}, records)
	narrow := r.runMap(0, MapOptions{Options: Options{FanIn: 2}, SortBuffer: 100_000}, records)
	if wide.SpilledRecords > 2*5000 || narrow.SpilledRecords < 3*5000 || wide.Output != narrow.Output {
		t.Errorf("%d records were written with a wide merge, and %d with a narrow one", wide.SpilledRecords, narrow.SpilledRecords)
	}
}

func TestCombineMinSpills(t *testing.T) {
	r, records, fold := newTestNode(t, 8<<20), makeSplits(1, 3000, 10)[0], Combiner{Fold: concatenate}
	for minSpills, want := range map[int]int{0: 10, 3: 10, 4: 30} {
		m := r.runMap(0, MapOptions{Options: Options{Combiner: Combiner{Stream: streamOf(fold)}}, SortBuffer: 300_000, SpillAt: 0.5, CombineMinSpills: minSpills}, records)
		got, _, err := r.tryReduce(ReduceOptions{}, []Source{m.local})
		if err != nil || m.Spills != 3 || len(got) != want {
			t.Errorf("from %d spills: %d spills left %d records, want %d (%v)", minSpills, m.Spills, len(got), want, err)
		}
		r.wantRecords(folded(fold, got), folded(fold, sorted(records)))
	}
}

func TestAStreamCombinerMayEmitMoreThanFitsInMemory(t *testing.T) {
	r, emitted := newTestNode(t, MinMemory), makeSplits(1, 12_000, 1000)[0]
	flood := func(_ context.Context, _ int, _ *Stream, emit func(key, value []byte) error) error {
		for _, record := range emitted {
			_ = emit([]byte(record.key), []byte(record.value)) // the engine must not depend on the error being passed on
		}
		return nil
	}
	m := r.runMap(0, MapOptions{Options: Options{Combiner: Combiner{Stream: flood}}}, []record{{"k", "v"}})
	r.wantFiles(m.local.Dir, outputName)
	r.reduce(ReduceOptions{}, []Source{m.local}, sorted(emitted))
}

func TestALongRecordPassesAStreamCombinerByAndKeepsItsPlace(t *testing.T) {
	r, long := newTestNode(t, 32<<20), strings.Repeat("x", 4<<20)
	records := []record{{"a", long}, {"k", "1"}, {"k", "2"}, {"k", long}, {"k", "3"}, {"k", "4"}, {"z", long}}
	m := r.runMap(0, MapOptions{Options: Options{Combiner: Combiner{Stream: streamOf(Combiner{Fold: concatenate})}}}, records)
	r.reduce(ReduceOptions{}, []Source{m.local}, []record{{"a", long}, {"k", "12"}, {"k", long}, {"k", "34"}, {"z", long}})
}

func TestCompressionSwitchesItselfOff(t *testing.T) {
	r, random, alphabet := newTestNode(t, 8<<20), rand.New(rand.NewPCG(1, 1)), make([]byte, 256)
	for i := range alphabet {
		alphabet[i] = byte(i)
	}
	var noise []record
	for range 500 {
		noise = append(noise, record{"", randomText(random, string(alphabet), 1000)})
	}
	text := makeSplits(1, 5000, 1e9)[0]
	for _, codec := range []Codec{S2, Zstd} {
		options := MapOptions{Options: Options{Codec: codec}}
		if plain, packed := r.runMap(0, MapOptions{}, noise), r.runMap(0, options, noise); plain.Output != packed.Output {
			t.Errorf("%s changed incompressible blocks", codec)
		}
		plain, packed := r.runMap(0, MapOptions{}, slices.Concat(noise, text)), r.runMap(0, options, slices.Concat(noise, text))
		if saved := plain.StoredBytes - packed.StoredBytes; saved < 30_000 || plain.Digest != packed.Digest {
			t.Errorf("%s saved %d bytes of the text after the noise", codec, saved)
		}
	}
}

func TestTheDigestTellsRecordsApart(t *testing.T) {
	r := newTestNode(t, MinMemory)
	for _, options := range []Options{{}, {Unsorted: true, Combiner: Combiner{Fold: concatenate}}} {
		seen := map[uint64]bool{}
		for _, records := range [][]record{nil, {{"", ""}}, {{"a", "b"}}, {{"ab", ""}}, {{"a", "1"}, {"a", "2"}}, {{"a", "2"}, {"a", "1"}}} {
			digest := r.runMap(0, MapOptions{Options: options}, records).Digest
			if seen[digest] {
				t.Errorf("%q has another input's digest", records)
			}
			seen[digest] = true
		}
	}
}

func TestTheDigestOfUnsortedNumbersNeedsNoTable(t *testing.T) {
	r, random := newTestNode(t, 8<<20), rand.New(rand.NewPCG(1, 1))
	records := make([]record, 1000)
	for i := range records {
		records[i] = record{randomText(random, "ab", random.IntN(24)), randomText(random, "01", 8)}
	}
	options, seen := Options{Unsorted: true, Combiner: Combiner{FoldUint64: add}}, map[uint64]bool{}
	for i := range 20 {
		with, without := r.runMap(0, MapOptions{Options: options}, records), r.runMap(0, MapOptions{Options: options, SortBuffer: 64 << 10}, records)
		if with.Digest != without.Digest || seen[with.Digest] {
			t.Fatalf("after %d changes, the digests are %x and %x, of %v", i, with.Digest, without.Digest, seen)
		}
		seen[with.Digest] = true
		if changed := &records[len(records)-1-i*50]; i%2 == 0 {
			changed.key += "\x00"
		} else {
			changed.value = "22222222"
		}
	}
}

func TestTheDigestTellsPartitionsApart(t *testing.T) {
	r := newTestNode(t, MinMemory)
	for _, combiner := range []Combiner{{}, {Stream: streamOf(Combiner{Fold: concatenate})}} {
		digest := func(partition int) uint64 {
			options := MapOptions{Options: Options{Combiner: combiner}, Partitions: 2, Partition: func([]byte) int { return partition }}
			return r.runMap(0, options, []record{{"k", "v"}}).Digest
		}
		if digest(0) == digest(1) {
			t.Error("a record that moves to another partition leaves the digest as it was")
		}
	}
}

func TestARecordThatSpillsAloneKeepsItsDigest(t *testing.T) {
	r, records, fold := newTestNode(t, MinMemory), []record{{"k", strings.Repeat("v", 5000)}}, Combiner{Fold: concatenate}
	for _, options := range []Options{{}, {Combiner: fold}, {Combiner: fold, Unsorted: true}, {Combiner: Combiner{Stream: streamOf(fold)}}} {
		alone, buffered := r.runMap(0, MapOptions{Options: options, SortBuffer: 2000}, records), r.runMap(0, MapOptions{Options: options}, records)
		if alone.Digest != buffered.Digest {
			t.Errorf("the digests are %x and %x", alone.Digest, buffered.Digest)
		}
	}
}

func TestAFoldPartitionsEachKeyOnce(t *testing.T) {
	calls := 0
	c := newTestNode(t, 16<<20).collector(t.Context(), MapOptions{
		Options: Options{Combiner: Combiner{FoldUint64: add}}, Partitions: 2, Partition: func([]byte) int { calls++; return 1 },
	})
	for i := range 200_000 {
		if err := c.CollectUint64(binary.BigEndian.AppendUint16(nil, uint16(i%1000)), 1); err != nil {
			t.Fatal(err)
		}
	}
	must(c.Finish())
	// The sample of hot keys adds a few thousand calls.
	if s := c.Stats(); calls > 5000 || s.CombineInput != 200_000 || s.CombineOutput != 1000 || s.SpilledRecords != 1000 || s.Bytes != 12*200_000 {
		t.Errorf("%d calls of the partitioner, and %+v", calls, s)
	}
}

func TestALastSpillThatSortsInTheBackgroundGivesTheSameOutput(t *testing.T) {
	r, records := newTestNode(t, 32<<20), makeSplits(1, 2*minBackgroundSort, 1e9)[0]
	whole, inPieces := r.runMap(0, MapOptions{Partitions: 7}, records), r.runMap(0, MapOptions{Partitions: 7, SortBuffer: 1 << 20}, records)
	if whole.Spills != 1 || inPieces.Spills < 3 || whole.Output != inPieces.Output {
		t.Errorf("%d spill gives %v, and %d give %v", whole.Spills, whole.Output, inPieces.Spills, inPieces.Output)
	}
}

func TestAHundredThousandPartitions(t *testing.T) {
	r, records := newTestNode(t, MinMemory), makeSplits(1, 100, 1e9)[0]
	m := r.runMap(0, MapOptions{Partitions: 100_000, SortBuffer: 12_000}, records)
	if verified := must(Verify(m.local.Dir)); verified != m.Output || m.Spills != 2 {
		t.Errorf("Verify gives %v and Finish %v, after %d spills", verified, m.Output, m.Spills)
	}
	for _, i := range []int{0, 99} {
		r.reduce(ReduceOptions{Partition: HashPartition([]byte(records[i].key), 100_000)}, at(r.server, m.local), records[i:i+1])
	}
}

func TestManySpillsShareTheirSpans(t *testing.T) {
	m := newTestNode(t, MinMemory).runMap(0, MapOptions{SortBuffer: 1}, makeSplits(1, 2000, 1e9)[0])
	if m.Spills <= maxSpans || len(m.Spans) != maxSpans+1 || m.Spans[maxSpans].Phase != PhaseMerge {
		t.Errorf("%d spills have %d spans", m.Spills, len(m.Spans))
	}
}

func TestHotKeys(t *testing.T) {
	r, records := newTestNode(t, 16<<20), makeSplits(1, 40_000, 1e9)[0]
	if hot := r.runMap(0, MapOptions{}, records).HotKeys; len(hot) > 0 {
		t.Errorf("distinct keys are hot: %v", hot)
	}
	for i := 1; i < len(records); i += 4 { // a pattern that would bias a sample whose stride is a power of two
		records[i].key = "My"
	}
	hot := r.runMap(0, MapOptions{Partitions: 2}, records).HotKeys
	if len(hot) != 1 || string(hot[0].Key) != "My" || hot[0].Partition != 1 || hot[0].Records < 7000 || hot[0].Records > 13_000 {
		t.Errorf("the hot keys are %v, want My in partition 1 with about 10,000 records", hot)
	}
}

func TestTheLargestRecord(t *testing.T) {
	r, largest := newTestNode(t, MinMemory), bytes.Repeat([]byte("0123456789abcdef"), MaxRecord/16)
	c := r.collector(t.Context(), MapOptions{})
	if err := c.Collect(largest[:100], largest[100:]); err != nil {
		t.Fatal(err)
	}
	sources := []Source{{Dir: c.attempt.Dir, IndexSum: must(c.Finish()).IndexSum}}
	c.Close()

	reducer := must(r.reducer(t.Context(), &ReduceOptions{}, sources))
	if s := must(reducer.Merge()); !s.Next() || !bytes.Equal(s.Key(), largest[:100]) || !bytes.Equal(s.Value(), largest[100:]) || s.Next() || s.Err() != nil {
		t.Errorf("the record did not arrive whole (%v)", s.Err())
	}
	reducer.Close()
	if err := r.collector(t.Context(), MapOptions{}).Collect(largest, []byte("!")); !errors.Is(err, ErrRecordTooLarge) {
		t.Errorf("one byte more gives %v", err)
	}
}

func TestErrorsOfAJobsFunctionsEndTheMap(t *testing.T) {
	r, records, failure := newTestNode(t, 8<<20), makeSplits(1, 2000, 10)[0], errors.New("the job's own error")
	failing := func(_, _, _ []byte) ([]byte, error) { return nil, failure }
	for want, options := range map[string]MapOptions{
		"job's own":       {Options: Options{Combiner: Combiner{Fold: failing}}},
		"own error":       {Options: Options{Combiner: Combiner{Fold: failing}}, SortBuffer: 10_000},
		"panic: oops":     {Options: Options{Combiner: Combiner{Fold: func(_, _, _ []byte) ([]byte, error) { panic("oops") }}}, SortBuffer: 10_000},
		"the job's":       {Options: Options{Combiner: Combiner{Stream: func(context.Context, int, *Stream, func(_, _ []byte) error) error { return failure }}}},
		"88 bytes":        {Options: Options{Combiner: Combiner{FoldUint64: add}}},
		"partition -1":    {Partition: func([]byte) int { return -1 }},
		"partition 1":     {Options: Options{Combiner: Combiner{Fold: concatenate}}, Partition: func([]byte) int { return 1 }},
		`codec "rot13"`:   {Options: Options{Codec: "rot13"}},
		"fan-in of 1":     {Options: Options{FanIn: 1}},
		"not 80":          {SpillAt: 80},
		"than one functi": {Options: Options{Combiner: Combiner{Fold: concatenate, FoldUint64: add}}},
	} {
		m, err := r.tryMap(0, options, records)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrScratch) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		r.wantFiles(m.local.Dir)
	}
}

func TestCancellingEndsAMap(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := newTestNode(t, MinMemory).collector(ctx, MapOptions{SortBuffer: 10_000})
	cancel()
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		err = c.Collect([]byte("key"), nil)
	}
	if _, again := c.Finish(); !errors.Is(err, context.Canceled) || !errors.Is(again, context.Canceled) {
		t.Errorf("Collect gives %v, and Finish %v", err, again)
	}
}

func TestAnArenaServesOneAtATime(t *testing.T) {
	r := newTestNode(t, MinMemory)
	c := r.collector(t.Context(), MapOptions{})
	if _, err := r.tryMap(0, MapOptions{}, nil); !errors.Is(err, errArenaInUse) || r.arena.Close() == nil {
		t.Errorf("a second collector gives %v", err)
	}
	c.Close()
	r.runMap(0, MapOptions{}, nil)
	if err := c.Collect(nil, nil); err == nil {
		t.Error("a closed collector still writes to the arena")
	}
}

func TestVerifyFindsAnyFlippedByte(t *testing.T) {
	r := newTestNode(t, MinMemory)
	dir := r.runMap(0, MapOptions{Partitions: 3}, makeSplits(1, 3, 100)[0]).local.Dir
	for offset := range must(os.Stat(outputPath(dir))).Size() {
		flip(t, dir, offset)
		if _, err := Verify(dir); err == nil {
			t.Errorf("byte %d is not checked", offset)
		}
		flip(t, dir, offset)
	}
	must(Verify(dir))
}

func flip(t testing.TB, dir string, offset int64) {
	file, b := must(os.OpenFile(outputPath(dir), os.O_RDWR, 0)), []byte{0}
	must(file.ReadAt(b, offset))
	must(file.WriteAt([]byte{b[0] ^ 0x10}, offset))
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestCollectingInPlaceIsLikeCollecting(t *testing.T) {
	r, records := newTestNode(t, 4*MinMemory), makeSplits(1, 5000, 300)[0]
	for i := range records {
		records[i].value = string([]byte{byte(i)})
	}
	adding := func(dst, a, b []byte) ([]byte, error) { return append(dst, a[0]+b[0]), nil }
	for _, combiner := range []Combiner{{}, {Fold: adding}, {Fold: adding, InPlace: true}} {
		options := MapOptions{Options: Options{Combiner: combiner}, Partitions: 3}
		want, c := r.runMap(0, options, records), r.collector(t.Context(), options)
		for some := range slices.Chunk(records, MaxInPlace) {
			var keys [][]byte
			for _, record := range some {
				keys = append(keys, []byte(record.key))
			}
			_ = c.CollectInPlace(keys, 1, func(values [][]byte) { // Finish returns any error.
				for i, value := range values {
					value[0] += some[i].value[0]
				}
			})
		}
		output, stats := must(c.Finish()), c.Stats()
		if output != want.Output || stats.Records != want.Records || stats.Bytes != want.Bytes || !reflect.DeepEqual(stats.HotKeys, want.HotKeys) {
			t.Errorf("in place: %+v, %+v; want %+v", output, stats, want)
		}
		c.Close()
	}
}
