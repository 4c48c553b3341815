package format

import (
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

// Selection says which values a reader takes from each row. Without one, it takes every field of CSV and TSV, in the
// order of the input's first file, and no member of JSON Lines.
type Selection struct {
	// Members are those of JSON Lines.
	Members []jsonl.Member
	// Like is a header whose dialect and order of columns the rows of every CSV and TSV file are given.
	// Positions are then those of the columns in use, and a negative one is null.
	Like      *csv.Header
	Positions []int
	// Find, if set, takes their place: it gives the positions in each file's own header, and rows stay as they are.
	Find func(path string, names []string) ([]int, error)
}

// Select sets the values to take. It must be called before the first block is read.
func (r *Reader) Select(selection Selection) { r.selection = selection }

// nextObjects returns the next rows of JSON Lines.
func (r *Reader) nextObjects() (*Block, error) {
	if r.scanner == nil {
		r.scanner = jsonl.NewScanner(r.selection.Members)
	}
	lines := &r.unsifted
	for r.batch.Reset(len(r.selection.Members)); r.batch.Len() == 0; {
		if lines.next >= len(lines.data) {
			fresh, err := r.source.Next()
			if err != nil {
				return nil, err
			}
			*lines = *fresh
		}
		for end := min(len(lines.data), lines.next+batchSize); lines.next < end && lines.Next(); {
			if err := r.scanner.Add(&r.batch, lines.Bytes(), lines.Offset()); err != nil {
				if err := r.Reject(lines.Offset(), err); err != nil {
					return nil, err
				}
			}
		}
		if err := r.dropUndecoded(&r.batch); err != nil {
			return nil, err
		}
	}
	return r.blockOf(&r.batch, ownRows), nil
}

func (r *Reader) blockOf(batch *row.Batch, shape shape) *Block {
	r.run = Block{Batch: batch, framing: framing{shape: shape}, offset: batch.Offsets[0], scratch: &r.source.scratch}
	return &r.run
}

// appendRow appends a row of the block as one line, with no ending.
func (b *Block) appendRow(line []byte, i int) []byte {
	if b.shape == ownRows {
		return append(line, b.Batch.Rows[i]...)
	}
	for column, value := range b.Batch.ValuesOf(i) {
		if column > 0 {
			line = append(line, '\t')
		}
		line = AppendEscaped(line, value.Bytes)
	}
	return line
}

// AppendEscaped appends a field of a line of text, with tab, LF, CR and backslash written as \t, \n, \r and \\.
func AppendEscaped(line, field []byte) []byte {
	plain := 0
	for i, c := range field {
		if letter := escapeLetters[c]; letter != 0 {
			line, plain = append(append(line, field[plain:i]...), '\\', letter), i+1
		}
	}
	return append(line, field[plain:]...)
}

var escapeLetters = [256]byte{'\t': 't', '\n': 'n', '\r': 'r', '\\': '\\'}
