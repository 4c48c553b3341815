package radix

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	// manyForPivots is the length from which a pass by digits pays for its counts even if it divides badly.
	minRadixPass = 512
	// fewForPivots is the longest stretch that insertion sorts faster than a pivot does.
	maxInsertionInQuicksort = 12
	// maxLevels is how many pivots an entry may meet before it is left to a sort that no input can make slow.
	maxPivots = 32
)

// byPivots sorts entries by prefix, stably. It serves where many entries share a few digits, as the keys of
// a text do: a pivot halves them whatever their bits are.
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

// divide moves the entries that are below a pivot to the front, and returns their number. Each entry is stored
// on both sides, which costs less than a branch.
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
