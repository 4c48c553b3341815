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
)

// prefetcher is a store that fetches a split's small remote files ahead of their turn, several at once.
// One after another, they would cost a round trip each.
type prefetcher struct {
	Store
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	pieces  []Piece // not yet looked at
	queue   []*fetch
}

type fetch struct {
	path    string
	done    chan struct{}
	content []byte
	err     error
}

func newPrefetcher(ctx context.Context, store Store, pieces []Piece) *prefetcher {
	ctx, cancel := context.WithCancel(ctx)
	return &prefetcher{Store: store, ctx: ctx, cancel: cancel, pieces: pieces}
}

func (p *prefetcher) Open(ctx context.Context, file store.File, offset, expect int64) (io.ReadCloser, error) {
	for len(p.queue) < prefetchFiles && len(p.pieces) > 0 {
		if piece := p.pieces[0]; piece.isWhole() && piece.Size <= prefetchSize && authority(piece.Path) != "" {
			f := &fetch{path: piece.Path, done: make(chan struct{})}
			p.queue = append(p.queue, f)
			p.running.Go(func() { f.run(p.ctx, p.Store, piece) })
		}
		p.pieces = p.pieces[1:]
	}
	i := slices.IndexFunc(p.queue, func(f *fetch) bool { return f.path == file.Path })
	if i < 0 || offset > 0 {
		return p.Store.Open(ctx, file, offset, expect)
	}
	f := p.queue[i]
	p.queue = slices.Delete(p.queue, 0, i+1)
	<-f.done
	if f.err != nil {
		return nil, f.err
	}
	return io.NopCloser(bytes.NewReader(f.content)), nil
}

func (f *fetch) run(ctx context.Context, store Store, piece Piece) {
	defer close(f.done)
	stored, err := store.Open(ctx, piece.file(), 0, piece.Size)
	if err != nil {
		f.err = err
		return
	}
	defer stored.Close()
	// Reading past the size makes the store say that the file has ended, and so that it has not changed.
	content := bytes.NewBuffer(make([]byte, 0, piece.Size+bytes.MinRead))
	_, f.err = content.ReadFrom(io.LimitReader(stored, piece.Size+1))
	f.content = content.Bytes()
}

func (p *prefetcher) stop() {
	p.cancel()
	p.running.Wait()
}
