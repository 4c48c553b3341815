package shuffle

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// An emitFunc receives a record. It must copy any bytes that it keeps.
type emitFunc = func(key, value []byte) error

func (c Combiner) folds() bool { return c.Fold != nil || c.FoldUint64 != nil }

func checkRecord(key, value []byte) error {
	if len(key)+len(value) > MaxRecord {
		return tooLarge(key, value)
	}
	return nil
}

func tooLarge(key, value []byte) error {
	return fmt.Errorf("%w: its key has %d bytes and its value %d", ErrRecordTooLarge, len(key), len(value))
}

func notUint64(value []byte) error {
	return fmt.Errorf("a value of %d bytes was given to a fold of 8-byte values", len(value))
}

// fold calls Fold or FoldUint64, whichever is set.
func (c *Combiner) fold(dst, a, b []byte) ([]byte, error) {
	switch {
	case c.Fold != nil:
		return c.Fold(dst, a, b)
	case len(a) != 8:
		return nil, notUint64(a)
	case len(b) != 8:
		return nil, notUint64(b)
	}
	return binary.LittleEndian.AppendUint64(dst, c.FoldUint64(binary.LittleEndian.Uint64(a), binary.LittleEndian.Uint64(b))), nil
}

// copyRecords emits a merge's records as they are.
func copyRecords(in *run.Merge, emit emitFunc) error {
	for in.Next() {
		if err := emit(in.Key(), in.Value()); err != nil {
			return err
		}
	}
	return in.Err()
}

// A foldCombiner applies a fold to sorted records. It reuses its buffers from one merge to the next.
type foldCombiner struct {
	key, sum, spare []byte
	in, out         int64 // records so far
}

// fold emits one record per key of a merge.
func (f *foldCombiner) fold(combiner *Combiner, in *run.Merge, emit emitFunc) error {
	for more := in.Next(); more; f.out++ {
		f.key, f.sum = append(f.key[:0], in.Key()...), append(f.sum[:0], in.Value()...)
		for f.in++; ; f.in++ {
			if more = in.Next(); !more || !bytes.Equal(in.Key(), f.key) {
				break
			}
			sum, err := combiner.fold(f.spare[:0], f.sum, in.Value())
			if err = cmp.Or(err, checkRecord(f.key, sum)); err != nil {
				return err
			}
			f.sum, f.spare = sum, f.sum
		}
		if err := emit(f.key, f.sum); err != nil {
			return err
		}
	}
	return in.Err()
}

// A combinerRunner runs the attempt's combiner, of either kind, on sorted records. It belongs to one goroutine.
type combinerRunner struct {
	*attempt
	foldCombiner foldCombiner
	// sortMemory is the memory in which the output of Combiner.Stream is sorted.
	sortMemory []byte
}

func newCombinerRunner(a *attempt, memory *budget) *combinerRunner {
	c := &combinerRunner{attempt: a}
	if a.Combiner.Stream != nil {
		c.sortMemory = memory.take(run.WriterMemory + run.MergeMemory(combinerSortFanIn) + min(len(*memory)/16, 16<<20))
	}
	return c
}

const combinerSortFanIn = 4

// combine runs the combiner on one partition's records, and emits the result in key order.
func (c *combinerRunner) combine(partition int, in *run.Merge, emit emitFunc) error {
	if c.Combiner.Stream != nil {
		return c.combineStream(partition, in, emit)
	}
	c.foldCombiner.in, c.foldCombiner.out = 0, 0
	err := c.foldCombiner.fold(&c.Combiner, in, emit)
	c.countCombined(c.foldCombiner.in, c.foldCombiner.out)
	return err
}

// combineStream keeps long records from the combiner, which would hold several more copies of each. It runs the combiner on each
// stretch of records between them, which keeps a key's values in order. It sorts the output again, because a command such as awk
// prints its sums in any order.
func (c *combinerRunner) combineStream(partition int, in *run.Merge, emit emitFunc) error {
	output := newSorter(c.attempt, c.sortMemory, sorterOptions{partitions: 1, fanIn: combinerSortFanIn, spillAt: defaultSpillAt})
	defer output.close()

	for more := in.Next(); more; more = more && in.Next() {
		var err error
		if !isLong(in) {
			more, err = c.combineStretch(partition, in, output)
		}
		if more && err == nil {
			err = output.add(0, in.Key(), in.Value())
		}
		if err != nil {
			return err
		}
	}
	if err := in.Err(); err != nil {
		return err
	}
	sorted, err := output.sortedRecords()
	if err != nil {
		return err
	}
	return copyRecords(sorted, emit)
}

// combineStretch runs the combiner from the merge's current record on. It reports whether it stopped at a long record.
func (c *combinerRunner) combineStretch(partition int, in *run.Merge, output *sorter) (atLong bool, _ error) {
	var emitted int64
	var emitErr error
	stream := &Stream{merge: in, onProgress: c.reportProgress, stopsAtLong: true, started: true}
	err := c.Combiner.Stream(c.ctx, partition, stream, func(key, value []byte) error {
		if emitErr == nil {
			emitErr = checkRecord(key, value)
		}
		if emitErr == nil {
			emitted++
			emitErr = output.add(0, key, value)
		}
		return emitErr
	})
	// The engine's own errors come first: the combiner may have failed because of them, or not have noticed them.
	if err = cmp.Or(stream.Err(), emitErr, err); err != nil {
		return false, err
	}
	c.countCombined(stream.records, emitted)
	for stream.Next() { // The combiner may have stopped early.
	}
	return stream.atLong, stream.Err()
}

func (a *attempt) countCombined(in, out int64) {
	a.updateStats(func(s *Stats) { s.CombineInput, s.CombineOutput = s.CombineInput+in, s.CombineOutput+out })
}
