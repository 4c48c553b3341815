package format

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/pairs"
	"github.com/shuffled/shuffled/internal/spec"
)

// source opens one piece after another, and positions its Cutter at the first record of each.
type source struct {
	block.Cutter
	ctx    context.Context
	store  Store
	format spec.InputFormat
	// expect, if set, is how much will be read of each piece, however long it is.
	expect int64

	unpacker codec.Unpacker
	stored   io.ReadCloser
	unpacked io.ReadCloser
	// decoded says that the file is read through the decoder of a character set. marksBadBytes says that the character set has
	// no U+FFFD of its own, so that U+FFFD in the decoded text marks bytes that could not be decoded.
	decoded, marksBadBytes bool
	count                  atomic.Int64 // bytes read from the store
}

func newSource(ctx context.Context, store Store, format spec.InputFormat) *source {
	return &source{ctx: ctx, store: store, format: format}
}

// newTopSource is newSource for reading only the top of a file. A remote store would otherwise go on sending the rest.
func newTopSource(ctx context.Context, store Store, format spec.InputFormat) *source {
	return &source{ctx: ctx, store: store, format: format, expect: topSize + 1}
}

// open sets the cutter at the piece's first record. It may return io.EOF if there is none.
func (s *source) open(piece Piece) error {
	limit := piece.limit()
	if piece.Start == 0 {
		return s.openTop(piece, limit)
	}
	from, err := s.beforeEnding(piece)
	if err != nil {
		return err
	}
	if err := s.cutFrom(piece, from, limit); err != nil {
		return err
	}
	return s.Discard(piece.Start)
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func (s *source) openAt(piece Piece, offset int64) (err error) {
	s.closeFile()
	if offset > 0 && offset >= piece.Size {
		return io.EOF
	}
	stored, err := s.store.Open(s.ctx, piece.file(), offset, cmp.Or(s.expect, piece.expect(offset)))
	if err != nil {
		return err
	}
	s.stored = stored
	s.unpacked, err = s.unpacker.Open(countingReader{stored, &s.count}, piece.Path)
	return err
}

// expect guesses how much of the file will be read from an offset on, so that a remote store sends little more.
func (p Piece) expect(offset int64) int64 {
	end := p.Start + p.Length
	if p.Head > 0 {
		end = p.Head
	}
	return min(max(end, offset)+2*pairs.PageSize, p.Size) - offset
}

func (s *source) cutFrom(piece Piece, offset, limit int64) error {
	if err := s.openAt(piece, offset); err != nil {
		return err
	}
	s.Reset(s.unpacked, framingOf(s.format, piece), offset, limit)
	s.DropAt = s.format.MaxLineLength
	return nil
}

// beforeEnding returns an offset shortly before the piece, from which to search for its first record. A search from there
// finds the same line endings as one from the file's top, including an ending that stops exactly at the piece's start.
func (s *source) beforeEnding(piece Piece) (int64, error) {
	delimiter := []byte(s.format.Delimiter)
	size := int64(len(delimiter))
	from := max(0, piece.Start-max(1, size))
	if !overlapsItself(delimiter) {
		return from, nil
	}
	// In a run such as "\n\n\n\n\n", which pairs are endings depends on where the run began.
	// So step back to a place that no occurrence of the delimiter lies across.
	for reach := 4 * size; from > 0; reach = min(2*reach, block.Size) {
		low := max(0, from-reach)
		window, err := s.readRange(piece, low, min(from+size-1, piece.Size))
		if err != nil {
			return 0, err
		}
		for from > 0 && (low == 0 || from-size >= low) {
			near := max(0, from-size+1)
			i := bytes.Index(window[near-low:min(from+size-1-low, int64(len(window)))], delimiter)
			if i < 0 {
				return from, nil
			}
			from = near + int64(i)
		}
	}
	return 0, nil
}

func overlapsItself(delimiter []byte) bool {
	for n := 1; n < len(delimiter); n++ {
		if bytes.HasSuffix(delimiter, delimiter[:n]) {
			return true
		}
	}
	return false
}

func (s *source) readRange(piece Piece, from, to int64) ([]byte, error) {
	stored, err := s.store.Open(s.ctx, piece.file(), from, to-from)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	data := make([]byte, to-from)
	_, err = io.ReadFull(stored, data)
	return data, err
}

// Close reports nothing, since nothing was written.
func (s *source) Close() error {
	s.closeFile()
	s.unpacker.Close()
	return nil
}

func (s *source) closeFile() {
	if s.unpacked != nil {
		s.unpacked.Close()
	}
	if s.stored != nil {
		s.stored.Close()
	}
	s.unpacked, s.stored, s.decoded, s.marksBadBytes = nil, nil, false, false
}

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (c countingReader) Read(into []byte) (int, error) {
	n, err := c.Reader.Read(into)
	c.count.Add(int64(n))
	return n, err
}
