package format

import (
	"github.com/shuffled/shuffled/internal/data/format/block"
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
		if !lines.HasNext() {
			fresh, err := r.source.Next()
			if err != nil {
				return nil, err
			}
			*lines = *fresh
		}
		for end := lines.Consumed() + batchSize; lines.Consumed() < end && lines.Next(); {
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
	return r.blockOf(&r.batch, block.OwnRows), nil
}

func (r *Reader) blockOf(batch *row.Batch, shape block.Shape) *Block {
	r.run = r.source.OfRows(batch, shape)
	return &r.run
}
