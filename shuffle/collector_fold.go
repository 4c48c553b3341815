package shuffle

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/table"
)

// Maps and unsorted reducers seed their hash tables differently: see [table.Options].
const mapSeed, reduceSeed = 0x243f6a8885a308d3, 0x13198a2e03707344

// newTable takes a fold's hash table from a sort buffer of size bytes. It leaves three fifths of the buffer, which is about
// what the records of a full table need. It returns nil if there is no fold, or too little memory.
func newTable(a *attempt, memory *budget, size int, seed uint64, emit emitFunc) *table.Table {
	size = min(size/5*2, table.MaxMemory)
	if !a.Combiner.folds() || size < table.MinMemory {
		return nil
	}
	c := a.Combiner
	return table.New(memory.take(size), table.Options{Fold: c.Fold, FoldUint64: c.FoldUint64, Adds: c.Adds, Emit: emit, Seed: seed})
}

// CollectUint64 is Collect with a value of 8 bytes, little-endian. It is faster if the combiner is a FoldUint64.
func (c *Collector) CollectUint64(key []byte, value uint64) error {
	if c.records >= c.fastUntil || !table.Loadable(key) {
		return c.collectUint64Slow(key, value)
	}
	c.records++
	c.bytes += int64(2 + len(key) + 8)
	c.input.Put(table.Load(key), value)
	return nil
}

func (c *Collector) collectUint64Slow(key []byte, value uint64) (err error) {
	encoded := binary.LittleEndian.AppendUint64(c.uint64Buffer[:0], value)
	switch {
	case c.uint64Table == nil:
		return c.Collect(key, encoded)
	case len(key)+len(encoded) > MaxRecord:
		return c.setError(tooLarge(key, encoded))
	case c.input.Room() == 0:
		if err := c.flushInput(); err != nil {
			return err
		}
	}
	c.count(unknownPartition, key, encoded)
	if !c.input.PutIfShort(key, value) {
		if c.digestsInput {
			c.digest.add(key, encoded)
		}
		err = c.uint64Table.AddUint64(key, value)
	}
	c.fastUntil = min(c.sample.next, c.records+int64(c.input.Room()))
	return c.setError(err)
}

func (c *Collector) flushInput() error {
	if c.digestsInput {
		c.digest.short = c.input.Digest(c.digest.short)
	}
	return c.setError(c.table.AddBatch(&c.input))
}

// addFromTable partitions a record that leaves the hash table, and adds it to the sort buffer.
func (c *Collector) addFromTable(key, value []byte) error {
	partition := c.partitionOf(key)
	if uint(partition) >= uint(c.sorter.partitions) {
		return c.badPartition(partition)
	}
	if err := checkRecord(key, value); err != nil {
		return err
	}
	return c.sorter.add(partition, key, value)
}

func (c *Collector) closeTable() error {
	if c.table == nil || c.err != nil {
		return c.err
	}
	if err := c.flushInput(); err != nil {
		return err
	}
	closing := c.table
	c.table, c.uint64Table, c.fastUntil = nil, nil, 0
	return c.setError(closing.Close())
}
