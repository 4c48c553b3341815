// Package table folds the values of equal keys in a hash table, before they cost a place in the sort buffer.
//
// The table's costs are cache misses and mispredicted branches. So records wait in batches, and the slots of one are
// fetched while the next fills; and short and long keys each have their own batches and slots, so that only
// a record's arrival branches on its length. A key's values are folded, and leave the table, in the order in which
// they came. A Table is not safe for concurrent use.
package table

import "encoding/binary"

const (
	batchSize = 64
	// maxItem is the longest key or value that the table holds.
	maxItem = 4 << 10
	// usualItem is how much of a long key or a value is fetched ahead.
	prefetchBytes = 64
)

// Options configure a Table. Exactly one fold is set.
type Options struct {
	Fold       func(dst, a, b []byte) ([]byte, error)
	FoldUint64 func(a, b uint64) uint64
	// Adds says that FoldUint64 is addition.
	Adds bool
	// Emit takes the records that leave the table.
	Emit func(key, value []byte) error
	// Seed must differ between a table and one that it feeds: keys in hash order would pile up in a growing table.
	Seed uint64
}

// A Table folds records. Each key has a cell, which holds the number itself under FoldUint64, and a place under Fold.
type Table struct {
	short   shortKeys
	long    longKeys
	heap    heap
	options Options

	seen       int // records since the last flush
	bypassLeft int // records that are yet to pass the table by

	folded   []byte
	unpacked [16]byte // a short key on its way out
	taken    [16]byte // one on its way in
	number   [8]byte
}

// A batch is waiting records. Their long keys, and their values under Fold, lie in staged.
type batch[Key any] struct {
	size    int
	records [batchSize]record[Key]
	homes   [batchSize]uint32 // as offsets in bytes among the slots
	staged  []byte
}

type record[Key any] struct {
	key  Key
	cell uint64
}

// add appends a record, and says whether any next one will fit.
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

// passes says whether a record is to pass the table by, and counts it if so.
func (t *Table) bypasses(key []byte) bool {
	if t.bypassLeft > 0 {
		t.bypassLeft--
		return true
	}
	return len(key) > maxItem
}

// settle folds all waiting records.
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
