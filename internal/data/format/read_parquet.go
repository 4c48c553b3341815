package format

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/spec"
)

// parquetFile is a Parquet file that is read from a store by ranges.
type parquetFile struct {
	*parquet.File
	ctx   context.Context
	store Store
	piece Piece
	count *atomic.Int64
	// failure is the store's error, which is no fault of the file.
	failure error
}

func openParquetFile(ctx context.Context, store Store, piece Piece, columns int, count *atomic.Int64) (_ *parquetFile, err error) {
	if codec.Of(piece.Path) != nil {
		return nil, spec.Failf(spec.CauseData, "%s is compressed as a whole, but Parquet is read by ranges: decompress it first", piece.Path)
	}
	f := &parquetFile{ctx: ctx, store: store, piece: piece, count: count}
	f.File, err = parquet.Open(f, piece.Size, columns)
	return f, f.explain(err)
}

func (f *parquetFile) ReadAt(into []byte, offset int64) (int, error) {
	size := min(int64(len(into)), f.piece.Size-offset)
	if offset < 0 || size <= 0 {
		return 0, io.EOF
	}
	stored, err := f.store.Open(f.ctx, f.piece.file(), offset, size)
	if err == nil {
		defer stored.Close()
		_, err = io.ReadFull(stored, into[:size])
	}
	if f.count.Add(size); err != nil {
		f.failure = err
		return 0, err
	} else if size < int64(len(into)) {
		err = io.EOF
	}
	return int(size), err
}

// explain names the file in an error of reading it.
func (f *parquetFile) explain(err error) error {
	switch {
	case f.failure != nil && !errors.Is(f.failure, io.EOF):
		return f.failure
	case err == nil:
		return nil
	}
	return spec.Failf(spec.CauseData, "%s is damaged, or is not a Parquet file that can be read: %v", f.piece.Path, err)
}

// ParquetSchema reads the footers of files. It returns their columns, joined by name, and an estimate of their rows' size.
// It passes over unreadable files if there are others, since their maps will report or skip them.
func ParquetSchema(ctx context.Context, store Store, files []File) (_ *parquet.Schema, size int64, _ error) {
	var union parquet.Union
	var unreadable error
	for some := range slices.Chunk(files, 4*parallelInspections) {
		opened, failures := make([]*parquetFile, len(some)), make([]error, len(some))
		var group errgroup.Group
		group.SetLimit(parallelInspections)
		for i, file := range some {
			group.Go(func() error {
				if opened[i], failures[i] = openParquetFile(ctx, store, file.whole(), 1<<10, new(atomic.Int64)); isUnreadable(failures[i]) {
					return nil
				}
				return failures[i]
			})
		}
		if err := group.Wait(); err != nil {
			return nil, 0, err
		}
		for i, f := range opened {
			if failures[i] != nil {
				unreadable = failures[i]
			} else if err := union.Add(some[i].Path, f.Schema); err != nil {
				return nil, 0, spec.Failf(spec.CauseData, "%v", err)
			} else {
				size += f.Unpacked()
			}
		}
	}
	if union.Columns == nil && unreadable != nil {
		return nil, 0, unreadable
	}
	return &union.Schema, size, nil
}

// parquetReader reads the pieces of one Parquet file. A piece holds the row groups that start in its range. A row's
// offset is its number in the file, from 1.
type parquetReader struct {
	*parquetFile
	// groups are those of the piece that are still to be entered, and left is how many bytes of rows a sample may still take.
	groups []parquet.Group
	left   int64
	lines  []byte
}

func (r *Reader) openParquet(piece Piece) (nextFunc, error) {
	if r.parquet == nil || r.parquet.piece.Path != piece.Path || piece.Head == 0 || piece.Start == 0 {
		if err := r.switchParquet(piece); err != nil {
			return nil, err
		}
	}
	p := r.parquet
	p.groups, p.left = nil, block.NoLimit
	groups := p.Groups()
	for i, g := range groups {
		if piece.Head == 0 && g.Start >= piece.Start && g.Start < piece.limit() {
			if p.MayMeet(g) {
				p.groups = append(p.groups, g)
			} else {
				r.skipped.Filtered += g.Rows
			}
		} else if piece.Head > 0 && (piece.Start < g.Start+g.Size || i == len(groups)-1) {
			// A sample takes rows from the group that its range begins in.
			share := min(float64(piece.Start-g.Start)/float64(max(g.Size, 1)), 1)
			p.left, p.groups = piece.Head, groups[i+1:]
			return r.nextParquet, p.explain(p.Sample(g, int64(share*float64(g.Rows))))
		}
	}
	return r.nextParquet, nil
}

func (r *Reader) switchParquet(piece Piece) error {
	r.closeParquet()
	chosen := r.selection.Parquet
	columns := len(chosen.Paths)
	if chosen.Like == nil {
		columns = 64
	} else if chosen.Whole {
		columns = len(chosen.Like.Columns)
	}
	f, err := openParquetFile(r.source.ctx, r.prefetcher.Store, piece, columns, &r.source.count)
	if err != nil {
		return err
	}
	r.parquet = &parquetReader{parquetFile: f}
	if chosen.Like == nil {
		chosen = parquet.Selection{Like: &f.Schema, Whole: true}
	}
	return f.explain(f.Select(chosen))
}

func (r *Reader) nextParquet() (*Block, error) {
	p := r.parquet
	for p.left > 0 && !p.HasRows() && len(p.groups) > 0 {
		if err := p.Enter(p.groups[0]); err != nil {
			return nil, p.explain(err)
		}
		p.groups = p.groups[1:]
	}
	if p.left <= 0 || !p.HasRows() {
		return nil, io.EOF
	}
	size, err := p.Read(&r.batch, int(min(p.left, batchSize/2)))
	if err = p.explain(err); err != nil {
		return nil, err
	}
	p.left, p.lines = p.left-int64(size), p.lines[:0]
	for i := 0; r.selection.Parquet.Like == nil && i < r.batch.Len(); i++ {
		start := len(p.lines)
		p.lines = p.AppendJSON(p.lines, r.batch.Rows[i])
		r.batch.Rows[i] = slices.Clip(p.lines[start:])
	}
	return r.blockOf(&r.batch, block.OwnRows), nil
}

func (r *Reader) closeParquet() {
	if r.parquet != nil {
		r.parquet.Close()
		r.parquet = nil
	}
}
