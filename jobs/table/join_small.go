package table

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// smallStep is the join in which each map reads the whole right input into memory, and looks its own rows up there.
// The result has the order of the left input.
func (w *joining) smallStep() *task.Step {
	return &task.Step{
		Divide: func(c *task.Context, store format.Store, files []format.File) ([]format.File, []format.Split, error) {
			isRight := func(file format.File) bool { return file.Input == With }
			rightFiles := slices.DeleteFunc(slices.Clone(files), func(file format.File) bool { return !isRight(file) })
			whole, err := format.Cut(c, store, rightFiles, math.MaxInt64)
			return slices.DeleteFunc(slices.Clone(files), isRight), whole.Splits, err
		},
		MapOnly: w.lookUp,
	}
}

func (w *joining) lookUp(c *task.Context, in *task.Input, out *task.Output) error {
	table, err := w.loadRight(c)
	if err != nil {
		return err
	}
	j, err := w.start(out)
	if err != nil {
		return err
	}
	defer j.report(c)
	encoder := w.Left.Encoding.start()
	var rowKey []byte
	return w.Left.Scan.run(c, in, func(r *rows) (err error) {
		if rowKey, _, err = w.Left.appendKey(rowKey[:0], r.values); err != nil {
			return err
		}
		leftRow, err := encoder.encode(r)
		if err != nil {
			return err
		}
		first := table.find(rowKey)
		if first == 0 || w.filters() {
			return j.withoutTail(leftRow, first != 0)
		}
		return table.each(first, rowKey, func(tail []byte) error { return j.pair(leftRow, tail) })
	})
}

func (w *joining) loadRight(c *task.Context) (*tailTable, error) {
	table, encoder := &tailTable{records: []byte{0}, seed: maphash.MakeSeed()}, w.Right.Encoding.start()
	var rowKey []byte
	// Every map reads the same rows, so only the first counts them.
	err := c.ReadSide(0, math.MaxInt, c.IsFirst(), func(in *task.Input) error {
		return w.Right.Scan.run(c, in, func(r *rows) (err error) {
			var null bool
			if rowKey, null, err = w.Right.appendKey(rowKey[:0], r.values); err != nil {
				return err
			}
			tail, err := w.tailOf(encoder, r)
			if err != nil || null {
				return err
			}
			return table.add(rowKey, tail)
		})
	})
	table.index()
	return table, err
}

// tailTable is a hash table from keys to tails, in two allocations. A record is named by its offset, which is never 0:
//
//	next record in its bucket (4) | length of the key (4) | length of the tail (4) | key | tail
type tailTable struct {
	records []byte
	count   int
	buckets []uint32
	seed    maphash.Seed
}

const tailRecordHead = 12

func (t *tailTable) add(rowKey, tail []byte) error {
	if len(t.records) > math.MaxInt32 {
		return spec.Failf(spec.CauseRequest, "the right input does not fit in a map's memory: lower the setting join.small")
	}
	t.records = binary.LittleEndian.AppendUint32(t.records, 0)
	t.records = binary.LittleEndian.AppendUint32(t.records, uint32(len(rowKey)))
	t.records = binary.LittleEndian.AppendUint32(t.records, uint32(len(tail)))
	t.records = append(append(t.records, rowKey...), tail...)
	t.count++
	return nil
}

// index links the records of each bucket, in the order in which they were added.
func (t *tailTable) index() {
	t.buckets = make([]uint32, t.count+1)
	lasts := make([]uint32, len(t.buckets))
	for at := uint32(1); int(at) < len(t.records); {
		_, rowKey, tail := t.record(at)
		if bucket := t.bucket(rowKey); lasts[bucket] == 0 {
			t.buckets[bucket], lasts[bucket] = at, at
		} else {
			binary.LittleEndian.PutUint32(t.records[lasts[bucket]:], at)
			lasts[bucket] = at
		}
		at += uint32(tailRecordHead + len(rowKey) + len(tail))
	}
}

func (t *tailTable) bucket(rowKey []byte) uint64 {
	return maphash.Bytes(t.seed, rowKey) >> 32 * uint64(len(t.buckets)) >> 32
}

func (t *tailTable) record(at uint32) (next uint32, rowKey, tail []byte) {
	head := t.records[at:]
	keyEnd := tailRecordHead + binary.LittleEndian.Uint32(head[4:])
	return binary.LittleEndian.Uint32(head), head[tailRecordHead:keyEnd], head[keyEnd : keyEnd+binary.LittleEndian.Uint32(head[8:])]
}

// find returns the first record of a key, or 0.
func (t *tailTable) find(rowKey []byte) uint32 {
	at := t.buckets[t.bucket(rowKey)]
	for at != 0 {
		next, other, _ := t.record(at)
		if bytes.Equal(other, rowKey) {
			break
		}
		at = next
	}
	return at
}

// each calls use with the tails of a key, from one of its records on.
func (t *tailTable) each(at uint32, rowKey []byte, use func(tail []byte) error) (err error) {
	for at != 0 && err == nil {
		var other, tail []byte
		if at, other, tail = t.record(at); bytes.Equal(other, rowKey) {
			err = use(tail)
		}
	}
	return err
}
