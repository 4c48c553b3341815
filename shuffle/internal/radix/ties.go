package radix

import (
	"bytes"
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/pair"
)

const (
	// Lookahead is how many records in advance a pass prefetches.
	Lookahead = 16
	// maxCachedEntries is the most entries whose records stay in the processor's cache after one pass over them.
	maxCachedEntries = 512
	// maxCommonPrefix is the longest common prefix that is skipped in one step. It bounds the cost of a wrong guess at that
	// prefix.
	maxCommonPrefix = 1024
)

// prefetchTied looks at a few entries from next on, and prefetches the keys of those whose prefix equals a neighbour's. It
// returns the index at which it stopped.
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
	key, value, _ := pair.Bounds(s.records, int(entry.Offset))
	return s.records[key+depth : value]
}

// insertionSortByKey sorts a few entries whose keys share their first depth bytes.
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

// skipCommonPrefix finds the depth at which the keys begin to differ, loads the entries' prefixes from there, and returns
// that depth. So a long common prefix, as in URLs or equal lines, costs one read of each record.
func (s *Sorter) skipCommonPrefix(entries []Entry, depth int) int {
	// Guess the common prefix from a few keys. loadPrefixes then checks the guess against all of them.
	common := s.key(entries[0], depth)
	common = common[:min(len(common), maxCommonPrefix)]
	for i := len(entries) - 1; i > 0 && len(common) > 0; i -= len(entries)/4 + 1 {
		common = common[:CommonPrefixLength(common, s.key(entries[i], depth))]
	}
	if agreed := s.loadPrefixes(entries, depth, common); agreed < len(common) {
		common = common[:agreed]
		s.loadPrefixes(entries, depth+agreed, nil)
	}
	return depth + len(common)
}

// loadPrefixes sets each entry's prefix to the bytes after common, which every key is expected to hold at depth. It returns
// how much of common all keys do hold. The prefixes are valid only if that is all of it.
func (s *Sorter) loadPrefixes(entries []Entry, depth int, common []byte) int {
	size := min(depth+len(common), 112) + 16
	for _, entry := range entries[:min(len(entries), Lookahead)] {
		prefetch.At(s.records, int(entry.Offset), size)
	}
	for i, entry := range entries {
		if i+Lookahead < len(entries) {
			prefetch.At(s.records, int(entries[i+Lookahead].Offset), size)
		}
		key := s.key(entry, depth)
		if len(common) > 0 && !bytes.HasPrefix(key, common) {
			common = common[:CommonPrefixLength(key, common)]
		}
		entries[i].Prefix = run.Prefix(key[len(common):])
	}
	return len(common)
}

// CommonPrefixLength returns the number of leading bytes that a and b share.
func CommonPrefixLength(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for n+8 <= limit && binary.LittleEndian.Uint64(a[n:]) == binary.LittleEndian.Uint64(b[n:]) {
		n += 8
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}
