package format

import (
	"bytes"
	"fmt"
)

func (r *Reader) openLines(piece Piece) (nextFunc, error) { return r.nextRecords, r.source.open(piece) }

// nextRecords returns the source's next block, without the lines that are too long or could not be decoded.
func (r *Reader) nextRecords() (*Block, error) {
	if r.split.Format.MaxLineLength > 0 || r.source.marksBadBytes {
		return r.nextFiltered()
	}
	return r.source.Next()
}

// nextFiltered returns the next consecutive records that keeps accepts.
func (r *Reader) nextFiltered() (*Block, error) {
	for {
		b := &r.unfiltered
		if !b.HasNext() {
			fresh, err := r.source.Next()
			if err != nil {
				return nil, err
			}
			*b = *fresh
		}
		from, to := b.Consumed(), b.Consumed()
		for b.HasNext() && b.Next() {
			keep, err := r.keeps(b, to)
			if err != nil {
				return nil, err
			}
			if !keep {
				break
			}
			to = b.Consumed()
		}
		if to > from {
			r.run = b.Slice(from, to)
			return &r.run, nil
		}
	}
}

func (r *Reader) keeps(b *Block, start int) (bool, error) {
	if most := r.split.Format.MaxLineLength; most > 0 && b.Consumed()-start >= most {
		return false, nil
	}
	if r.source.marksBadBytes && bytes.Contains(b.Bytes(), []byte(replacement)) {
		return false, r.Reject(b.Offset(), r.undecoded())
	}
	return true, nil
}

func (r *Reader) undecoded() error {
	return fmt.Errorf("the line has bytes that are not %s: is --encoding right?", r.split.Format.Encoding)
}
