// Package radix owns the stable sort of a spill. It does not move records: it sorts small entries that cache a prefix of
// each key. Read radix.go first. A Sorter is not safe for concurrent use.
package radix

import (
	"math/bits"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// An Entry points to a record, and caches the start of its key.
type Entry struct {
	Prefix uint64 // run.Prefix of the key; the sort overwrites it with that of later bytes
	Offset uint32 // of the record in its buffer
	Size   uint32
}

const (
	// maxDigit is the most bits that one radix pass sorts by. The counts, and one cache line per bucket, then fit a core's
	// cache.
	maxDigit = 11
	// Up to these numbers of entries, insertion sort is faster than a radix pass: by prefixes, and by whole keys.
	maxInsertionByPrefix = 32
	maxInsertionByKey    = 6
)

// A Sorter holds the state of a sort. It reuses its memory from one sort to the next.
type Sorter struct {
	records []byte
	counts  []uint32 // a stack, with a frame per pass in progress
	repeats bool
}

// Sort orders entries by their records' keys, stably, and reports whether any key repeats. Spare is scratch space of the
// same length as entries. All keys share their first depth bytes, and the entries' prefixes hold the bytes that follow.
func (s *Sorter) Sort(records []byte, entries, spare []Entry, depth int) (repeats bool) {
	s.records, s.repeats = records, false
	if len(entries) > 1 {
		s.sort(entries, spare, depth)
	}
	return s.repeats
}

// sort orders entries whose keys share their first depth bytes, and whose prefixes hold the bytes that follow. It sorts by
// prefix, and then sorts each group of equal prefixes by the keys' later bytes.
func (s *Sorter) sort(entries, spare []Entry, depth int) {
	if depth > 0 && len(entries) < minRadixPass {
		quicksort(entries, spare, maxPivots)
	} else {
		s.radixSort(entries, spare, false, true)
	}
	fetched := 0
	for end := 1; end < len(entries); end++ {
		prefix, start := entries[end].Prefix, end-1
		if prefix != entries[start].Prefix {
			continue
		}
		if len(entries) > maxCachedEntries && fetched < end+Lookahead {
			fetched = s.prefetchTied(entries, max(fetched, start), depth)
		}
		for end < len(entries) && entries[end].Prefix == prefix {
			end++
		}
		switch tied := entries[start:end]; {
		case !run.Partial(prefix):
			s.repeats = true
		case len(tied) <= maxInsertionByKey:
			s.insertionSortByKey(tied, depth+run.PrefixBytes)
		default:
			s.sort(tied, spare[start:end], s.skipCommonPrefix(tied, depth+run.PrefixBytes))
		}
	}
}

// radixSort sorts the entries of from by prefix, most significant digit first. The result is in other if moved is set, and
// otherwise in from. Each pass moves the entries from one slice to the other, so nothing is copied back between passes.
func (s *Sorter) radixSort(from, other []Entry, moved, first bool) {
	diff := differingBits(from)
	if len(from) <= maxInsertionByPrefix || diff == 0 {
		if moved {
			insertionSort(other, from)
		} else {
			insertionSort(from, from)
		}
		return
	}
	// The digit starts at the highest bit that differs, and has about as many values as there are entries.
	width := min(maxDigit, bits.Len(uint(len(from)))+1)
	shift := max(bits.Len64(diff)-width, 0)
	frame := len(s.counts)
	s.counts = append(s.counts, make([]uint32, 1<<width)...)
	ends := s.counts[frame:]
	scatter(other, from, ends, uint(shift))

	home, spare := other, from
	if !moved {
		home, spare = from, other
	}
	// Neighbouring small buckets are finished by one insertion sort, in which no entry leaves its bucket.
	var small, start uint32
	for _, end := range ends {
		if end-start > maxInsertionByPrefix {
			insertionSort(home[small:start], other[small:start])
			if first || end-start >= 2*minRadixPass {
				s.radixSort(other[start:end], from[start:end], !moved, false)
			} else { // still large after two passes, so the keys are not random and quicksort does better
				copy(home[start:end], other[start:end])
				quicksort(home[start:end], spare[start:end], maxPivots)
			}
			small = end
		}
		start = end
	}
	insertionSort(home[small:], other[small:])
	s.counts = s.counts[:frame]
}

// scatter moves entries to the buckets of their digits. Counts must be all zeros, and receives the buckets' end offsets.
func scatter(to, from []Entry, counts []uint32, shift uint) {
	mask := uint64(len(counts) - 1)
	for i := range from {
		counts[from[i].Prefix>>(shift&63)&mask]++
	}
	var start uint32
	for digit, count := range counts {
		counts[digit], start = start, start+count
	}
	for _, entry := range from {
		next := &counts[entry.Prefix>>(shift&63)&mask]
		to[*next] = entry
		*next++
	}
}

// insertionSort sorts from by prefix into to, which may be the same slice.
func insertionSort(to, from []Entry) {
	for i, entry := range from {
		for ; i > 0 && to[i-1].Prefix > entry.Prefix; i-- {
			to[i] = to[i-1]
		}
		to[i] = entry
	}
}

// differingBits returns the bits in which the entries' prefixes are not all the same.
func differingBits(entries []Entry) (diff uint64) {
	for i := range entries {
		diff |= entries[i].Prefix ^ entries[0].Prefix
	}
	return diff
}
