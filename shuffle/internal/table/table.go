// Package table owns the hash table in which a fold combines the values of equal keys, before they take space in the sort
// buffer. Read table.go first, then short.go. states.go has a second table, for values that their caller folds in place.
//
// A hash table's main costs are cache misses and mispredicted branches. To hide the misses, records wait in batches: one
// batch's slots are prefetched while the next batch fills. To avoid the branches, short and long keys have separate batches
// and slots. A key's values are folded, and leave the table, in their order of arrival. A Table is not safe for concurrent
// use.
package table

import "encoding/binary"

const (
	batchSize = 64
	// maxItem is the longest key or value that the table holds.
	maxItem = 4 << 10
	// prefetchBytes is how much of a long key is prefetched, and prefetchValueBytes how much of a value.
	prefetchBytes, prefetchValueBytes = 64, 96
)

// Options configure a Table. Exactly one fold is set.
type Options struct {
	Fold       func(dst, a, b []byte) ([]byte, error)
	FoldUint64 func(a, b uint64) uint64
	// Adds says that FoldUint64 is addition.
	Adds bool
	// Emit takes the records that leave the table.
	Emit func(key, value []byte) error
	// Seed must differ between two tables if one's output is the other's input. Otherwise keys would arrive in hash order,
	// and cluster in the second table while it is still small.
	Seed uint64
}

// A Table folds records. Each key has a cell of 8 bytes. Under FoldUint64 the cell is the value itself, and under Fold it is
// the value's location in the heap.
type Table struct {
	short   shortKeys
	long    longKeys
	heap    heap
	options Options

	seen       int // records since the last flush
	bypassLeft int // how many more records bypass the table: see flush

	folded   []byte
	unpacked [16]byte // buffer for a short key that is being folded or emitted
	taken    [16]byte // buffer for a short key that is read from an InputBatch
	number   [8]byte
}

// A batch holds records that wait to be folded. Long keys, and values under Fold, are copied into staged.
type batch[Key any] struct {
	size    int
	records [batchSize]record[Key]
	homes   [batchSize]uint32 // each record's home slot, as a byte offset into the slots
	staged  []byte
}

type record[Key any] struct {
	key  Key
	cell uint64
}

// add appends a record, and reports whether the batch still has room for a record of any size.
func (b *batch[Key]) add(key Key, cell uint64) bool {
	b.records[b.size] = record[Key]{key, cell}
	b.size++
	return b.size < batchSize && cap(b.staged)-len(b.staged) >= 2*maxItem
}

func (b *batch[Key]) stage(item []byte) location {
	b.staged = append(b.staged, item...)
	return newLocation(len(b.staged)-len(item), 0, len(item))
}

func (b *batch[Key]) reset() { b.size, b.staged = 0, b.staged[:0] }

// AddUint64 takes a record under FoldUint64.
func (t *Table) AddUint64(key []byte, value uint64) error {
	switch {
	case t.bypasses(key):
		return t.emit(key, value)
	case len(key) > maxShort:
		return t.addLong(key, value)
	}
	return t.addShort(key, value)
}

// Add takes a record under Fold.
func (t *Table) Add(key, value []byte) error {
	switch {
	case t.bypasses(key):
		return t.options.Emit(key, value)
	case len(value) > maxItem:
		return t.bypassLargeValue(key, value)
	case len(key) > maxShort:
		return t.addLong(key, uint64(t.long.filling.stage(value)))
	}
	return t.addShort(key, uint64(t.short.filling.stage(value)))
}

// bypasses reports whether a record is to be emitted without entering the table, and counts it against bypassLeft.
func (t *Table) bypasses(key []byte) bool {
	if t.bypassLeft > 0 {
		t.bypassLeft--
		return true
	}
	return len(key) > maxItem
}

// foldPending folds the records of all batches.
func (t *Table) foldPending() error {
	for range 2 {
		if err := t.advanceShort(); err != nil {
			return err
		}
		if err := t.advanceLong(); err != nil {
			return err
		}
	}
	return nil
}

// Close emits all that the table holds. It must not be used afterwards.
func (t *Table) Close() error {
	if err := t.foldPending(); err != nil {
		return err
	}
	return t.emitAll()
}

func (t *Table) emitAll() error {
	if err := t.emitShort(); err != nil {
		return err
	}
	return t.emitLong()
}

func (t *Table) emit(key []byte, cell uint64) error {
	switch {
	case t.options.FoldUint64 != nil:
		return t.options.Emit(key, binary.LittleEndian.AppendUint64(t.number[:0], cell))
	case location(cell) == noValue:
		return nil
	}
	return t.options.Emit(key, location(cell).in(t.heap.memory))
}
