package radix

import (
	"bytes"
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
	"github.com/shuffled/shuffled/shuffle/internal/run"
)

const (
	// Lookahead is how many records are worth fetching from memory at once.
	Lookahead = 16
	// cached is the most entries whose records are still in the cache after a visit.
	maxCachedEntries = 512
	// maxGuess is the longest common start that one visit checks, and so the most that a wrong guess wastes per key.
	maxCommonPrefix = 1024
)

// Prefetch starts to fetch the records, which lie all over their buffer, of the Lookahead entries after the
// Lookahead from next. Call it at every multiple of that; at 0, it fetches both.
func Prefetch(records []byte, entries []Entry, next, size int) {
	var offsets [2 * Lookahead]uint32
	entries = entries[:min(next+2*Lookahead, len(entries))]
	if next > 0 {
		entries = entries[min(next+Lookahead, len(entries)):]
	}
	for i := range entries {
		offsets[i] = entries[i].Offset
	}
	prefetch.Each(records, offsets[:len(entries)], size)
}

// fetchTied starts to fetch the keys of the next few entries from next on that have a neighbour's prefix.
// It returns where it stopped.
func (s *Sorter) prefetchTied(entries []Entry, next, depth int) int {
	var offsets [4 * Lookahead]uint32
	n, stop := 0, min(next+len(offsets), len(entries))
	for i := next; i < stop; i++ {
		prefix := entries[i].Prefix
		offsets[n] = entries[i].Offset
		if run.Partial(prefix) && (prefix == entries[max(i-1, 0)].Prefix || prefix == entries[min(i+1, len(entries)-1)].Prefix) {
			n++
		}
	}
	prefetch.Each(s.records, offsets[:n], min(depth, 96)+24)
	return stop
}

// key returns an entry's key from depth on.
func (s *Sorter) key(entry Entry, depth int) []byte {
	key, value, _ := run.Bounds(s.records, int(entry.Offset))
	return s.records[key+depth : value]
}

// insertByKey sorts a few entries whose keys agree in their first depth bytes.
func (s *Sorter) insertionSortByKey(entries []Entry, depth int) {
	for i := 1; i < len(entries); i++ {
		entry, j := entries[i], i
		for key := s.key(entry, depth); j > 0; j-- {
			order := bytes.Compare(s.key(entries[j-1], depth), key)
			if order <= 0 {
				s.repeats = s.repeats || order == 0
				break
			}
			entries[j] = entries[j-1]
		}
		entries[j] = entry
	}
}

// deepen gives entries whose keys agree in their first depth bytes the prefixes of where the keys begin to differ,
// and returns that depth. So a long common start, as URLs and equal lines have, costs one visit to each record.
func (s *Sorter) skipCommonPrefix(entries []Entry, depth int) int {
	// A few keys give a guess at what all have in common, which the visit then checks.
	common := s.key(entries[0], depth)
	common = common[:min(len(common), maxCommonPrefix)]
	for i := len(entries) - 1; i > 0 && len(common) > 0; i -= len(entries)/4 + 1 {
		common = common[:commonPrefixLength(common, s.key(entries[i], depth))]
	}
	if agreed := s.loadPrefixes(entries, depth, common); agreed < len(common) {
		common = common[:agreed]
		s.loadPrefixes(entries, depth+agreed, nil)
	}
	return depth + len(common)
}

// reload caches the bytes that follow common, which the keys should hold at depth.
// It returns how much of common they all do hold; the prefixes are only right if that is all of it.
func (s *Sorter) loadPrefixes(entries []Entry, depth int, common []byte) int {
	for i, entry := range entries {
		if i%Lookahead == 0 {
			Prefetch(s.records, entries, i, min(depth+len(common), 112)+16)
		}
		key := s.key(entry, depth)
		if len(common) > 0 && !bytes.HasPrefix(key, common) {
			common = common[:commonPrefixLength(key, common)]
		}
		entries[i].Prefix = run.Prefix(key[len(common):])
	}
	return len(common)
}

// agreeing returns how many bytes a and b start with in common.
func commonPrefixLength(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for n+8 <= limit && binary.LittleEndian.Uint64(a[n:]) == binary.LittleEndian.Uint64(b[n:]) {
		n += 8
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}
