package table

import (
	"iter"
	"unsafe"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
)

// firstSlots is about the initial number of slots. It is small, so that a table with few keys touches few pages.
const firstSlots = 4096

// anySlot is a slot for a short or a long key. Both start with a word that is 0 only in an empty slot.
type anySlot interface{ shortSlot | longSlot }

func firstWord[Slot anySlot](slot *Slot) uint64 { return *(*uint64)(unsafe.Pointer(slot)) }

// A slotArray is a hash table's slots, with linear probing. It grows by doubling, within a fixed region of memory.
type slotArray[Slot anySlot] struct {
	slots  []Slot
	keys   int
	limit  int // the most keys that the current level may hold
	region []Slot
	level  int
}

// homeOf returns a hash's home slot among n slots, which is where probing starts. Home slots are in the order of their
// hashes, so growing the table reads and writes nearly sequentially.
func homeOf(hash uint32, n int) uint32 { return uint32(uint64(hash) * uint64(n) >> 32) }

func (l *slotArray[Slot]) start(memory []byte) {
	l.region = offheap.Slice[Slot](memory)
	for l.size(l.level) > firstSlots {
		l.level++
	}
	l.level++
	l.nextLevel()
}

// size is the number of slots at a level. Level 0 is the largest, and each is twice the next.
func (l *slotArray[Slot]) size(level int) int { return len(l.region) / 3 * 2 >> level }

// nextLevel switches to twice as many empty slots, and returns the old ones. Even levels lie at the region's start and odd
// ones in its last third, so the old and the new slots never overlap.
func (l *slotArray[Slot]) nextLevel() (old []Slot) {
	l.level--
	old, l.slots = l.slots, l.region[l.level%2*l.size(0):][:l.size(l.level)]
	offheap.PreferHuge(offheap.Bytes(l.slots))
	clear(l.slots)
	switch n := len(l.slots); {
	case l.level == 0:
		l.limit = n / 10 * 7
	case n < 1<<17:
		l.limit = n / 4 // a small table is kept sparse, since collisions cost more than its memory
	default:
		l.limit = n / 2
	}
	return old
}

// nearlyFull reports whether two more batches of new keys would exceed the limit.
func (l *slotArray[Slot]) nearlyFull() bool { return l.keys+2*batchSize > l.limit }

func (l *slotArray[Slot]) insert(slot Slot, home uint32) {
	at := int(home)
	for firstWord(&l.slots[at]) != 0 {
		if at++; at == len(l.slots) {
			at = 0
		}
	}
	l.slots[at] = slot
}

func (l *slotArray[Slot]) reset() {
	clear(l.slots)
	l.keys = 0
}

// occupied yields copies of the slots that are not empty, some at a time. It takes no branch that depends on
// a slot, which would be mispredicted half of the time.
func occupied[Slot anySlot](slots []Slot) iter.Seq[[]Slot] {
	return func(yield func([]Slot) bool) {
		var some [256]Slot
		for len(slots) > 0 {
			n, next := uint64(0), min(len(some), len(slots))
			for i := range slots[:next] {
				some[uint8(n)] = slots[i]
				word := firstWord(&slots[i])
				n += (word | -word) >> 63
			}
			if slots = slots[next:]; !yield(some[:n]) {
				return
			}
		}
	}
}
