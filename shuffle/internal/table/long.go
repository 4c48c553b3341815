package table

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
)

// A longSlot points to a key in the heap: [hash: 32 bits] [offset: 32 bits, never 0].
type longSlot uint64

const longSlotSize = 8

func (s longSlot) hash() uint32   { return uint32(s >> 32) }
func (s longSlot) offset() uint32 { return uint32(s) }

// A stagedKey is a long key in a batch.
type stagedKey struct {
	hash uint32
	location
}

type longKeys struct {
	filling, prefetched *batch[stagedKey]
	slotArray[longSlot]
}

func (t *Table) hash(key []byte) uint32 {
	return uint32((xxh3.Hash(key) ^ t.options.Seed) * golden >> 32)
}

func (t *Table) addLong(key []byte, cell uint64) error {
	if b := t.long.filling; b.add(stagedKey{t.hash(key), b.stage(key)}, cell) {
		return nil
	}
	if err := t.advanceLong(); err != nil {
		return err
	}
	return t.makeRoom()
}

// advanceLong folds the prefetched batch, prefetches the slots of the filling batch, and swaps the two.
func (t *Table) advanceLong() error {
	l := &t.long
	prefetched := l.prefetched
	l.prefetchKeys(prefetched, t.heap.memory)
	l.prefetchSlots(l.filling)
	err := t.foldLong(prefetched)
	t.seen += prefetched.size
	prefetched.reset()
	l.filling, l.prefetched = prefetched, l.filling
	return err
}

func (l *longKeys) prefetchSlots(b *batch[stagedKey]) {
	for i := range b.records[:b.size] {
		b.homes[i] = homeOf(b.records[i].key.hash, len(l.slots)) * longSlotSize
	}
	prefetch.Each(offheap.Bytes(l.slots), b.homes[:b.size], 4*longSlotSize)
}

// prefetchKeys prefetches, for each record, the first stored key that has the same hash.
func (l *longKeys) prefetchKeys(b *batch[stagedKey], heap []byte) {
	var offsets [batchSize]uint32
	n := 0
	for i, home := range b.homes[:b.size] {
		offset := offsetOf(l.slots, home, b.records[i].key.hash)
		offsets[n%batchSize] = offset - cellSize
		n += int(min(offset, 1))
	}
	prefetch.Each(heap, offsets[:n], prefetchBytes)
}

// offsetOf probes from a home slot, given as a byte offset, and returns the offset in the first slot with that hash. It
// returns 0 if there is none. It is only a hint, since it does not wrap around the end of the slots.
func offsetOf(slots []longSlot, home, hash uint32) uint32 {
	at := int(home / longSlotSize)
	for at < len(slots)-1 && slots[at].hash() != hash && slots[at] != 0 {
		at++
	}
	return slots[at].offset()
}

func (t *Table) foldLong(b *batch[stagedKey]) error {
	for i := range b.records[:b.size] {
		r := &b.records[i]
		key := r.key.in(b.staged)
		switch cell, found := t.longCell(key, r.key.hash); {
		case t.options.FoldUint64 == nil:
			if err := t.foldBytes(key, cell, found, location(r.cell).in(b.staged)); err != nil {
				return err
			}
		case found:
			*cell = t.options.FoldUint64(*cell, r.cell)
		default:
			*cell = r.cell
		}
	}
	return nil
}

// longCell returns a key's cell. If the key is new, the cell's content is undefined.
func (t *Table) longCell(key []byte, hash uint32) (cell *uint64, found bool) {
	slots := t.long.slots
	for i := int(homeOf(hash, len(slots))); ; i++ {
		if i == len(slots) {
			i = 0
		}
		switch slot := slots[i]; {
		case slot == 0:
			offset := t.heap.addKey(key)
			slots[i] = longSlot(hash)<<32 | longSlot(offset)
			t.long.keys++
			return t.heap.cell(offset), false
		case slot.hash() == hash && bytes.Equal(t.heap.key(slot.offset()), key):
			return t.heap.cell(slot.offset()), true
		}
	}
}

func growLong(l *slotArray[longSlot]) {
	for old := range occupied(l.nextLevel()) {
		for _, slot := range old {
			l.insert(slot, homeOf(slot.hash(), len(l.slots)))
		}
	}
}

// emitLong emits the long keys in their order of arrival. That reads the heap sequentially. It also helps the sort, because
// keys with a common prefix tend to arrive together.
func (t *Table) emitLong() error {
	for offset := uint32(cellSize); int(offset) < t.heap.keysEnd; {
		key := t.heap.key(offset)
		if err := t.emit(key, *t.heap.cell(offset)); err != nil {
			return err
		}
		offset += uint32(keyCost(len(key)))
	}
	return nil
}
