// Package prefetch owns the loading of scattered memory into the processor's cache before it is needed. Sorting and hashing
// spend most of their time on cache misses, and prefetching lets many misses overlap. Read prefetch.go first. It is safe for
// concurrent use.
package prefetch

const cacheLine = 64

// At prefetches size bytes at one offset. A loop that has other work does better to call it in each round than to call [Each]
// now and then, since a processor can wait for only a few loads at a time.
func At(memory []byte, offset, size int) { Each(memory, []uint32{uint32(offset)}, size) }

// Touch loads the first and the last of size bytes at each offset, and waits for them. For memory that is used at once, that is faster
// than [Each], whose prefetches a processor may drop. Returning their sum keeps the compiler from dropping the loads.
//
//go:noinline
func Touch(memory []byte, offsets []uint32, size int) (sum byte) {
	for _, offset := range offsets {
		sum += memory[offset] + memory[min(int(offset)+size, len(memory))-1]
	}
	return sum
}

// load is the portable form of [Each]. It must wait for its loads, but they are independent, so they overlap. Returning
// their sum keeps the compiler from dropping them.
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
