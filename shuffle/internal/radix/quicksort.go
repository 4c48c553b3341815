package radix

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	// minRadixPass is the number of entries from which a radix pass beats quicksort, even if its buckets are uneven.
	minRadixPass = 512
	// maxInsertionInQuicksort is the most entries for which insertion sort is faster than partitioning.
	maxInsertionInQuicksort = 12
	// maxPivots limits the depth of the quicksort. Beyond it, the standard library's stable sort bounds the worst case.
	maxPivots = 32
)

// quicksort sorts entries by prefix, stably. It is used where a radix pass would put most entries in a few buckets, as with
// the words of a text. A pivot splits them evenly whatever their bits are.
func quicksort(entries, spare []Entry, pivotsLeft int) {
	for ; len(entries) > maxInsertionInQuicksort; pivotsLeft-- {
		n := len(entries)
		if pivotsLeft == 0 {
			slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Prefix, b.Prefix) })
			return
		}
		a, b, c := entries[n/4].Prefix, entries[n/2].Prefix, entries[n-n/4].Prefix
		if a == b && b == c && differingBits(entries) == 0 {
			return
		}
		pivot := max(min(a, b), min(max(a, b), c))
		below := partition(entries, spare, pivot)
		if below == 0 {
			below = partition(entries, spare, pivot+1) // the pivot is the least prefix, so these are all equal
		} else {
			quicksort(entries[:below], spare, pivotsLeft-1)
		}
		entries = entries[below:]
	}
	insertionSort(entries, entries)
}

// partition moves the entries that are below the pivot to the front, and returns their number. It writes each entry to both
// sides and advances only one, which costs less than a branch.
func partition(entries, spare []Entry, pivot uint64) int {
	spare = spare[:len(entries)]
	var below, others uint64
	for _, entry := range entries {
		entries[below], spare[others] = entry, entry
		_, less := bits.Sub64(entry.Prefix, pivot, 0)
		below += less
		others += 1 - less
	}
	copy(entries[below:], spare[:others])
	return int(below)
}
