package shuffle

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var seeds = flag.Int("seeds", 60, "how many random shuffles to compare with the naive twin")

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomText(random *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// A scenario is a random job.
type scenario struct {
	random     *rand.Rand
	splits     [][]record
	partitions int
	fold       Combiner // what the reduce does with a key's values, if the job has a combiner
	shared     Options
}

func newScenario(seed uint64) *scenario {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &scenario{random: random, partitions: oneOf(random, 1, 1, 2, 3, 5)}
	s.shared.Unsorted = random.IntN(5) == 0
	switch random.IntN(7) {
	case 0, 1:
		s.fold = Combiner{Fold: concatenate}
	case 2:
		s.fold = Combiner{FoldUint64: add, Adds: true, Commutative: true}
	case 3: // associative but not commutative: the first value's high half, and the last one's low half
		s.fold = Combiner{FoldUint64: func(a, b uint64) uint64 { return a>>32<<32 | b<<32>>32 }}
	}
	s.shared.Combiner = s.fold
	if s.fold.folds() && !s.shared.Unsorted && random.IntN(3) == 0 {
		s.shared.Combiner = Combiner{Stream: streamOf(s.fold), Commutative: s.fold.Commutative}
	}

	keys, long := s.keyMaker(), strings.Repeat("L", 70_000)
	s.splits = make([][]record, oneOf(random, 1, 2, 5, 12))
	for m := range s.splits {
		for i := range random.IntN(oneOf(random, 2, 100, 12_000/len(s.splits))) {
			r := record{keys(), s.value(m, i)}
			if random.IntN(1500) == 0 || i == 50 { // longer than a block, and than many a buffer
				r.key = long[:oneOf(random, 5000, 65_530, 70_000)] + r.key
			}
			s.splits[m] = append(s.splits[m], r)
		}
	}
	return s
}

func (s *scenario) keyMaker() func() string {
	random := s.random
	prefix := randomText(random, "ab/", oneOf(random, 6, 7, 14, 90))
	return oneOf(random,
		func() string { return randomText(random, "\x00\x01\xff", random.IntN(10)) },
		func() string { return prefix + randomText(random, "\x00ab", random.IntN(12)) },
		func() string { return prefix[:random.IntN(len(prefix)+1)] },
		func() string { return oneOf(random, "hot", "hot", "hot", randomText(random, "abcdefgh", 4)) },
		func() string { return randomText(random, "abcdefghijklmnopqrstuvwxyz", random.IntN(200)) },
	)
}

func (s *scenario) value(m, i int) string {
	switch {
	case s.fold.FoldUint64 != nil:
		return string(binary.LittleEndian.AppendUint64(nil, s.random.Uint64()))
	case s.random.IntN(2000) == 0:
		return randomText(s.random, "xy", oneOf(s.random, 4097, 140_000))
	case s.random.IntN(20) == 0:
		return ""
	}
	return fmt.Sprint(m, ".", i, ";")
}

func (s *scenario) options() Options {
	options := s.shared
	options.Codec, options.FanIn = oneOf(s.random, Uncompressed, S2, Zstd), oneOf(s.random, 0, 2, 3, 5)
	return options
}

func (s *scenario) mapOptions() MapOptions {
	return MapOptions{
		Options: s.options(), Partitions: s.partitions, SortBuffer: oneOf[int64](s.random, 0, 20_000, 60_000, 250_000),
		SpillAt: oneOf(s.random, 0, 0.3, 0.5, 1), CombineMinSpills: oneOf(s.random, 0, 1, 100),
	}
}

func (s *scenario) reduceOptions(partition int) ReduceOptions {
	random := s.random
	return ReduceOptions{
		Options: s.options(), Partition: partition, Maps: len(s.splits), Fetchers: oneOf(random, 0, 1, 2),
		Pool: oneOf[int64](random, 0, 0, 1, 10_000, 100_000, 400_000), MergeAt: oneOf(random, 0, 0.1, 1),
		SegmentShare: oneOf(random, 0, 0.05, 1), ReleaseShare: oneOf(random, 0, 0, 0.9, 1),
		MemoryMerge: random.IntN(3) == 0, MemoryMergeAt: oneOf(random, 0, 2, 3),
	}
}

// arrivals announces the maps one by one, in random order, each as local or as remote.
func (s *scenario) arrivals(r *testNode, sources []Source) sourceFeed {
	feed := feedOf()
	for _, i := range s.random.Perm(len(sources)) {
		feed <- oneOf(s.random, sources[i:i+1], at(r.server, sources[i]))
	}
	return feed
}

func (s *scenario) expected(partition int) []record {
	records := slices.DeleteFunc(slices.Concat(s.splits...), func(r record) bool {
		return HashPartition([]byte(r.key), s.partitions) != partition
	})
	switch {
	case s.fold.folds():
		return folded(s.fold, sorted(records))
	case s.shared.Unsorted:
		return records
	}
	return sorted(records)
}

func TestRandomShufflesMatchTheNaiveTwin(t *testing.T) {
	rigs := []*testNode{newTestNode(t, MinMemory), newTestNode(t, 16<<20)}
	var total Stats
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			newScenario(seed).check(rigs[seed%2].in(t), &total)
		})
	}
	if total.MemoryToDiskMerges == 0 || total.DiskToDiskMerges == 0 || total.MemoryToMemoryMerges == 0 {
		t.Errorf("the seeds missed a kind of merge: %+v", total)
	}
}

func (s *scenario) check(r *testNode, total *Stats) {
	var sources []Source
	for number, split := range s.splits {
		m := r.runMap(number, s.mapOptions(), split)
		r.wantFiles(m.local.Dir, outputName)
		if verified := must(Verify(m.local.Dir)); verified != m.Output {
			r.Fatalf("Verify gives %v, and Finish %v", verified, m.Output)
		}
		if number == 0 && r.runMap(number, s.mapOptions(), split).Digest != m.Digest {
			r.Fatal("the digest depends on the options")
		}
		sources = append(sources, m.local)
	}
	for partition := range s.partitions {
		options := s.reduceOptions(partition)
		options.Sources = s.arrivals(r, sources).next
		got, stats, err := r.tryReduce(options, nil)
		if err != nil {
			r.Fatal(err)
		}
		if s.fold.folds() && !s.shared.Unsorted { // an unsorted reducer has done this itself
			got = folded(s.fold, got)
		}
		r.wantRecords(got, s.expected(partition))
		total.MemoryToDiskMerges += stats.MemoryToDiskMerges
		total.DiskToDiskMerges += stats.DiskToDiskMerges
		total.MemoryToMemoryMerges += stats.MemoryToMemoryMerges
	}
}
