package format

import (
	"io"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/pairs"
)

func (r *Reader) openPairs(piece Piece) (nextFunc, error) {
	if piece.Size%pairs.PageSize < pairs.PageHeader && codec.Of(piece.Path) == nil {
		return nil, pairs.DamagedPage(piece.Size / pairs.PageSize)
	}
	first, end := ceilDiv(piece.Start, pairs.PageSize), ceilDiv(min(piece.limit(), block.NoLimit-pairs.PageSize), pairs.PageSize)
	if first >= end {
		return nil, io.EOF
	}
	s := r.source
	if err := s.openAt(piece, first*pairs.PageSize); err != nil {
		return nil, err
	}
	if r.page == nil {
		r.page = make([]byte, pairs.PageSize)
	}
	pages := pairs.NewReader(s.unpacked, first, r.page)
	offset, err := pages.Enter(end)
	s.Reset(pages, framingOf(s.format, piece), offset, end*pairs.PagePayload)
	return r.nextRecords, err
}

func (r *Reader) openFixed(piece Piece) (nextFunc, error) {
	size := int64(r.split.Format.RecordSize)
	return r.nextRecords, r.source.cutFrom(piece, ceilDiv(piece.Start, size)*size, piece.limit())
}

// openRaw reads to the end of the file even in a sample, since only the job knows where a record ends.
func (r *Reader) openRaw(piece Piece) (nextFunc, error) {
	return r.nextRecords, r.source.cutFrom(piece, 0, block.NoLimit)
}
