package shuffle

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/table"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// Maps and unsorted reducers seed their hash tables differently: see [table.Options].
const mapSeed, reduceSeed = 0x243f6a8885a308d3, 0x13198a2e03707344

// tableSize is a hash table's share of a sort buffer of size bytes. It leaves three fifths of the buffer, which is about what
// the records of a full table need.
func tableSize(size int) int { return min(size/5*2, table.MaxMemory) }

// newTable takes a fold's hash table from a sort buffer of size bytes. It returns nil if there is no fold, or too little
// memory.
func newTable(a *attempt, memory *budget, size int, seed uint64, emit emitFunc) *table.Table {
	size = tableSize(size)
	if !a.Combiner.folds() || size < table.MinMemory {
		return nil
	}
	c := a.Combiner
	return table.New(memory.take(size), table.Options{Fold: c.Fold, FoldUint64: c.FoldUint64, Adds: c.Adds, Emit: emit, Seed: seed})
}

// SumOverflows reports whether a + b overflows as an int64. See [Combiner.Adds].
func SumOverflows(a, b uint64) bool { return table.Overflows(a, b) }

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

// MaxInPlace is the most keys that one call of [Collector.CollectInPlace] takes.
const MaxInPlace = table.MaxUpdate

// CollectInPlace adds a record for each key, without building the records' values. Instead it calls fold with a value of
// size bytes for each key, into which fold must fold that record. The value holds some of the key's earlier records, or is
// all zeros. Equal keys may share one. The size must be the same in every call, and fold may call Collect.
func (c *Collector) CollectInPlace(keys [][]byte, size int, fold func(values [][]byte)) error {
	if c.err != nil {
		return c.err
	}
	if c.states == nil { // without Combiner.InPlace, every record has a value of its own
		c.states = table.NewStates(nil, c.Collect)
	}
	if c.attempt.Combiner.InPlace {
		for _, key := range keys {
			if c.records == c.sample.next {
				c.addToSample(unknownPartition, key)
			}
			c.records++
			c.bytes += int64(pair.SizeOf(len(key), size))
		}
	}
	return c.setError(c.states.Update(keys, size, fold))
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
	if c.attempt.Combiner.InPlace && c.err == nil {
		return c.setError(c.states.Close())
	}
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
