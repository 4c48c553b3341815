// Package table folds the values of equal keys in a hash table, before they cost a place in the sort buffer.
//
// The table is open-addressed and probed linearly. Its cost is cache misses, so short keys lie in their slots, and
// records wait in batches: the slots of one are fetched while the next fills. A key's values are folded, and leave
// the table, in the order in which they came. A Table is not safe for concurrent use.
package table

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/shuffled/shuffled/shuffle/internal/offheap"
	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
)

const (
	batchSize = 64
	// maxItem is the longest key or value that the table holds.
	maxItem = 4 << 10
	// usualItem is how much of a long key or a value is fetched ahead.
	usualItem = 48
	// maxShort is the longest key that lies in its slot.
	maxShort = 15
	longKey  = 0xff << 56
)

// A slot is empty if high is 0. Otherwise it holds a key in one of two ways:
//
//	short  low: bytes 0-7     high: [length + 1: 8 bits] [bytes 8-14]
//	long   low: the hash      high: [0xff] [length: 24 bits] [offset in the heap: 32 bits]
//
// Its value is the number itself under FoldUint64, and a place under Fold.
type slot struct{ low, high, value uint64 }

// Options configure a Table. Exactly one fold is set.
type Options struct {
	Fold       func(dst, a, b []byte) ([]byte, error)
	FoldUint64 func(a, b uint64) uint64
	// Emit takes the records that leave the table.
	Emit func(key, value []byte) error
	// Seed must differ between a table and one that it feeds: keys in hash order would pile up in a growing table.
	Seed uint64
}

// A Table folds records.
type Table struct {
	options Options
	slots   []slot
	keys    int
	heap    []byte // long keys, and values under Fold

	open, due *batch // the one that fills, and the one before it
	offsets   [batchSize]uint32

	region []slot // see resize
	level  int
	seen   int // records since the last flush
	aside  int // records that are yet to pass the table by

	folded []byte
	short  [16]byte
	number [8]byte
}

// A batch is waiting records, as slots whose offsets point into staged.
type batch struct {
	size    int
	records [batchSize]slot
	homes   [batchSize]uint32
	staged  []byte
}

// AddUint64 takes a record under FoldUint64.
func (t *Table) AddUint64(key []byte, value uint64) error {
	if !loadable(key) || t.aside > 0 {
		return t.addUint64Slowly(key, value)
	}
	low, high := loadShort(key)
	b := t.open
	b.records[uint(b.size)%batchSize] = slot{low, high, value}
	if b.size++; b.size < batchSize {
		return nil
	}
	return t.drain()
}

func (t *Table) addUint64Slowly(key []byte, value uint64) error {
	if t.aside > 0 || len(key) > maxItem {
		t.aside = max(t.aside-1, 0)
		return t.options.Emit(key, binary.LittleEndian.AppendUint64(t.number[:0], value))
	}
	return t.enqueue(key, value)
}

// Add takes a record under Fold.
func (t *Table) Add(key, value []byte) error {
	switch {
	case t.aside > 0 || len(key) > maxItem:
		t.aside = max(t.aside-1, 0)
		return t.options.Emit(key, value)
	case len(value) > maxItem:
		return t.passLargeValue(key, value)
	}
	return t.enqueue(key, uint64(newPlace(t.open.stage(value), 0, len(value))))
}

// enqueue adds a record to the batch, and drains that unless any next record will fit.
func (t *Table) enqueue(key []byte, value uint64) error {
	b := t.open
	b.records[b.size] = b.pack(key, value)
	if b.size++; b.size < batchSize && cap(b.staged)-len(b.staged) >= 2*maxItem {
		return nil
	}
	return t.drain()
}

func (b *batch) pack(key []byte, value uint64) slot {
	if len(key) <= maxShort {
		low, high := packShort(key)
		return slot{low, high, value}
	}
	return slot{xxh3.Hash(key), longKey | uint64(len(key))<<32 | uint64(b.stage(key)), value}
}

func (b *batch) stage(item []byte) (offset int) {
	b.staged = append(b.staged, item...)
	return len(b.staged) - len(item)
}

// longKeyIn returns a long key from the memory that its offset points into.
func (s *slot) longKeyIn(memory []byte) []byte {
	return memory[uint32(s.high):][:s.high>>32&0xffffff]
}

// home is the slot, of n, at which the search for a key starts.
func (t *Table) home(key *slot, n int) uint32 {
	high := key.high
	if high >= longKey {
		high = 0
	}
	a, b := bits.Mul64(key.low^t.options.Seed^0xa0761d6478bd642f, high^0xe7037ed1a0b428db)
	return uint32(((a ^ b) * 0x9e3779b97f4a7c15 >> 32) * uint64(n) >> 32)
}

// drain moves the batches on, and makes room for the next.
func (t *Table) drain() error {
	if err := t.advance(); err != nil {
		return err
	}
	return t.makeRoom()
}

// settle folds all waiting records.
func (t *Table) settle() error {
	if err := t.advance(); err != nil {
		return err
	}
	return t.advance()
}

// advance folds the batch that is due, and makes the open one due.
func (t *Table) advance() (err error) {
	due := t.due
	t.fetchHeap(due)
	t.fetchSlots(t.open)
	if t.options.FoldUint64 != nil {
		t.foldNumbers(due)
	} else {
		err = t.foldBytes(due)
	}
	t.seen += due.size
	due.size, due.staged = 0, due.staged[:0]
	t.open, t.due = due, t.open
	return err
}

// fetchSlots finds a batch's homes, and starts to fetch each with its neighbour.
func (t *Table) fetchSlots(b *batch) {
	for i := range b.records[:b.size] {
		home := t.home(&b.records[i], len(t.slots))
		b.homes[i], t.offsets[i] = home, home*slotSize
	}
	prefetch.Each(offheap.Bytes(t.slots), t.offsets[:b.size], 2*slotSize)
}

// fetchHeap starts to fetch what a batch's homes point to.
func (t *Table) fetchHeap(b *batch) {
	if len(b.staged) > 0 {
		for i, home := range b.homes[:b.size] {
			t.offsets[i] = t.slots[home].keyOffset()
		}
		prefetch.Each(t.heap, t.offsets[:b.size], usualItem)
	}
	if t.options.Fold != nil {
		for i, home := range b.homes[:b.size] {
			t.offsets[i] = uint32(place(t.slots[home].value).offset())
		}
		prefetch.Each(t.heap, t.offsets[:b.size], usualItem)
	}
}

// keyOffset is the offset of a long key, or else 0.
func (s *slot) keyOffset() uint32 { return uint32(s.high) & -uint32((s.high>>56+1)>>8) }

func (t *Table) foldNumbers(b *batch) {
	for i := range b.records[:b.size] {
		record, home := &b.records[i], b.homes[i]
		s := &t.slots[home]
		if s.low != record.low || s.high != record.high || s.high >= longKey {
			if s = t.find(record, b.staged, home); s.high == 0 {
				t.occupy(s, record, b.staged)
				continue
			}
		}
		s.value = t.options.FoldUint64(s.value, record.value)
	}
}

// find returns the slot of a waiting record's key, or the empty one where it belongs. A key that is found changes
// places with the one in its home, so that frequent keys are found at once.
func (t *Table) find(record *slot, staged []byte, home uint32) *slot {
	slots := t.slots
	for i := int(home); ; i++ {
		if i == len(slots) {
			i = 0
		}
		switch s := &slots[i]; {
		case s.high == 0:
			return s
		case s.low != record.low:
		case record.high < longKey && s.high == record.high,
			record.high >= longKey && s.high >= longKey && bytes.Equal(s.longKeyIn(t.heap), record.longKeyIn(staged)):
			*s, slots[home] = slots[home], *s
			return &slots[home]
		}
	}
}

// occupy puts a waiting record in an empty slot.
func (t *Table) occupy(s, record *slot, staged []byte) {
	*s = *record
	t.keys++
	if s.high >= longKey {
		s.high = s.high>>32<<32 | uint64(len(t.heap))
		t.heap = append(t.heap, record.longKeyIn(staged)...)
	}
}

// key returns an occupied slot's key, valid until the next call.
func (t *Table) key(s *slot) []byte {
	if s.high >= longKey {
		return s.longKeyIn(t.heap)
	}
	binary.LittleEndian.PutUint64(t.short[:], s.low)
	binary.LittleEndian.PutUint64(t.short[8:], s.high)
	return t.short[:s.high>>56-1]
}
