package format

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
)

// Block is a run of whole records from one file, with a cursor over them.
type Block = block.Block

// Reader reads the records of a split, in order.
type Reader struct {
	split      Split
	bytes      int64
	source     *source
	prefetcher *prefetcher
	tolerance  Tolerance
	skipped    Skipped

	piece  atomic.Int64 // the index of the piece that is open, or that will be opened next
	offset atomic.Int64 // where the latest block starts in its file
	// next is nil unless a piece is open.
	next nextFunc

	selection Selection
	scanner   *jsonl.Scanner
	parquet   *parquetReader
	batch     row.Batch
	page      []byte // of a file of pairs
	// unfiltered is the rest of the block from which records are being dropped, and run is the block that was returned last.
	unfiltered, run Block
}

// NewReader returns a reader of the split. It must be closed.
func NewReader(ctx context.Context, store Store, split Split, tolerance Tolerance) *Reader {
	fetcher := newPrefetcher(ctx, store, split.Pieces)
	return &Reader{
		split: split, bytes: split.Bytes(), tolerance: tolerance,
		source: newSource(ctx, fetcher, split.Format), prefetcher: fetcher,
	}
}

// WholeFile returns a second reader, of the whole file that a piece is from. It must be closed.
// It skips bad records and an unreadable file, which are for the first reader to report.
func (r *Reader) WholeFile(piece Piece) *Reader {
	piece.Start, piece.Length, piece.Head = 0, piece.Size, 0
	split := r.split
	split.Pieces, split.Lenient = []Piece{piece}, true
	whole := NewReader(r.source.ctx, r.prefetcher.Store, split, Tolerance{Files: 1})
	whole.LimitWindows(r.source.unpacker.Budget)
	return whole
}

// LimitWindows makes reading fail with a *codec.BudgetError once the windows of compressed files pass a budget. It must be
// called before the first block is read.
func (r *Reader) LimitWindows(budget *codec.Budget) { r.source.unpacker.Budget = budget }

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
		r.next = nil
	}
	r.piece.Store(int64(len(r.split.Pieces)))
	return nil, io.EOF
}

func (r *Reader) nextOf(piece Piece) (*Block, error) {
	if r.next == nil {
		r.source.Offset = piece.Start
		r.offset.Store(piece.Start)
		next, err := r.open(piece)
		if err != nil {
			return nil, r.skipFile(piece, err)
		}
		r.next = next
	}
	return r.next()
}

func (r *Reader) open(piece Piece) (nextFunc, error) {
	if err := r.source.ctx.Err(); err != nil {
		return nil, err
	}
	if piece.Head == 0 && piece.limit() <= piece.Start {
		return nil, io.EOF
	}
	if r.mustVerify(piece) {
		if err := r.verify(piece); err != nil {
			return nil, err
		}
	}
	return formatOf(r.split.Format.Kind).open(r, piece)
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

func (r *Reader) Close() error {
	r.closeParquet()
	r.prefetcher.stop()
	// The buffers may have grown for a long record.
	r.source.Cutter, r.batch, r.unfiltered, r.run, r.next, r.scanner = block.Cutter{}, row.Batch{}, Block{}, Block{}, nil, nil
	return r.source.Close()
}

// Selection says which values a reader takes from each row. Without one, it takes every field of CSV and TSV, in the
// order of the input's first file, and no member of JSON Lines.
type Selection struct {
	// Members are those of JSON Lines.
	Members []jsonl.Member
	// Checked says that the same rows have been read before without a fault, so JSON is parsed only if members are wanted.
	Checked bool
	// Parquet says how the rows of Parquet files are read. Without it, each row is read as a line of JSON.
	Parquet parquet.Selection
	// Like is a header: the rows of every CSV and TSV file are converted to its dialect and order of columns. Positions are
	// the columns to take, in that order. A negative position gives null.
	Like      *csv.Header
	Positions []int
	// Find, if set, is used instead of Like and Positions. It returns the positions to take from a file with those column
	// names, and rows are not converted.
	Find func(path string, names []string) ([]int, error)
}

// Select sets the values to take. It must be called before the first block is read.
func (r *Reader) Select(selection Selection) { r.selection = selection }

func (r *Reader) blockOf(batch *row.Batch, shape block.Shape) *Block {
	r.run = r.source.OfRows(batch, shape)
	return &r.run
}
