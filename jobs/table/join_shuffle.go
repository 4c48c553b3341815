package table

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// The last byte of a shuffled key says which side the row is from, so a key's right rows come before its left rows:
//
//	key | rightRecord  →  a pair of the tail and, if the join keeps right rows, the blank left row
//	key | leftRecord   →  the left row
//
// Rows with a null key match nothing. Their key ends in a checksum of the row, which spreads them over the reducers,
// and then in the side again, which keeps the two sides apart. The records of hot keys are in join_skew.go.
const witnessRecord, rightRecord, leftRecord = 0, 1, 2

// shuffleStep is the join in which both inputs are shuffled by their keys.
func (w *joining) shuffleStep() *task.Step {
	return &task.Step{
		Map:     w.mapSide,
		Reduce:  w.reduce,
		Group:   func(sided []byte) []byte { return sided[:len(sided)-1] },
		ShowKey: showKey(w.Left.Keys),
	}
}

func (w *joining) mapSide(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	side, mark := &w.Left, byte(leftRecord)
	if in.Input == With {
		side, mark = &w.Right, rightRecord
	}
	encoder, blank := side.Encoding.start(), w.Blank.start()
	var sided, record []byte
	hot := sharer{joining: w, out: out, mark: mark, shares: min(max(c.Reducers, 1), maxShares), seen: map[string]bool{}}
	hot.byOffset = !slices.ContainsFunc(c.Step.Inputs, func(input spec.Input) bool { return input.Name == in.Input && input.From != "" })
	return side.Scan.run(c, in, func(r *rows) (err error) {
		var null bool
		if sided, null, err = side.appendKey(sided[:0], r.values); err != nil {
			return err
		}
		if null {
			sided = append(binary.BigEndian.AppendUint32(sided, crc32.ChecksumIEEE(r.bytes)), mark)
		}
		var value []byte
		if mark == leftRecord {
			value, err = encoder.encode(r)
		} else {
			record, err = w.rightValue(record, r, encoder, blank)
			value = record
		}
		if err != nil {
			return err
		} else if hotMark, isHot := w.hotSide(sided); isHot {
			sided = slices.Grow(sided, 2)
			return hot.collect(sided, value, hotMark, r.offset)
		}
		sided = append(sided, mark)
		return out.Collect(sided, value)
	})
}

// rightValue returns the value that is shuffled for the current right row. It reuses the memory of record.
func (w *joining) rightValue(record []byte, r *rows, encoder, blank *encoder) ([]byte, error) {
	var blankRow []byte
	tail, err := w.tailOf(encoder, r)
	if err == nil && w.keepsRight() {
		if blankRow, err = blank.encode(r); err == nil && w.Blank.To.isJSON() {
			blankRow = appendAtPaths(blankRow[:0], blank.record, w.BlankPaths)
		}
	}
	size := pair.Size(tail, blankRow)
	record = slices.Grow(record[:0], size)[:size]
	pair.Put(record, tail, blankRow)
	return record, err
}

func (w *joining) reduce(c *task.Context, in *shuffle.Stream, out *task.Output) error {
	j, err := w.start(out)
	if err != nil {
		return err
	}
	defer j.report(c)
	rights := &rightRows{dir: c.Dir}
	defer rights.reset()
	for err == nil && in.NextGroup() {
		err = j.joinGroup(in, rights)
	}
	return err
}

// joinGroup joins the rows of one key.
func (j *joiner) joinGroup(in *shuffle.Stream, rights *rightRows) (err error) {
	rights.reset()
	key := in.GroupKey()
	hotMark, isHot := j.hotSide(key[:len(key)-2])
	decides, hasLeft := !isHot || key[len(key)-2] == 0, false
	if isHot && hotMark == rightRecord {
		return j.joinHotRight(in, rights, decides)
	}
	for err == nil && in.NextValue() {
		switch sided, value := in.Key(), in.Value(); {
		case sided[len(sided)-1] == witnessRecord:
			hasLeft = true
		case sided[len(sided)-1] == rightRecord:
			err = rights.add(value)
		case rights.count == 0 || j.filters():
			hasLeft, err = true, j.withoutTail(value, rights.count > 0)
		default:
			hasLeft, err = true, rights.each(func(tail, _ []byte) error { return j.pair(value, tail) })
		}
	}
	if hasLeft || !decides || err != nil {
		return err
	}
	if j.rightAlone += rights.count; j.keepsRight() {
		return rights.each(func(tail, blankRow []byte) error { return j.pair(blankRow, tail) })
	}
	return nil
}
