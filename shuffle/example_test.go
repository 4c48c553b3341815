package shuffle_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/shuffle"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// One map counts words, and one reducer reads its output from the map's folder.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shuffle")
	check(err)
	defer os.RemoveAll(dir)
	arena, err := shuffle.NewArena(64 << 20)
	check(err)
	defer arena.Close()
	options := shuffle.Options{Arena: arena, Combiner: shuffle.Combiner{FoldUint64: func(a, b uint64) uint64 { return a + b }}}

	options.Dir, err = os.MkdirTemp(dir, "map")
	check(err)
	collector, err := shuffle.NewCollector(ctx, shuffle.MapOptions{Options: options, Partitions: 1})
	check(err)
	for word := range strings.FieldsSeq("to be or not to be") {
		check(collector.CollectUint64([]byte(word), 1))
	}
	output, err := collector.Finish()
	check(err)
	collector.Close()

	finished := make(chan shuffle.Source, 1)
	finished <- shuffle.Source{Dir: options.Dir, IndexSum: output.IndexSum}
	options.Dir, err = os.MkdirTemp(dir, "reduce")
	check(err)
	reducer, err := shuffle.NewReducer(ctx, shuffle.ReduceOptions{
		Options: options, Maps: 1,
		Sources: func(ctx context.Context) (shuffle.SourceList, error) {
			select {
			case source := <-finished:
				return shuffle.ListSources(slices.Values([]shuffle.Source{source})), nil
			case <-ctx.Done():
				return "", ctx.Err()
			}
		},
	})
	check(err)
	defer reducer.Close()
	stream, err := reducer.Merge()
	check(err)
	for stream.NextGroup() {
		var count uint64
		for stream.NextValue() {
			count += binary.LittleEndian.Uint64(stream.Value())
		}
		fmt.Printf("%s %d\n", stream.GroupKey(), count)
	}
	check(stream.Err())
	// Output:
	// be 2
	// not 1
	// or 1
	// to 2
}
