package shuffle

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/shuffled/shuffled/shuffle/internal/ring"
	"github.com/shuffled/shuffled/shuffle/internal/run"
	"github.com/shuffled/shuffled/shuffle/internal/table"
	"github.com/shuffled/shuffled/shuffle/pair"
)

const (
	defaultSortBuffer = ring.MaxSize
	minSortBuffer     = 1 << 10
)

var errFinished = errors.New("the collector has finished")

// A Collector is the first stage of a map's output. It partitions each record and copies it into the sort buffer, or into
// the hash table if the combiner is a fold. Collecting allocates nothing. After an error, every call returns that error.
type Collector struct {
	records, bytes int64
	// While records is below fastUntil, input has room and no record is due for sampling, so CollectUint64 skips those
	// checks.
	fastUntil int64
	input     table.InputBatch
	table     *table.Table // nil without a fold
	// uint64Table equals table if the fold is FoldUint64. It is nil otherwise, and after an error.
	uint64Table *table.Table
	states      *table.States // for CollectInPlace
	err         error

	attempt      *attempt
	sorter       *sorter
	partition    func(key []byte) int
	partitionKey func(key []byte) []byte
	sample       keySample
	// bufferPerByte is how many bytes of sort buffer it takes to hold one byte of records without a spill.
	bufferPerByte float64
	uint64Buffer  [8]byte
	closed        bool

	// The output of a stream combiner or an unsorted fold depends on the memory size. The map's digest must not, so with
	// those it is computed from the collected records instead.
	digestsInput bool
	digest       inputDigest
	finalDigest  atomic.Uint64
}

// NewCollector starts a map's output. The caller must Close it.
func NewCollector(ctx context.Context, options MapOptions) (*Collector, error) {
	if options.Partitions < 1 || options.Partitions > run.MaxPartitions {
		return nil, fmt.Errorf("a map has between 1 and %d partitions, not %d", run.MaxPartitions, options.Partitions)
	}
	if options.Combiner.InPlace && (options.Combiner.Fold == nil || options.Unsorted) {
		return nil, errors.New("a combiner that works in place needs a Fold, and sorted output")
	}
	if err := checkShares(options.SpillAt); err != nil {
		return nil, err
	}
	a, memory, err := newAttempt(ctx, options.Options)
	if err != nil {
		return nil, err
	}
	c := &Collector{attempt: a, partition: options.Partition, partitionKey: options.PlacedBy, sample: newKeySample(&memory)}
	sorting := sorterOptions{
		partitions: options.Partitions, fanIn: a.FanIn, unsorted: a.Unsorted,
		spillAt: cmp.Or(options.SpillAt, defaultSpillAt), minSpills: cmp.Or(options.CombineMinSpills, 3),
	}
	if a.Combiner.folds() || a.Combiner.Stream != nil {
		sorting.runner = newCombinerRunner(a, &memory)
		if c.digestsInput = a.Unsorted || a.Combiner.Stream != nil; c.digestsInput {
			sorting.digest, c.digest.uint64Values = c.finalDigest.Load, a.Combiner.FoldUint64 != nil
		}
	}
	fixed := sorterMemory(a.FanIn)
	size := int(min(max(cmp.Or(options.SortBuffer, defaultSortBuffer), minSortBuffer), int64(len(memory)-fixed)))
	buffer := budget(memory.take(fixed + size))
	if a.Combiner.InPlace {
		c.states = table.NewStates(buffer.take(tableSize(size)), c.addFromTable)
	} else if c.table = newTable(a, &buffer, size, mapSeed, c.addFromTable); a.Combiner.FoldUint64 != nil {
		c.uint64Table = c.table
	}
	c.bufferPerByte = float64(size) / float64(len(buffer)-fixed) / sorting.spillAt
	c.sorter = newSorter(a, buffer, sorting)
	return c, nil
}

// SpillSize is about how many bytes of records, by [RecordCost], a collector takes before its first spill, in an arena of that
// size, with no combiner and the default options.
func SpillSize(arena int64) int64 {
	memory := mappedSize(arena)
	return int64(defaultSpillAt * float64(min(memory-sorterMemory(fanIn(0, memory)), defaultSortBuffer)))
}

// RecordCost is the room that a record takes in the sort buffer.
func RecordCost(key, value []byte) int { return ring.Cost(key, value) }

// Collect adds a record.
func (c *Collector) Collect(key, value []byte) error {
	if c.uint64Table != nil && len(value) == 8 {
		return c.CollectUint64(key, binary.LittleEndian.Uint64(value))
	}
	if c.table != nil {
		if err := c.checkAndCount(unknownPartition, key, value); err != nil {
			return err
		}
		return c.setError(c.table.Add(key, value))
	}
	partition := c.partitionOf(key)
	if c.digestsInput && !c.attempt.Combiner.folds() { // a fold's partitions follow from its keys alone
		c.digest.addPartition(partition)
	}
	if uint(partition) >= uint(c.sorter.partitions) {
		return c.setError(c.badPartition(partition))
	}
	if err := c.checkAndCount(partition, key, value); err != nil {
		return err
	}
	return c.setError(c.sorter.add(partition, key, value))
}

// unknownPartition stands for a partition that has not been computed. The hash table defers that until a key leaves it.
const unknownPartition = -1

// checkAndCount refuses a record of the wrong size, and otherwise adds it to the digest and the counts.
func (c *Collector) checkAndCount(partition int, key, value []byte) error {
	switch {
	case c.err != nil:
		return c.err
	case len(key)+len(value) > MaxRecord:
		return c.setError(tooLarge(key, value))
	case len(value) != 8 && c.attempt.Combiner.FoldUint64 != nil:
		return c.setError(notUint64(value))
	case c.digestsInput:
		c.digest.add(key, value)
	}
	c.count(partition, key, value)
	return nil
}

func (c *Collector) count(partition int, key, value []byte) {
	if c.records == c.sample.next {
		c.addToSample(partition, key)
	}
	c.records++
	c.bytes += int64(pair.Size(key, value))
}

func (c *Collector) addToSample(partition int, key []byte) {
	if partition == unknownPartition {
		partition = c.partitionOf(key)
	}
	if c.partitionKey != nil {
		key = c.partitionKey(key)
	}
	c.sample.add(partition, key)
}

func (c *Collector) partitionOf(key []byte) int {
	switch {
	case c.partition != nil:
		return c.partition(key)
	case c.sorter.partitions == 1:
		return 0
	}
	return HashPartition(key, c.sorter.partitions)
}

func (c *Collector) badPartition(partition int) error {
	return fmt.Errorf("the partitioner chose partition %d, but there are only 0 to %d", partition, c.sorter.partitions-1)
}

// setError stores err if it is the first error, and returns the first error.
func (c *Collector) setError(err error) error {
	if err != nil && c.err == nil {
		c.err, c.uint64Table, c.fastUntil = err, nil, 0
	}
	return c.err
}

// Finish spills what is left and merges the spills. Dir then holds the output, and nothing else.
func (c *Collector) Finish() (Output, error) {
	if err := c.closeTable(); err != nil {
		return Output{}, err
	}
	c.finalDigest.Store(c.digest.sum())
	if err := c.setError(c.attempt.reportProgress()); err != nil {
		return Output{}, err
	}
	final, err := c.sorter.finish()
	if err == nil {
		err = scratchError(c.attempt.FS.Rename(final.path, outputPath(c.attempt.Dir)))
	}
	if c.setError(err) != nil {
		return Output{}, err
	}
	c.attempt.untrack(final.path)
	c.attempt.updateStats(func(s *Stats) { c.finishStats(s, final) })
	_ = c.setError(errFinished)
	return final.output, nil
}

func (c *Collector) finishStats(s *Stats, final spill) {
	sorter := c.sorter
	s.StoredBytes, s.SpilledRecords, s.HotKeys = final.stored, sorter.recordsWritten, c.sample.hotKeys(c.records)
	if c.records > 0 {
		s.Spills = sorter.spillCount
	}
	if sorter.folds() { // the hash table and the spill after it count as one pass of the combiner
		s.CombineInput += c.records
		s.CombineOutput += sorter.recordsFolded
	}
	if sorter.spillCount > 1 {
		s.MemoryWanted = arenaSizeFor(float64(sorter.bufferedBytes) * c.bufferPerByte)
	}
}

// Close stops all work, removes every file but a finished output, and frees the arena.
func (c *Collector) Close() {
	if c.closed {
		return
	}
	c.closed = true
	_ = c.setError(errClosed)
	c.attempt.fail(errClosed)
	c.sorter.close()
	c.attempt.cleanUp()
}

// Stats says what the collector did. It is complete after Finish.
func (c *Collector) Stats() Stats {
	stats := c.attempt.copyStats()
	stats.Records, stats.Bytes = c.records, c.bytes
	return stats
}

// Progress shows that spills and merges are moving. Any goroutine may call it.
func (c *Collector) Progress() Progress { return Progress{Activity: c.attempt.activity.Load()} }

// An inputDigest is a checksum of the records that a map collects, in order. Under FoldUint64, records with short keys have
// a separate checksum, so that a whole [table.InputBatch] can be added at once. The result is the same with or without a
// hash table.
type inputDigest struct {
	uint64Values  bool // the fold is FoldUint64
	short, others uint64
}

func (d *inputDigest) add(key, value []byte) {
	if !d.uint64Values || !table.MixShort(&d.short, key, binary.LittleEndian.Uint64(value)) {
		d.others = run.Mix(run.Mix(d.others, xxh3.Hash(key)), xxh3.Hash(value))
	}
}

func (d *inputDigest) addPartition(partition int) { d.others = run.Mix(d.others, uint64(partition)) }

func (d *inputDigest) sum() uint64 { return run.Mix(d.others, d.short) }
