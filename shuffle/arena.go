package shuffle

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
)

// MinMemory is the size of the smallest arena.
const MinMemory = 4 << 20

// An Arena is a memory budget, mapped outside the Go heap. A page costs nothing until it is first used, and then
// stays, so keep one arena from task to task: only the first pays for the page faults.
type Arena struct {
	size   int64
	memory []byte
	inUse  atomic.Bool
}

// NewArena reserves size bytes. It leaves an eighth of them, and at most 4 MiB, to what the engine keeps on the
// Go heap: codecs, indexes and lists.
func NewArena(size int64) (*Arena, error) {
	if size < MinMemory {
		return nil, fmt.Errorf("the shuffle needs at least %d MiB of memory, and has %d bytes", MinMemory>>20, size)
	}
	memory, err := offheap.Map(mappedSize(size))
	if err != nil {
		return nil, fmt.Errorf("reserving %d MiB of memory: %w", size>>20, err)
	}
	return &Arena{size: size, memory: memory}, nil
}

func mappedSize(size int64) int { return int(size - min(size/8, 4<<20)) }

// Size is what NewArena was given.
func (a *Arena) Size() int64 { return a.size }

var errArenaInUse = errors.New("the arena is closed, or in use by another collector or reducer")

// Close returns the memory. It refuses while a Collector or a Reducer is open on it.
func (a *Arena) Close() error {
	if !a.inUse.CompareAndSwap(false, true) {
		return errArenaInUse
	}
	return offheap.Unmap(a.memory)
}

func (a *Arena) acquire() (budget, error) {
	if !a.inUse.CompareAndSwap(false, true) {
		return nil, errArenaInUse
	}
	return a.memory, nil
}

func (a *Arena) release() { a.inUse.Store(false) }

// A budget is the part of an arena that has not been handed out.
type budget []byte

// take returns size bytes, rounded up to a multiple of the cache line, or all that is left if that is less.
func (b *budget) take(size int) []byte {
	size = min((size+63)/64*64, len(*b))
	taken := (*b)[:size:size]
	*b = (*b)[size:]
	return taken
}

// arenaSizeFor estimates how large an arena must be to hold a sort buffer or a pool of size bytes, and the merges' buffers.
func arenaSizeFor(size float64) int64 { return int64(size+min(size/2, 32<<20)) + MinMemory }
