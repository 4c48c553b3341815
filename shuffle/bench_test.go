package shuffle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
)

const benchLines = 500_000 // of 100 bytes

// lineShapes are the inputs on which a sort's time must differ little.
var lineShapes = []string{"random", "sorted", "reversed", "equal", "urls", "few"}

// makeLines returns lines that lie one after another, as those of a file do.
func makeLines(shape string) [][]byte {
	random := rand.New(rand.NewPCG(3, 4))
	lines := make([][]byte, benchLines)
	for i := range lines {
		lines[i] = make([]byte, 99)
		for j := range lines[i] {
			lines[i][j] = byte(' ' + random.IntN(95))
		}
		switch shape {
		case "equal":
			lines[i] = lines[0]
		case "few":
			lines[i] = lines[random.IntN(min(i+1, 50))]
		case "urls":
			copy(lines[i], fmt.Sprintf("https://www.example%d.com/catalogue/products/by-category/%03d/item?id=", random.IntN(4), random.IntN(300)))
		}
	}
	if shape == "sorted" || shape == "reversed" {
		slices.SortFunc(lines, bytes.Compare)
	}
	if shape == "reversed" {
		slices.Reverse(lines)
	}
	return slices.Collect(slices.Chunk(slices.Concat(lines...), 99))
}

// timeMap runs a map, of which it may time the collecting alone.
func timeMap(b *testing.B, r *testNode, options MapOptions, finish bool, collect func(*Collector)) Source {
	r.fill(&options.Options)
	c := must(NewCollector(b.Context(), options))
	defer c.Close()
	collect(c)
	source := Source{Attempt: fmt.Sprint("attempt-", r.serial), Dir: options.Dir}
	if finish {
		source.IndexSum = must(c.Finish()).IndexSum
	}
	return source
}

func collectKeys(keys [][]byte) func(*Collector) {
	return func(c *Collector) {
		for _, key := range keys {
			if err := c.Collect(key, nil); err != nil {
				panic(err)
			}
		}
	}
}

// perRecord returns a function that reports the time since, per record. It gives the processors' time too,
// since spills and merges run beside the caller.
func perRecord(b *testing.B, records int) func() {
	cpu := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	start := cpu()
	return func() {
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
		b.ReportMetric(float64(cpu()-start)/float64(b.N*records), "cpu-ns/record")
	}
}

// BenchmarkCollect is the map's own share: partitioning, and copying into the ring.
func BenchmarkCollect(b *testing.B) {
	r, lines := newTestNode(b, 256<<20), makeLines("random")
	options := MapOptions{Partitions: 8, Partition: func(key []byte) int { return int(key[0]) % 8 }}
	defer perRecord(b, len(lines))()
	for b.Loop() {
		timeMap(b, r, options, false, collectKeys(lines))
	}
}

// BenchmarkSort is a whole map that spills once: collecting, sorting and writing.
func BenchmarkSort(b *testing.B) {
	for _, shape := range append([]string{"unsorted"}, lineShapes...) {
		b.Run(shape, func(b *testing.B) {
			r, lines := newTestNode(b, 256<<20), makeLines(shape)
			options := MapOptions{Options: Options{Unsorted: shape == "unsorted"}, Partitions: 1}
			defer perRecord(b, len(lines))()
			for b.Loop() {
				os.RemoveAll(timeMap(b, r, options, true, collectKeys(lines)).Dir)
			}
		})
	}
}

// BenchmarkCombine is a whole map of a word count, over words with the frequencies of a language.
func BenchmarkCombine(b *testing.B) {
	random := rand.New(rand.NewPCG(5, 6))
	vocabulary := make([]string, 700_000)
	for i := range vocabulary {
		vocabulary[i] = randomText(random, "etaoinshrdlucmfw", 2+random.IntN(min(4+i/100, 16)))
	}
	var text []byte
	lengths, zipf := make([]uint8, 10_000_000), rand.NewZipf(random, 1.1, 2, uint64(len(vocabulary)-1))
	for i := range lengths {
		word := vocabulary[zipf.Uint64()]
		text, lengths[i] = append(text, word...), uint8(len(word))
	}
	sumBytes := func(dst, a, b []byte) ([]byte, error) {
		return binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64(a)+binary.LittleEndian.Uint64(b)), nil
	}
	one := binary.LittleEndian.AppendUint64(nil, 1)
	for _, form := range []string{"uint64", "bytes"} {
		b.Run(form, func(b *testing.B) {
			r, options := newTestNode(b, 512<<20), MapOptions{Options: Options{Combiner: Combiner{FoldUint64: add, Adds: true}}, Partitions: 4}
			if form == "bytes" {
				options.Combiner = Combiner{Fold: sumBytes}
			}
			defer perRecord(b, len(lengths))()
			for b.Loop() {
				os.RemoveAll(timeMap(b, r, options, true, func(c *Collector) {
					rest, numbers := text, form == "uint64"
					for _, length := range lengths {
						if numbers {
							_ = c.CollectUint64(rest[:length], 1) // Finish reports any error
						} else {
							_ = c.Collect(rest[:length], one)
						}
						rest = rest[length:]
					}
				}).Dir)
			}
		})
	}
}

func benchSources(b *testing.B, r *testNode, shape string, maps int, options Options) (sources []Source) {
	for split := range slices.Chunk(makeLines(shape), benchLines/maps) {
		source := timeMap(b, r, MapOptions{Options: options, Partitions: 1}, true, collectKeys(split))
		source.Map = len(sources)
		sources = append(sources, source)
	}
	return sources
}

// BenchmarkMerge is a whole reducer over 16 local maps.
func BenchmarkMerge(b *testing.B) {
	for _, shape := range append([]string{"unsorted"}, lineShapes...) {
		b.Run(shape, func(b *testing.B) {
			r, options := newTestNode(b, 256<<20), Options{Unsorted: shape == "unsorted"}
			sources := benchSources(b, r, shape, 16, options)
			defer perRecord(b, benchLines)()
			for b.Loop() {
				reducer := must(r.reducer(b.Context(), &ReduceOptions{Options: options}, sources))
				for stream := must(reducer.Merge()); stream.Next(); {
				}
				reducer.Close()
			}
		})
	}
}

// BenchmarkFetch copies 50 MB into the pool over TLS on loopback. It times the serving too.
func BenchmarkFetch(b *testing.B) {
	for _, maps := range []int{16, 2000} {
		b.Run(fmt.Sprint(maps, " maps"), func(b *testing.B) {
			r := newTestNode(b, 256<<20)
			sources := at(r.server, benchSources(b, r, "random", maps, Options{})...)
			defer perRecord(b, benchLines)()
			for b.Loop() {
				reducer := must(r.reducer(b.Context(), &ReduceOptions{}, sources))
				must(reducer.Merge())
				b.SetBytes(reducer.Stats().RemoteBytes)
				reducer.Close()
			}
		})
	}
}
