package table

import (
	"math/bits"
	"unsafe"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
)

// A shortSlot holds both its key and its cell, so that a lookup usually costs one cache miss at most.
type shortSlot = record[ShortKey]

const shortSlotSize = uint32(unsafe.Sizeof(shortSlot{}))

type shortKeys struct {
	filling, prefetched *batch[ShortKey] // the batch that takes new records, and the one that is folded next
	slotArray[shortSlot]
	seed uint64
}

const highMask, golden = 0xe7037ed1a0b428db, 0x9e3779b97f4a7c15

// home returns a key's home slot among n slots, which is where probing for it starts.
func (k ShortKey) home(seed uint64, n int) uint32 { return homeOf(k.hash(seed), n) }

func (k ShortKey) hash(seed uint64) uint32 {
	a, b := bits.Mul64(k.low^seed, k.high^highMask)
	return uint32((a ^ b) * golden >> 32)
}

func (t *Table) addShort(key []byte, cell uint64) error {
	if t.short.filling.add(packShort(key), cell) {
		return nil
	}
	return t.drainShort()
}

func (t *Table) drainShort() error {
	if err := t.advanceShort(); err != nil {
		return err
	}
	return t.makeRoom()
}

// advanceShort folds the prefetched batch, prefetches the slots of the filling batch, and swaps the two.
func (t *Table) advanceShort() (err error) {
	s := &t.short
	prefetched := s.prefetched
	switch {
	case t.options.Adds:
		s.add(t.options.FoldUint64)
	case t.options.FoldUint64 != nil:
		s.prefetchSlots(s.filling)
		s.fold(prefetched, t.options.FoldUint64)
	default:
		s.prefetchSlots(s.filling)
		err = t.foldShortBytes(prefetched)
	}
	t.seen += prefetched.size
	prefetched.reset()
	s.filling, s.prefetched = prefetched, s.filling
	return err
}

// prefetchSlots computes a batch's home slots, and prefetches them.
func (s *shortKeys) prefetchSlots(b *batch[ShortKey]) {
	seed, n := s.seed, len(s.slots)
	records, homes := b.records[:b.size], b.homes[:b.size]
	for i := range records {
		homes[i] = records[i].key.home(seed, n) * shortSlotSize
	}
	prefetch.Each(offheap.Bytes(s.slots), homes, 2*int(shortSlotSize))
}

// add does the work of prefetchSlots and fold when the fold is addition. Order does not matter then, so it first adds all
// records whose keys are in their home slots, and probes for the others afterwards. A sum that overflows is left to fold.
func (s *shortKeys) add(fold func(a, b uint64) uint64) {
	for missed := s.addAtHome(); missed != 0; missed &= missed - 1 {
		i := bits.TrailingZeros64(missed) % batchSize
		r := &s.prefetched.records[i]
		if cell, _ := s.cell(r.key, s.prefetched.homes[i]); Overflows(*cell, r.cell) {
			*cell = fold(*cell, r.cell)
		} else {
			*cell += r.cell
		}
	}
}

// Overflows reports whether a + b overflows as an int64.
func Overflows(a, b uint64) bool { return int64((a^(a+b))&(b^(a+b))) < 0 }

// addAtHomePlain prefetches the filling batch's slots, and adds each record of the prefetched batch whose key is in its home
// slot. It returns a bit mask of the records that it did not add.
func (s *shortKeys) addAtHomePlain() (missed uint64) {
	s.prefetchSlots(s.filling)
	for i := range s.prefetched.records[:s.prefetched.size] {
		r, slot := &s.prefetched.records[i], &s.slots[s.prefetched.homes[i]/shortSlotSize]
		_, same := bits.Sub64(slot.key.low^r.key.low|(slot.key.high^r.key.high), 1, 0)
		if Overflows(slot.cell, r.cell&-same) {
			same = 0
		}
		slot.cell += r.cell & -same
		missed |= (1 - same) << (i % batchSize)
	}
	return missed
}

func (s *shortKeys) fold(b *batch[ShortKey], fold func(a, b uint64) uint64) {
	for i := range b.records[:b.size] {
		r := &b.records[i]
		if slot := &s.slots[b.homes[i]/shortSlotSize]; slot.key == r.key {
			slot.cell = fold(slot.cell, r.cell)
		} else if cell, found := s.cell(r.key, b.homes[i]); found {
			*cell = fold(*cell, r.cell)
		} else {
			*cell = r.cell
		}
	}
}

func (t *Table) foldShortBytes(b *batch[ShortKey]) error {
	var values [batchSize]uint32
	for i, home := range b.homes[:b.size] {
		at := int(home / shortSlotSize)
		for at < len(t.short.slots)-1 && t.short.slots[at].key != b.records[i].key && t.short.slots[at].key.high != 0 {
			at++
		}
		values[i] = uint32(location(t.short.slots[at].cell).offset())
	}
	prefetch.Each(t.heap.memory, values[:b.size], prefetchValueBytes)
	for i := range b.records[:b.size] {
		r := &b.records[i]
		cell, found := t.short.cell(r.key, b.homes[i])
		if err := t.foldBytes(r.key.unpack(&t.unpacked), cell, found, location(r.cell).in(b.staged)); err != nil {
			return err
		}
	}
	return nil
}

// cell returns a key's cell, which is 0 if the key is new. A key that is found is swapped into its home slot, so that
// frequent keys are found at the first probe.
func (s *shortKeys) cell(key ShortKey, homeOffset uint32) (cell *uint64, found bool) {
	slots, home := s.slots, int(homeOffset/shortSlotSize)
	for i := home; ; i++ {
		if i == len(slots) {
			i = 0
		}
		switch slot := &slots[i]; {
		case slot.key.high == 0:
			slot.key = key
			s.keys++
			return &slot.cell, false
		case slot.key == key:
			*slot, slots[home] = slots[home], *slot
			return &slots[home].cell, true
		}
	}
}

func (s *shortKeys) grow() {
	for old := range occupied(s.nextLevel()) {
		for i := range old {
			s.insert(old[i], old[i].key.home(s.seed, len(s.slots)))
		}
	}
}

func (t *Table) emitShort() error {
	var values []uint32
	for slots := range occupied(t.short.slots) {
		if values = values[:0]; t.options.FoldUint64 == nil {
			for i := range slots {
				values = append(values, uint32(location(slots[i].cell).offset()))
			}
			prefetch.Each(t.heap.memory, values, prefetchValueBytes)
		}
		for i := range slots {
			if err := t.emit(slots[i].key.unpack(&t.unpacked), slots[i].cell); err != nil {
				return err
			}
		}
	}
	return nil
}
