package shuffle

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/internal/table"
)

// The seeds of the hash tables in maps and in unsorted reducers.
const mapSeed, reduceSeed = 0x243f6a8885a308d3, 0x13198a2e03707344

// newTable gives a fold its hash table out of a sort buffer of size bytes, or returns nil. The rest of the buffer
// holds about what a full table emits.
func newTable(a *attempt, memory *budget, size int, seed uint64, emit emitter) *table.Table {
	size = min(size/5*2, table.MaxMemory)
	if !a.Combiner.folds() || size < table.MinMemory {
		return nil
	}
	c := a.Combiner
	return table.New(memory.take(size), table.Options{Fold: c.Fold, FoldUint64: c.FoldUint64, Adds: c.Adds, Emit: emit, Seed: seed})
}

// CollectUint64 is Collect with a value of 8 bytes, little-endian. It is the fast way into Combiner.FoldUint64.
func (c *Collector) CollectUint64(key []byte, value uint64) error {
	if c.records >= c.quick || !table.Loadable(key) {
		return c.collectUint64Slowly(key, value)
	}
	c.records++
	c.bytes += int64(2 + len(key) + 8)
	c.inbox.Put(table.Load(key), value)
	return nil
}

func (c *Collector) collectUint64Slowly(key []byte, value uint64) (err error) {
	encoded := binary.LittleEndian.AppendUint64(c.number[:0], value)
	switch {
	case c.numbers == nil:
		return c.Collect(key, encoded)
	case len(key)+len(encoded) > MaxRecord:
		return c.keep(tooLarge(key, encoded))
	case c.inbox.Room() == 0:
		if err := c.emptyInbox(); err != nil {
			return err
		}
	}
	c.count(unplaced, key, encoded)
	if !c.inbox.Offer(key, value) {
		if c.digestsInput {
			c.digest.add(key, encoded)
		}
		err = c.numbers.AddUint64(key, value)
	}
	c.quick = min(c.sample.next, c.records+int64(c.inbox.Room()))
	return c.keep(err)
}

func (c *Collector) emptyInbox() error {
	if c.digestsInput {
		c.digest.short = c.inbox.Digest(c.digest.short)
	}
	return c.keep(c.table.Take(&c.inbox))
}

// place takes a record from the hash table.
func (c *Collector) place(key, value []byte) error {
	partition := c.partitionOf(key)
	if uint(partition) >= uint(c.sorter.partitions) {
		return c.noPartition(partition)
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
	if err := c.emptyInbox(); err != nil {
		return err
	}
	closing := c.table
	c.table, c.numbers, c.quick = nil, nil, 0
	return c.keep(closing.Close())
}
