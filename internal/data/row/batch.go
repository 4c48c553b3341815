package row

import "slices"

// Batch holds consecutive rows of one file, with the values of the columns that the reader was asked for.
// It borrows from its reader, and is valid until the reader's next call.
type Batch struct {
	// Rows are the rows' own bytes, without their line endings.
	Rows [][]byte
	// Offsets are where the rows start in their file, once that is unpacked and decoded.
	Offsets []int64
	// Values holds Width values for each row, row after row.
	Values []Value
	Width  int
	// Vectors has an entry for each column of Parquet that was asked for. A column that is taken as a vector has only that,
	// and its Values are undefined.
	Vectors []Vector

	// unescaped holds the values that differ from their spelling in the row.
	unescaped []byte
}

func (b *Batch) Len() int { return len(b.Rows) }

// ValuesOf returns a row's values, in the order in which their columns were asked for.
func (b *Batch) ValuesOf(i int) []Value { return b.Values[i*b.Width : (i+1)*b.Width] }

// Reset empties the batch for rows of that many values, and keeps its memory.
func (b *Batch) Reset(width int) {
	*b = Batch{Rows: b.Rows[:0], Offsets: b.Offsets[:0], Values: b.Values[:0], Width: width, Vectors: b.Vectors[:0], unescaped: b.unescaped[:0]}
}

// Add appends a row, and returns its values, which the caller must all set.
func (b *Batch) Add(row []byte, offset int64) []Value {
	b.Rows, b.Offsets = append(b.Rows, row), append(b.Offsets, offset)
	start := len(b.Values)
	if start+b.Width <= cap(b.Values) {
		b.Values = b.Values[:start+b.Width]
	} else {
		b.Values = append(b.Values, make([]Value, b.Width)...)
	}
	return b.Values[start:]
}

// Extend appends n rows, and returns their places. The caller must set them and their values, or Truncate the batch.
func (b *Batch) Extend(n int) (rows [][]byte, offsets []int64) {
	had := b.Len()
	b.Rows, b.Offsets, b.Values = slices.Grow(b.Rows, n), slices.Grow(b.Offsets, n), slices.Grow(b.Values, n*b.Width)
	b.Truncate(had + n)
	return b.Rows[had:], b.Offsets[had:]
}

// Truncate keeps the first n rows.
func (b *Batch) Truncate(n int) {
	b.Rows, b.Offsets, b.Values = b.Rows[:n], b.Offsets[:n], b.Values[:n*b.Width]
}

// Drop removes a row.
func (b *Batch) Drop(i int) {
	b.Rows, b.Offsets, b.Values = slices.Delete(b.Rows, i, i+1), slices.Delete(b.Offsets, i, i+1), slices.Delete(b.Values, i*b.Width, (i+1)*b.Width)
}

// Unescape decodes raw with the given function, into the batch's own memory. The result is valid until Reset.
func (b *Batch) Unescape(raw []byte, unescape func(dst, raw []byte) []byte) []byte {
	start := len(b.unescaped)
	b.unescaped = unescape(b.unescaped, raw)
	return b.unescaped[start:len(b.unescaped):len(b.unescaped)]
}

// Bad describes bytes of a file that cannot be parsed as a row.
type Bad struct {
	// Length is the number of bytes to skip, line ending included, if the job tolerates the bad row.
	Length int
	Reason error
}
