package csv

import (
	"bytes"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
)

// A Remover takes some columns out of rows. The other fields keep their bytes.
type Remover struct {
	parser *Parser
	// positions are those of the columns to remove, in ascending order.
	positions []int
	fields    []row.Field
	scratch   row.Batch
}

// NewRemover returns a remover of the columns at those positions, from rows that have width fields. One must remain.
func NewRemover(d Dialect, width int, positions []int) *Remover {
	return &Remover{parser: NewParser(d, width, nil), positions: slices.Sorted(slices.Values(positions))}
}

// Append appends a row without the columns.
func (r *Remover) Append(dst, data []byte) ([]byte, error) {
	if cut, ok := r.appendPlain(dst, data); ok {
		return cut, nil
	}
	r.scratch.Reset(0)
	r.fields = r.parser.Fields(r.fields[:0], data, &r.scratch)
	for _, at := range slices.Backward(r.positions) {
		r.fields = slices.Delete(r.fields, at, at+1)
	}
	return r.parser.dialect.AppendRow(dst, r.fields)
}

// appendPlain looks only for separators, up to the last column to remove. It reports false if that is not enough: if
// there is a quote on the way, or if what remains might be read as a blank row.
func (r *Remover) appendPlain(dst, data []byte) ([]byte, bool) {
	d, start := &r.parser.dialect, len(dst)
	if len(d.Separator) > 1 || d.Escape != 0 || d.Spaced {
		return nil, false
	}
	separator, at, position := d.Separator[0], 0, 0
	for _, removed := range r.positions {
		kept := at
		for ; position < removed && at < len(data); at++ {
			if data[at] == separator {
				position++
			}
		}
		dst = append(dst, data[kept:at]...)
		if length := bytes.IndexByte(data[at:], separator); length >= 0 {
			at, position = at+length+1, position+1
		} else if at = len(data); len(dst) > start {
			dst = dst[:len(dst)-1] // The last column goes with the separator before it.
		}
	}
	dst = append(dst, data[at:]...)
	return dst, bytes.IndexByte(data[:at], d.Quote) < 0 && len(dst) > start && dst[start] > ' ' && dst[start] != separator
}
