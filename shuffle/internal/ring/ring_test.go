package ring

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/shuffle/pair"
)

// TestBatchesNeverOverlap reads each batch as late as it can, when the next has taken all the room it may.
func TestBatchesNeverOverlap(t *testing.T) {
	wraps := 0
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		size, longest := 1024+random.IntN(4000), 1+random.IntN(1<<random.IntN(10))
		r := New(make([]byte, size), 1, []float64{0.1, 0.5, 0.8, 1}[seed%4])
		var busy *Batch
		var added, read []string
		drain := func() {
			busy.GroupByPartition()
			records := busy.Partition(0)
			busy.Sort(records) // writes to the spare entries too
			for record := records.Next(); record != nil; record = records.Next() {
				key, _, end := pair.Bounds(record, 0)
				read = append(read, string(record[key:end]))
			}
			busy = nil
			r.Release()
		}
		for i := range 1000 {
			key, value := fmt.Sprintf("%04d", i), strings.Repeat(string(rune('a'+i%26)), random.IntN(longest))
			for !r.Add(0, []byte(key), []byte(value)) {
				switch {
				case busy != nil:
					drain()
				case r.Used() == 0:
					t.Fatalf("seed %d: an empty ring of %d bytes refuses %d", seed, size, len(value))
				default:
					wraps += min(r.wrap, 1)
					busy = r.Cut()
				}
			}
			added = append(added, key+value)
		}
		if busy != nil {
			drain()
		}
		busy = r.Cut()
		if drain(); !slices.Equal(read, added) {
			t.Fatalf("seed %d: the records changed", seed)
		}
	}
	if wraps == 0 {
		t.Error("no batch wrapped around")
	}
}
