package jobs

import (
	"fmt"
	"testing"

	"github.com/shuffled/shuffled/shuffle"
)

func newCollector(tb testing.TB, combiner shuffle.Combiner) *shuffle.Collector {
	tb.Helper()
	arena, err := shuffle.NewArena(32 << 20)
	if err != nil {
		tb.Fatal(err)
	}
	options := shuffle.Options{Arena: arena, Dir: tb.TempDir(), Combiner: combiner}
	collector, err := shuffle.NewCollector(tb.Context(), shuffle.MapOptions{Options: options, Partitions: 2})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		collector.Close()
		arena.Close()
	})
	return collector
}

func checkEmitIsFree[K, V any](t *testing.T, how shuffleOptions[K, V], key K, value V) {
	t.Helper()
	var combiner shuffle.Combiner
	if how.fold != nil {
		combiner = how.fold.combiner()
	}
	emit := how.recordCodec().emitter(new(attempt), newCollector(t, combiner))
	if n := testing.AllocsPerRun(2000, func() { emit(key, value) }); n != 0 {
		t.Errorf("emitting (%T, %T) takes %v allocations", key, value, n)
	}
}

func TestEmitAllocatesNothing(t *testing.T) {
	type tuple struct {
		Name string
		N    int
	}
	byName := func() (appender[tuple], error) { return newRanking(func(v tuple) string { return v.Name }) }
	checkEmitIsFree(t, shuffleOptions[string, int]{fold: sumCombiner[int]()}, "word", 1)
	checkEmitIsFree(t, shuffleOptions[tuple, uint8]{fold: sumCombiner[uint8]()}, tuple{"a", 1}, 1)
	checkEmitIsFree(t, shuffleOptions[[]byte, None]{}, []byte("line"), None{})
	checkEmitIsFree(t, shuffleOptions[tuple, tuple]{order: byName}, tuple{"a", 1}, tuple{"b", 2})
}

// BenchmarkEmit shows what viewing a string's bytes saves over encoding it.
func BenchmarkEmit(b *testing.B) {
	var words [1024]string
	for i := range words {
		words[i] = fmt.Sprint("word", i)
	}
	how := shuffleOptions[string, int]{fold: sumCombiner[int]()}
	for name, emitter := range map[string]func(*attempt, *shuffle.Collector) func(string, int){
		"direct": how.recordCodec().directEmitter, "encoded": how.recordCodec().encodingEmitter,
	} {
		b.Run(name, func(b *testing.B) {
			emit := emitter(new(attempt), newCollector(b, how.fold.combiner()))
			for i := 0; b.Loop(); i++ {
				emit(words[i%len(words)], 1)
			}
		})
	}
}
