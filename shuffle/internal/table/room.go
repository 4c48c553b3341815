package table

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
)

const (
	// MinMemory is the least that a table works in. Beyond MaxMemory, a larger table saves next to nothing.
	MinMemory = 96 << 10
	MaxMemory = 200 << 20

	stagedSize = 4 * maxItem
	slotSize   = 24
	// firstSlots is about the size at which a table starts, so that a few keys touch a few pages.
	firstSlots = 4096
	// restFactor is how many records pass by, for each that a table took in vain, before it tries again.
	restFactor = 16
)

// New returns a table that works in memory, which is aligned to 8 bytes.
func New(memory []byte, options Options) *Table {
	t := &Table{options: options, staged: memory[:0:stagedSize]}
	memory = memory[stagedSize:]
	split := len(memory) / 5 * 3 / slotSize * slotSize
	t.region, t.heap = offheap.Slice[slot](memory[:split]), memory[split:split:len(memory)]
	offheap.PreferHuge(memory[split:])
	for t.size(t.level) > firstSlots {
		t.level++
	}
	t.resize()
	return t
}

// size is the number of slots at a level. Level 0 is the largest, and each is four times the next.
func (t *Table) size(level int) int { return len(t.region) / 5 * 4 >> (2 * level) }

// resize moves the keys into the slots of t.level. Even levels lie at the region's start and odd ones in its last
// fifth, so a level and the one that it grows from never overlap.
func (t *Table) resize() {
	old := t.slots
	t.slots = t.region[t.level%2*t.size(0):][:t.size(t.level)]
	offheap.PreferHuge(offheap.Bytes(t.slots))
	clear(t.slots)
	for i := range old {
		if old[i].high == 0 {
			continue
		}
		at := int(t.home(&old[i], len(t.slots)))
		for t.slots[at].high != 0 {
			if at++; at == len(t.slots) {
				at = 0
			}
		}
		t.slots[at] = old[i]
	}
}

// makeRoom makes sure that another batch fits, by growing or else by flushing.
func (t *Table) makeRoom() error {
	limit := len(t.slots) / 10 * 7
	if len(t.slots) < 1<<17 && t.level > 0 {
		limit = len(t.slots) / 4 // while slots are cheap, collisions are the larger cost
	}
	crowded := t.keys+batchSize > limit
	switch {
	case t.heapRoom() < 0, crowded && t.level == 0:
		if repeats := t.seen - t.keys; repeats < t.seen/5 {
			t.aside = restFactor * t.seen
		}
		if err := t.empty(); err != nil {
			return err
		}
		clear(t.slots)
	case crowded:
		t.level--
		t.resize()
	}
	return nil
}

// heapRoom is what the heap has free beyond a batch's keys.
func (t *Table) heapRoom() int { return cap(t.heap) - len(t.heap) - stagedSize }

// Close emits all that the table holds. It must not be used afterwards.
func (t *Table) Close() error {
	if err := t.fold(); err != nil {
		return err
	}
	return t.empty()
}

// empty emits every slot, and leaves it to the caller to clear them.
func (t *Table) empty() error {
	for start := 0; start < len(t.slots) && t.keys > 0; start += batchSize {
		slots := t.slots[start:min(start+batchSize, len(t.slots))]
		for _, i := range t.occupied(slots) {
			if err := t.emit(&slots[i]); err != nil {
				return err
			}
		}
	}
	t.keys, t.seen, t.heap = 0, 0, t.heap[:0]
	return nil
}

// occupied lists which of a batch's worth of slots hold a key, and loads the long keys. Neither takes a branch
// that depends on a slot, which would be mispredicted half of the time.
func (t *Table) occupied(slots []slot) []uint32 {
	n, heap, touched := 0, t.heap[:cap(t.heap)], t.touched
	for i := range slots {
		high := slots[i].high
		t.homes[uint(n)%batchSize] = uint32(i)
		n += int((high | -high) >> 63)
		touched += uint64(heap[slots[i].keyOffset()])
	}
	t.touched = touched
	return t.homes[:n]
}

func (t *Table) emit(s *slot) error {
	if t.options.FoldUint64 != nil {
		return t.options.Emit(t.key(s), binary.LittleEndian.AppendUint64(t.number[:0], s.value))
	}
	if place(s.value) == vacant {
		return nil
	}
	return t.options.Emit(t.key(s), place(s.value).in(t.heap))
}
