package format

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// gatedStore opens no file until its gate is closed.
type gatedStore struct {
	*memoryStore
	gate    chan struct{}
	waiting atomic.Int64
}

func (g *gatedStore) Open(ctx context.Context, file store.File, offset, expect int64) (io.ReadCloser, error) {
	g.waiting.Add(1)
	<-g.gate
	return g.memoryStore.Open(ctx, file, offset, expect)
}

func TestSmallRemoteFilesAreFetchedSeveralAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &gatedStore{memoryStore: storeOf("s3://bucket/05.zip", ""), gate: make(chan struct{})}
		var want []string
		for i := range 50 {
			want = append(want, fmt.Sprint(i))
			store.files[fmt.Sprintf("s3://bucket/%02d", i)] = want[i]
		}
		var atOnce int64
		split := plan(t, store, spec.InputFormat{}, 0).Splits[0]
		go func() {
			synctest.Wait()
			atOnce = store.waiting.Load()
			close(store.gate)
		}()
		got, _, err := readSplits(t, store, Tolerance{Files: 1}, split)
		if err != nil || !slices.Equal(texts(got), want) {
			t.Errorf("got %v, %v", got, err)
		}
		if atOnce != prefetchFiles || store.opens.Load() != 51 || store.unclosed.Load() != 0 {
			t.Errorf("%d at once, %d in all, %d left open", atOnce, store.opens.Load(), store.unclosed.Load())
		}
	})
}
