package format

import (
	"context"
	"io"

	"github.com/shuffled/shuffled/internal/api"
)

// Open returns the whole content of a piece's file, unpacked if its suffix names a codec.
func Open(ctx context.Context, store Store, piece Piece) (io.ReadCloser, error) {
	s := newSource(ctx, store, api.InputFormat{})
	if err := s.openAt(piece, 0); err != nil {
		s.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{s.unpacked, s}, nil
}
