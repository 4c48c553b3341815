package table

import (
	"encoding/binary"
	"fmt"

	"github.com/shuffled/shuffled/internal/data/format/pairs"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/jobs/table/internal/minhash"
	"github.com/shuffled/shuffled/shuffle"
)

// comparing is the first step of a round. A bucket's rows reach their reducer in the order of the input, and it writes
// what it finds as pairs of a row's position and a nearRow.
type comparing struct{ Near nearing }

// bucketRows is how many rows of each state in its bucket a row is compared with: the latest.
// A bucket that has more is caused by boilerplate, and the true copies in it share other buckets too.
const bucketRows = 128

func (w comparing) code(*task.Context) (*task.Step, error) { return w.step(), nil }

func (w comparing) step() *task.Step {
	return &task.Step{
		Map: func(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
			buckets := bucketer{rule: w.Near.Rule, out: out}
			return eachPair(in, func(_, record []byte) error {
				if nearRow(record).state() == removed {
					return nil
				}
				return buckets.collect(record)
			})
		},
		Reduce:  w.reduce,
		ShowKey: func(bucket []byte) string { return fmt.Sprintf("the bucket %x", bucket) },
	}
}

// bucketer collects a row under each of its bands.
type bucketer struct {
	rule minhash.Rule
	out  *shuffle.Collector
	key  [8]byte
}

func (b *bucketer) collect(r nearRow) (err error) {
	for band := 0; band < b.rule.Bands && err == nil; band++ {
		binary.BigEndian.PutUint64(b.key[:], b.rule.Bucket(r.sketch(), band))
		err = b.out.Collect(b.key[:], r)
	}
	return err
}

// latest holds the last rows that were added to it, up to bucketRows.
type latest struct {
	rows  [bucketRows][nearRowHead + minhash.Size]byte
	added int
}

func (l *latest) add(r nearRow) {
	copy(l.rows[l.added%bucketRows][:], r)
	l.added++
}

// all yields the rows, the earliest first.
func (l *latest) all(yield func(nearRow) bool) {
	for i := max(0, l.added-bucketRows); i < l.added && yield(l.rows[i%bucketRows][:]); i++ {
	}
}

// bucket is the one that a reducer is working on.
type bucket struct {
	rule minhash.Rule
	// The undecided rows that wait are held apart, so that many copies cannot push out the row that they wait for.
	kept, undecided, waiting latest
	findings                 pairOutput
	record                   []byte
}

func (w *comparing) reduce(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	b := &bucket{rule: w.Near.Rule, findings: newPairOutput(out)}
	for in.NextGroup() {
		for b.kept.added, b.undecided.added, b.waiting.added = 0, 0, 0; in.NextValue(); {
			b.add(in.Value())
		}
	}
	return b.findings.Close()
}

func (b *bucket) add(r nearRow) {
	if r.state() == kept {
		b.kept.add(r)
		return
	}
	for earlier := range b.kept.all {
		if matches := minhash.Matches(r.sketch(), earlier.sketch()); matches >= b.rule.Matches {
			b.record = earlier.appendRemoval(b.record[:0], matches)
			b.findings.write(r.position(), b.record)
			return
		}
	}
	waits := false
	for earlier := range b.undecided.all {
		// Once the row is known to wait, a comparison can only tell something new of a row that was not reported yet.
		if waits && earlier.state() == awaited || minhash.Matches(r.sketch(), earlier.sketch()) < b.rule.Matches {
			continue
		}
		if waits = true; earlier.state() == undecided {
			earlier[0] = awaited
			b.findings.write(earlier.position(), earlier)
		}
	}
	for earlier := range b.waiting.all {
		if waits = waits || minhash.Matches(r.sketch(), earlier.sketch()) >= b.rule.Matches; waits {
			break
		}
	}
	if !waits {
		b.undecided.add(r)
		return
	}
	b.record = append(append(b.record[:0], waiting), r[1:]...)
	b.waiting.add(b.record)
	b.findings.write(r.position(), b.record)
}

// pairOutput writes a part for a later step. An error sticks, and Close returns it.
type pairOutput struct {
	*pairs.Writer
	out *task.Output
}

func newPairOutput(out *task.Output) pairOutput { return pairOutput{pairs.NewWriter(out), out} }

func (p pairOutput) write(key, value []byte) {
	_ = p.Write(key, value)
	p.out.Count(1)
}

// eachPair reads what an earlier step has written.
func eachPair(in *task.Input, use func(key, value []byte) error) error {
	for block := range in.Blocks {
		for block.Next() {
			if err := use(block.Pair()); err != nil {
				return err
			}
		}
	}
	return in.Err()
}

func collectPairs(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
	return eachPair(in, out.Collect)
}
