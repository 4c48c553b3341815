package attempt

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"os"

	"github.com/shuffled/shuffled/shuffle"
)

// ranges partitions keys in order: a key's partition is the number of bounds that are less than or equal to it. The bounds
// are stored in a blob, as a JSON list.
type ranges struct {
	bounds [][]byte
	// prefixes are the bounds' first 8 bytes, which settle nearly every comparison.
	prefixes []uint64
	// below gives, for each value of a key's first two bytes, the number of bounds that begin with a lower value. That narrows
	// the search, often to no bound at all.
	below [1<<16 + 1]uint32
}

// boundsBytes limits the total size of the bounds. Truncating a bound moves it a little, but keeps the bounds in order.
const boundsBytes = 8 << 20

// cutRanges picks the bounds that divide a sorted sample of that many records most evenly. After a hot key, the remaining
// records are divided again among the remaining partitions, so that none of them is left empty.
func cutRanges(sample *shuffle.Stream, records int64, partitions int, group func([]byte) []byte) ([][]byte, error) {
	var bounds [][]byte
	seen, due := int64(0), max(1, records/int64(partitions))
	for len(bounds) < partitions-1 && sample.NextGroup() {
		if seen >= due {
			key := group(sample.Key())
			due = seen + max(1, (records-seen)/int64(partitions-1-len(bounds)))
			bounds = append(bounds, bytes.Clone(key[:min(len(key), boundsBytes/partitions)]))
		}
		for sample.NextValue() {
			seen++
		}
	}
	return bounds, sample.Err()
}

func readRanges(path string) (*ranges, error) {
	var bounds [][]byte
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &bounds)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the partitions' ranges: %w", err)
	}
	return newRanges(bounds), nil
}

func newRanges(bounds [][]byte) *ranges {
	r := &ranges{bounds: bounds}
	for _, bound := range bounds {
		prefix := prefixOf(bound)
		r.prefixes = append(r.prefixes, prefix)
		r.below[prefix>>48+1]++
	}
	for i := range len(r.below) - 1 {
		r.below[i+1] += r.below[i]
	}
	return r
}

func prefixOf(key []byte) uint64 {
	if cap(key) >= 8 { // nearly always true, since keys lie in buffers
		return binary.BigEndian.Uint64(key[:8]) &^ (math.MaxUint64 >> (8 * uint(len(key))))
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// partition is a binary search whose usual step has no branch to mispredict.
func (r *ranges) partition(key []byte) int {
	prefix := prefixOf(key)
	low, high := int(r.below[prefix>>48]), int(r.below[prefix>>48+1])
	for size := high - low + 1; size > 1; {
		half := size / 2
		bound := r.prefixes[low+half-1]
		// A mask is used because the compiler turns any condition that decides an address into a branch.
		_, above := bits.Sub64(prefix, bound, 0)
		if bound == prefix && bytes.Compare(r.bounds[low+half-1], key) > 0 {
			above = 1
		}
		low, size = low+half&int(above-1), size-half
	}
	return low
}
