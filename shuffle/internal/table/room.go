package table

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
)

const (
	// MinMemory is the least that a table works in. Beyond MaxMemory, a larger table saves next to nothing.
	MinMemory = 160 << 10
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
	t := &Table{options: options, open: &batch{staged: memory[:0:stagedSize]}, due: &batch{staged: memory[stagedSize:][:0:stagedSize]}}
	memory = memory[2*stagedSize:]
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

// makeRoom makes sure that two more batches fit, by growing or else by flushing. No record waits through either.
func (t *Table) makeRoom() error {
	limit := len(t.slots) / 10 * 7
	if len(t.slots) < 1<<17 && t.level > 0 {
		limit = len(t.slots) / 4 // while slots are cheap, collisions are the larger cost
	}
	if t.keys+2*batchSize <= limit && t.heapRoom() >= 2*stagedSize {
		return nil
	}
	if err := t.settle(); err != nil {
		return err
	}
	if t.level > 0 && t.heapRoom() >= 2*stagedSize {
		t.level--
		t.resize()
		return nil
	}
	if repeats := t.seen - t.keys; repeats < t.seen/5 {
		t.aside = restFactor * t.seen
	}
	err := t.empty()
	clear(t.slots)
	return err
}

func (t *Table) heapRoom() int { return cap(t.heap) - len(t.heap) }

// Close emits all that the table holds. It must not be used afterwards.
func (t *Table) Close() error {
	if err := t.settle(); err != nil {
		return err
	}
	return t.empty()
}

// empty emits every slot, and leaves it to the caller to clear them. The slots pass through the two batches,
// so that the long keys of one are fetched while the other is emitted.
func (t *Table) empty() error {
	for rest := t.slots; t.keys > 0; t.open, t.due = t.due, t.open {
		rest = t.gather(t.open, rest)
		for i := range t.due.records[:t.due.size] {
			if err := t.emit(&t.due.records[i]); err != nil {
				return err
			}
		}
		t.keys, t.due.size = t.keys-t.due.size, 0
	}
	t.seen, t.heap = 0, t.heap[:0]
	return nil
}

// gather fills a batch with the first occupied slots, and returns those after them. It takes no branch that
// depends on a slot, which would be mispredicted half of the time.
func (t *Table) gather(b *batch, slots []slot) []slot {
	n := 0
	for ; n < batchSize && len(slots) > 0; slots = slots[1:] {
		s := &slots[0]
		b.records[n], t.offsets[n] = *s, s.keyOffset()
		n += int((s.high | -s.high) >> 63)
	}
	b.size = n
	prefetch.Each(t.heap, t.offsets[:n], usualItem)
	return slots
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
