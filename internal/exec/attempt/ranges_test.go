package attempt

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/shuffle"
)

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
