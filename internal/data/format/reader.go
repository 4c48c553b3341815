package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
)

// Block is a run of whole records from one file, with a cursor over them.
type Block = block.Block

// Reader reads the records of a split, in order.
type Reader struct {
	split     Split
	bytes     int64
	source    *source
	ahead     *prefetcher
	tolerance Tolerance
	skipped   Skipped

	piece  atomic.Int64 // the one that is open, or next to be
	offset atomic.Int64 // of the latest block
	isOpen bool

	selection Selection
	table     *table // of the open piece, if it is CSV or TSV
	scanner   *jsonl.Scanner
	batch     row.Batch
	// unsifted is what is left of a block from which records are being dropped, and run is its latest part.
	unsifted, run Block
}

// NewReader returns a reader of the split. It must be closed.
func NewReader(ctx context.Context, store Store, split Split, tolerance Tolerance) *Reader {
	ahead := newPrefetcher(ctx, store, split.Pieces)
	return &Reader{
		split: split, bytes: split.Bytes(), tolerance: tolerance,
		source: newSource(ctx, ahead, split.Format), ahead: ahead,
	}
}

// Next returns the next block, which has at least one record, or io.EOF.
func (r *Reader) Next() (*Block, error) {
	for i := int(r.piece.Load()); i < len(r.split.Pieces); i++ {
		r.piece.Store(int64(i))
		b, err := r.nextOf(r.split.Pieces[i])
		if err == nil {
			b.Path, b.Piece = r.split.Pieces[i].Path, i
			r.offset.Store(b.Start())
			return b, nil
		}
		if !errors.Is(err, io.EOF) {
			return nil, r.locate(err, r.source.Offset)
		}
		r.isOpen, r.table = false, nil
	}
	r.piece.Store(int64(len(r.split.Pieces)))
	return nil, io.EOF
}

func (r *Reader) nextOf(piece Piece) (*Block, error) {
	if !r.isOpen {
		r.source.Offset = piece.Start
		r.offset.Store(piece.Start)
		if err := r.open(piece); err != nil {
			return nil, r.skipFile(piece, err)
		}
		r.isOpen = true
	}
	switch {
	case r.table != nil:
		return r.nextRows(piece)
	case r.split.Format.Kind == spec.JSONL:
		return r.nextObjects()
	case r.split.Format.MaxLineLength > 0 || r.source.replaces:
		return r.sift()
	}
	return r.source.Next()
}

func (r *Reader) open(piece Piece) error {
	if err := r.source.ctx.Err(); err != nil {
		return err
	}
	if r.mustRehearse(piece) {
		if err := r.rehearse(piece); err != nil {
			return err
		}
	}
	if !isTable(r.split.Format.Kind) {
		return r.source.open(piece)
	}
	var err error
	r.table, err = r.openTable(piece)
	return err
}

// sift returns the next run of records that are to be kept.
func (r *Reader) sift() (*Block, error) {
	for {
		b := &r.unsifted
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
	if r.source.replaces && bytes.Contains(b.Bytes(), []byte(replacement)) {
		return false, r.Reject(b.Offset(), r.undecoded())
	}
	return true, nil
}

func (r *Reader) undecoded() error {
	return fmt.Errorf("the line has bytes that are not %s: is --encoding right?", r.split.Format.Encoding)
}

// locate adds the file and the offset to a failure that lacks them.
func (r *Reader) locate(err error, offset int64) error {
	var failure *spec.Failure
	if !errors.As(err, &failure) || failure.File != "" {
		return err
	}
	located := *failure
	located.File, located.Offset = r.current().Path, offset
	return &located
}

func (r *Reader) current() Piece {
	if len(r.split.Pieces) == 0 {
		return Piece{}
	}
	return r.split.Pieces[min(int(r.piece.Load()), len(r.split.Pieces)-1)]
}

// Position returns the file and the offset of the latest block. Any goroutine may call it.
func (r *Reader) Position() (path string, offset int64) { return r.current().Path, r.offset.Load() }

// BytesRead returns how many of the split's bytes have been read from the store. Any goroutine may call it.
func (r *Reader) BytesRead() int64 { return min(r.source.count.Load(), r.bytes) }

// Close closes the files that are open.
func (r *Reader) Close() error {
	r.ahead.stop()
	return r.source.Close()
}
