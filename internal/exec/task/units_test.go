package task

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// These values are published, and outputs depend on them.
func TestAutoReducers(t *testing.T) {
	for size, want := range map[int64]int{
		0: 1, 32 << 20: 1, 32<<20 + 1: 2, 256 << 20: 2, 256<<20 + 1: 4, 1e9: 8, 1 << 30: 8, 8 << 30: 64,
		32 << 30: 128, 1 << 40: 726, math.MaxInt64: spec.MaxReducers,
	} {
		if got := autoReducers(size); got != want {
			t.Errorf("autoReducers(%d) = %d, want %d", size, got, want)
		}
	}
}

func TestPartNamesHaveOneWidth(t *testing.T) {
	for maps, want := range map[int]string{8: "part-m-00007.csv.gz", 100_000: "part-m-00007.csv.gz", 100_001: "part-m-000007.csv.gz"} {
		step := spec.Step{Write: spec.OutputFormat{Kind: spec.CSV, Codec: "gzip"}}
		a := attempt{Context: &Context{Step: &step, Maps: maps, Attempt: spec.AttemptID{Task: spec.TaskID{Index: 7}}}}
		if got := a.partName(&Step{}); got != want {
			t.Errorf("of %d maps: %s, want %s", maps, got, want)
		}
	}
}

func TestRangesAgreeWithCountingTheBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	key := func() []byte {
		key := []byte("shared--"[:random.IntN(2)*8])
		for range random.IntN(11) {
			key = append(key, "\x00a\xff"[random.IntN(3)])
		}
		return key
	}
	for n := range 40 {
		bounds := make([][]byte, n)
		for i := range bounds {
			bounds[i] = key()
		}
		slices.SortFunc(bounds, bytes.Compare)
		r := newRanges(bounds)
		for range 500 {
			key, want := key(), 0
			for want < n && bytes.Compare(bounds[want], key) <= 0 {
				want++
			}
			if got := r.partition(key); got != want {
				t.Fatalf("%q among %q: partition %d, want %d", key, bounds, got, want)
			}
		}
	}
}

func TestAHotKeyLeavesNoRangeEmpty(t *testing.T) {
	arena, err := shuffle.NewArena(shuffle.MinMemory)
	if err != nil {
		t.Fatal(err)
	}
	defer arena.Close()
	var bounds [][]byte
	err = Sort(t.Context(), shuffle.Options{Arena: arena, Dir: t.TempDir()}, nil,
		func(c *shuffle.Collector) error {
			for _, key := range []byte(strings.Repeat("a", 94) + "bcdefg") {
				if err := c.Collect([]byte{key}, nil); err != nil {
					return err
				}
			}
			return nil
		},
		func(sample *shuffle.Stream, records int64) (err error) {
			bounds, err = cutRanges(sample, records, 4, func(key []byte) []byte { return key })
			return err
		})
	if got := fmt.Sprintf("%s", bounds); got != "[b d f]" || err != nil {
		t.Errorf("bounds %s, %v; want [b d f]", got, err)
	}
}

func TestAPlanGivesAnyMapsInputByItself(t *testing.T) {
	inputs := make([]mapInput, 50)
	for i := range inputs {
		inputs[i].Rows.End = int64(i)
		for range i % 4 {
			inputs[i].Split.Pieces = append(inputs[i].Split.Pieces, format.Piece{Path: fmt.Sprint("/\xff", i), Length: int64(i)})
		}
	}
	dir := t.TempDir()
	hash, err := WriteBlob(dir, false, func(w io.Writer) error { return writePlan(w, inputs) })
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, string(hash))
	for first := range len(inputs) + 1 {
		for _, limit := range []int{1, math.MaxInt} {
			got, err := readPlan(path, first, limit)
			if want := inputs[first:][:min(limit, len(inputs)-first)]; err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%d shares from %d: %v, %v; want %v", limit, first, got, err, want)
			}
		}
	}
	if _, err := readPlan(path, len(inputs)+1, 1); err == nil {
		t.Error("a share past the end was read")
	}
}

func TestTheMarkEndsALogWhereverWritesAreCut(t *testing.T) {
	const mark, first, second = "\x00MARK", "one\x00MA\x00", "two\x00M"
	for size := 1; size < 20; size++ {
		var pipe logPipe
		var logs [2]strings.Builder
		reached := pipe.begin(&logs[0], mark)
		for chunk := range slices.Chunk([]byte(first+mark+second), size) {
			fmt.Fprintf(&pipe, "%s", chunk)
		}
		<-reached
		pipe.end()
		pipe.begin(&logs[1], mark)
		pipe.end()
		if logs[0].String() != first || logs[1].String() != second {
			t.Errorf("in writes of %d bytes: %q and %q", size, logs[0].String(), logs[1].String())
		}
	}
}

func TestAnExcerptIsTheEndOfTheLogOrTheStartOfACrash(t *testing.T) {
	noise := strings.Repeat("noise\n", 100)
	for log, want := range map[string]string{
		"":                              "",
		noise + "last\n":                strings.Repeat("noise\n", excerptLines-1) + "last",
		noise + "panic: why\n" + noise:  "panic: why" + strings.Repeat("\nnoise", excerptLines-1),
		strings.Repeat("x", 1e5) + "\n": strings.Repeat("x", excerptBytes),
	} {
		if got := excerpt(log); got != want {
			t.Errorf("got %.200q, want %.200q", got, want)
		}
	}
}

func TestOnlyChangingActivityHoldsOffTheTimeOut(t *testing.T) {
	lasts := func(timeout time.Duration, activity func(tick uint64) uint64) time.Duration {
		watch := watchdog{timeout: timeout}
		for tick := range uint64(time.Minute / watchInterval) {
			if activity != nil {
				watch.note(spec.Progress{Activity: activity(tick)})
			}
			if watch.tick() != nil {
				return (time.Duration(tick) * watchInterval).Truncate(time.Second)
			}
		}
		return time.Minute
	}
	stuck, slow := func(uint64) uint64 { return 7 }, func(tick uint64) uint64 { return tick / 10 }
	got := []time.Duration{lasts(time.Second, stuck), lasts(time.Second, slow), lasts(0, stuck), lasts(time.Second, nil)}
	if want := []time.Duration{time.Second, time.Minute, time.Minute, startGrace}; !slices.Equal(got, want) {
		t.Errorf("attempts lasted %v, want %v", got, want)
	}
}
