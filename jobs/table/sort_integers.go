package table

import (
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/data/sortkey"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
)

// Parquet stores most numbers, dates and times as integers in the order of their values. A sort or a group makes its keys of
// those integers, which saves printing and parsing them, and gives shorter keys.

// nullInteger is the key of null, which sorts after that of any integer.
const nullInteger = 0xFF

// orderByIntegers settles which of the keys are made of integers.
func (w *sorting) orderByIntegers(s *scanner) {
	var slots []int
	needText := slices.Clone(w.Result.Picks)
	for i, f := range w.Keys {
		// The end of a group's key is found by key.Prefix, which knows only the keys of values.
		if c := s.source(f.Slot); c != nil && i >= w.Per && (f.As == key.Own || f.As == key.Number && c.Kind() == row.Number) {
			slots = append(slots, f.Slot)
		} else {
			needText = append(needText, f.Slot)
		}
	}
	s.takeAsVectors(slots, needText)
	for i, f := range w.Keys {
		if s.isVector(f.Slot) {
			w.Keys[i].Integers = s.source(f.Slot)
		}
	}
}

// appendKey appends the key of some fields of the current row.
func (r *rows) appendKey(dst []byte, fields []field) (_ []byte, err error) {
	if r.Vectors == nil {
		return appendKey(dst, fields, r.values)
	}
	for i := 0; i < len(fields) && err == nil; i++ {
		f := &fields[i]
		if f.Integers == nil {
			dst, err = appendKey(dst, fields[i:i+1], r.values)
		} else if n, isNull := r.integer(f.Slot); isNull {
			dst = append(dst, nullInteger)
		} else {
			dst = sortkey.AppendInteger(dst, f.inOrder(n))
		}
	}
	return dst, err
}

// inOrder turns an integer into one that sorts in the field's direction, or back.
func (f *field) inOrder(n int64) int64 {
	if f.Descending {
		return ^n
	}
	return n
}

// cutIntegerKey returns the value at the start of a key, and what follows it. The value's bytes are appended to dst.
func (f *field) cutIntegerKey(dst, encoded []byte) (row.Value, []byte) {
	if encoded[0] == nullInteger {
		return row.Value{Bytes: dst}, encoded[1:]
	}
	n, rest := sortkey.CutInteger(encoded)
	return row.Value{Kind: f.Integers.Kind(), Bytes: f.Integers.AppendInteger(dst, f.inOrder(n))}, rest
}
