package format

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/shuffled/shuffled/internal/data/store"
)

const (
	prefetchFiles = 16
	prefetchSize  = 64 << 10
	// prefetchMargin is fetched on each side of a piece, for the records that cross its ends.
	prefetchMargin = 2 << 10
)

// prefetcher is a store that fetches a split's small remote pieces ahead of their turn, several at once: small files, and the
// stretches of a sample. One after another, they would cost a round trip each.
type prefetcher struct {
	Store
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	pieces  []Piece // not yet looked at
	queue   []*fetch
}

// A fetch gets a file's bytes from start up to end.
type fetch struct {
	path       string
	start, end int64
	done       chan struct{}
	content    []byte
	err        error
}

// fetchOf returns nil for a piece that is not worth fetching ahead.
func fetchOf(piece Piece) *fetch {
	if piece.Length > prefetchSize || authority(piece.Path) == "" || piece.Head > 0 && !piece.isWhole() {
		return nil
	}
	start := piece.Start - prefetchMargin
	if piece.Table != nil {
		start = piece.guessFrom()
	}
	return &fetch{path: piece.Path, start: max(0, start), end: min(piece.Size, piece.Start+piece.Length+prefetchMargin), done: make(chan struct{})}
}

func newPrefetcher(ctx context.Context, store Store, pieces []Piece) *prefetcher {
	ctx, cancel := context.WithCancel(ctx)
	return &prefetcher{Store: store, ctx: ctx, cancel: cancel, pieces: pieces}
}

func (p *prefetcher) Open(ctx context.Context, file store.File, offset, expect int64) (io.ReadCloser, error) {
	for len(p.queue) < prefetchFiles && len(p.pieces) > 0 {
		piece := p.pieces[0]
		if f := fetchOf(piece); f != nil {
			p.queue = append(p.queue, f)
			p.running.Go(func() { f.run(p.ctx, p.Store, piece) })
		}
		p.pieces = p.pieces[1:]
	}
	i := slices.IndexFunc(p.queue, func(f *fetch) bool { return f.path == file.Path && f.start <= offset && offset <= f.end })
	if i < 0 {
		return p.Store.Open(ctx, file, offset, expect)
	}
	f := p.queue[i]
	p.queue = slices.Delete(p.queue, 0, i+1)
	<-f.done
	if f.err != nil {
		return nil, f.err
	}
	fetched := bytes.NewReader(f.content[min(offset-f.start, int64(len(f.content))):])
	if f.end == file.Size {
		return io.NopCloser(fetched), nil
	}
	return &resumingReader{fetched: fetched, open: func() (io.ReadCloser, error) { return p.Store.Open(ctx, file, f.end, prefetchSize) }}, nil
}

func (f *fetch) run(ctx context.Context, store Store, piece Piece) {
	defer close(f.done)
	size := f.end - f.start
	stored, err := store.Open(ctx, piece.file(), f.start, size)
	if err != nil {
		f.err = err
		return
	}
	defer stored.Close()
	if f.end == piece.Size {
		size++ // Reading past the end makes the store say that the file has ended, and so that it has not changed.
	}
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, f.err = content.ReadFrom(io.LimitReader(stored, size))
	f.content = content.Bytes()
}

// resumingReader reads what was fetched, and opens the rest of the file only if that is not enough.
type resumingReader struct {
	fetched *bytes.Reader
	open    func() (io.ReadCloser, error)
	rest    io.ReadCloser
}

func (r *resumingReader) Read(p []byte) (int, error) {
	if r.fetched.Len() > 0 {
		return r.fetched.Read(p)
	}
	if r.rest == nil {
		rest, err := r.open()
		if err != nil {
			return 0, err
		}
		r.rest = rest
	}
	return r.rest.Read(p)
}

func (r *resumingReader) Close() error {
	if r.rest == nil {
		return nil
	}
	return r.rest.Close()
}

func (p *prefetcher) stop() {
	p.cancel()
	p.running.Wait()
}
