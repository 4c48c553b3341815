// Package prefetch brings scattered memory into the cache before it is needed. Sorting and hashing spend most of
// their time on cache misses, and misses that are known early can all be under way at once.
// It is safe for concurrent use.
package prefetch

const cacheLine = 64

// load is the plain form of [Each]. It has to wait for its loads, but none depends on another, so it waits once.
// The sum keeps the compiler from dropping them.
//
//go:noinline
func load(memory []byte, offsets []uint32, size int) (sum byte) {
	last := len(memory) - 1
	if last < 0 {
		return 0
	}
	for _, offset := range offsets {
		end := int(offset) + size - 1
		for at := int(offset); at < end; at += cacheLine {
			sum += memory[min(at, last)]
		}
		sum += memory[min(end, last)]
	}
	return sum
}
