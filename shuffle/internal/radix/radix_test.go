package radix

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/pair"
)

func TestSortMatchesTheStandardStableSort(t *testing.T) {
	var sorter Sorter
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		letters, length, shared := 1+random.IntN(1<<random.IntN(9)), 1+random.IntN(30), random.IntN(3)*random.IntN(20)
		var records []byte
		var entries []Entry
		for range random.IntN(1 << random.IntN(13)) {
			key := bytes.Repeat([]byte{'/'}, shared)
			for range random.IntN(length) {
				key = append(key, byte(random.IntN(letters)*255))
			}
			entries = append(entries, Entry{Prefix: run.Prefix(key), Offset: uint32(len(records))})
			records = append(records, make([]byte, pair.Size(key, nil))...)
			pair.Put(records[entries[len(entries)-1].Offset:], key, nil)
		}
		twin := Sorter{records: records}
		compare := func(a, b Entry) int { return bytes.Compare(twin.key(a, 0), twin.key(b, 0)) }
		want := slices.SortedStableFunc(slices.Values(entries), compare)

		repeats := sorter.Sort(records, entries, make([]Entry, len(entries)), 0)
		if !slices.EqualFunc(entries, want, func(a, b Entry) bool { return a.Offset == b.Offset }) {
			t.Fatalf("seed %d: the orders differ", seed)
		}
		if distinct := slices.CompactFunc(want, func(a, b Entry) bool { return compare(a, b) == 0 }); repeats != (len(distinct) < len(entries)) {
			t.Fatalf("seed %d: repeats is %v for %d keys in %d records", seed, repeats, len(distinct), len(entries))
		}
	}
}

func TestPivotsThatRunOutStillSortStably(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for pivotsLeft := range 12 {
		entries := make([]Entry, 500)
		for i := range entries {
			entries[i] = Entry{Prefix: random.Uint64N(1 << pivotsLeft), Offset: uint32(i)}
		}
		want := slices.SortedStableFunc(slices.Values(entries), func(a, b Entry) int { return int(a.Prefix) - int(b.Prefix) })
		if quicksort(entries, make([]Entry, len(entries)), pivotsLeft/2); !slices.Equal(entries, want) {
			t.Errorf("with %d levels, the orders differ", pivotsLeft/2)
		}
	}
}
