package format

import (
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
)

func (r *Reader) openJSONL(piece Piece) (nextFunc, error) { return r.nextObjects, r.source.open(piece) }

// nextObjects returns the next rows of JSON Lines.
func (r *Reader) nextObjects() (*Block, error) {
	if r.scanner == nil {
		r.scanner = jsonl.NewScanner(r.selection.Members)
		r.scanner.Trusts = r.selection.Checked
	}
	lines := &r.unfiltered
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
