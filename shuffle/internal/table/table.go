// Package table folds the values of equal keys in a hash table, before they cost a place in the sort buffer.
//
// The table is open-addressed and probed linearly. Its cost is cache misses, so records wait in a batch whose slots
// are all loaded at once, and short keys lie in their slots. A key's values are folded, and leave the table, in the
// order in which they came. A Table is not safe for concurrent use.
package table

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

const (
	batchSize = 64
	// maxItem is the longest key or value that the table holds.
	maxItem = 4 << 10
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

	// The waiting records are slots whose offsets point into staged.
	waiting int
	batch   [batchSize]slot
	homes   [batchSize]uint32
	staged  []byte
	touched uint64 // keeps the compiler from dropping the loads that warm the cache

	region []slot // see resize
	level  int
	seen   int // records since the last flush
	aside  int // records that are yet to pass the table by

	folded []byte
	short  [16]byte
	number [8]byte
}

// AddUint64 takes a record under FoldUint64.
func (t *Table) AddUint64(key []byte, value uint64) error {
	if !loadable(key) || t.aside > 0 {
		return t.addUint64Slowly(key, value)
	}
	low, high := loadShort(key)
	t.batch[uint(t.waiting)%batchSize] = slot{low, high, value}
	if t.waiting++; t.waiting < batchSize {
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
	return t.enqueue(key, uint64(newPlace(t.stage(value), 0, len(value))))
}

// enqueue adds a record to the batch, and drains that unless any next record will fit.
func (t *Table) enqueue(key []byte, value uint64) error {
	t.batch[t.waiting] = t.pack(key, value)
	if t.waiting++; t.waiting < batchSize && cap(t.staged)-len(t.staged) >= 2*maxItem {
		return nil
	}
	return t.drain()
}

func (t *Table) pack(key []byte, value uint64) slot {
	if len(key) <= maxShort {
		low, high := packShort(key)
		return slot{low, high, value}
	}
	return slot{xxh3.Hash(key), longKey | uint64(len(key))<<32 | uint64(t.stage(key)), value}
}

func (t *Table) stage(item []byte) (offset int) {
	t.staged = append(t.staged, item...)
	return len(t.staged) - len(item)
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

// drain folds the batch into the table, and makes room for the next.
func (t *Table) drain() error {
	if err := t.fold(); err != nil {
		return err
	}
	return t.makeRoom()
}

func (t *Table) fold() error {
	batch, slots := t.batch[:t.waiting], t.slots
	t.seen += t.waiting
	for i := range batch {
		t.homes[i] = t.home(&batch[i], len(slots))
	}
	t.touch(t.homes[:len(batch)])

	var err error
	if t.options.FoldUint64 != nil {
		t.foldNumbers(batch)
	} else {
		err = t.foldBytes(batch)
	}
	t.waiting, t.staged = 0, t.staged[:0]
	return err
}

// touch loads slots, and then what they point to. Each loop is nothing but loads, with no branch that depends on
// them, so the processor has all of its misses under way together.
func (t *Table) touch(homes []uint32) {
	slots, heap, touched := t.slots, t.heap[:cap(t.heap)], t.touched
	for _, home := range homes {
		touched += slots[home].low + slots[home].value
	}
	if len(t.staged) > 0 {
		for _, home := range homes {
			touched += uint64(heap[slots[home].keyOffset()])
		}
	}
	if t.options.Fold != nil {
		for _, home := range homes {
			touched += uint64(heap[place(slots[home].value).offset()])
		}
	}
	t.touched = touched
}

// keyOffset is the offset of a long key, or else 0.
func (s *slot) keyOffset() uint32 { return uint32(s.high) & -uint32((s.high>>56+1)>>8) }

func (t *Table) foldNumbers(batch []slot) {
	fold, slots := t.options.FoldUint64, t.slots
	for i := range batch {
		record, home := &batch[i], t.homes[uint(i)%batchSize]
		s := &slots[home]
		if s.low != record.low || s.high != record.high || s.high >= longKey {
			if s = t.find(record, home); s.high == 0 {
				t.occupy(s, record)
				continue
			}
		}
		s.value = fold(s.value, record.value)
	}
}

// find returns the slot of a waiting record's key, or the empty one where it belongs.
func (t *Table) find(record *slot, home uint32) *slot {
	for i := int(home); ; i++ {
		if i == len(t.slots) {
			i = 0
		}
		s := &t.slots[i]
		switch {
		case s.high == 0:
			return s
		case s.low != record.low:
		case record.high < longKey:
			if s.high == record.high {
				return s
			}
		case s.high >= longKey && bytes.Equal(s.longKeyIn(t.heap), record.longKeyIn(t.staged)):
			return s
		}
	}
}

// occupy puts a waiting record in an empty slot.
func (t *Table) occupy(s, record *slot) {
	*s = *record
	t.keys++
	if s.high >= longKey {
		s.high = s.high>>32<<32 | uint64(len(t.heap))
		t.heap = append(t.heap, record.longKeyIn(t.staged)...)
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
