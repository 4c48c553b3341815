package format

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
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

func TestARemoteSampleIsFetchedSeveralStretchesAtOnce(t *testing.T) {
	var text strings.Builder
	text.WriteString("a,b\n")
	for i := range 2000 { // Some rows reach beyond what is fetched.
		fmt.Fprintf(&text, "%d,%s\n", i, strings.Repeat("x", i%7*prefetchMargin/3))
	}
	for _, kind := range []string{spec.Text, spec.CSV} {
		synctest.Test(t, func(t *testing.T) {
			sample := func(store Store) []Split {
				splits, err := Samples(t.Context(), store, expand(t, store, spec.InputFormat{Kind: kind}), 30, 5000)
				if err != nil {
					t.Fatal(err)
				}
				return splits
			}
			local := storeOf("in", text.String())
			want, _, _ := readSplits(t, local, Tolerance{}, sample(local)...)

			remote := &gatedStore{memoryStore: storeOf("s3://bucket/in", text.String()), gate: make(chan struct{})}
			var atOnce int64
			splits := Rough(sample(remote.memoryStore))
			go func() {
				synctest.Wait()
				atOnce = remote.waiting.Load()
				close(remote.gate)
			}()
			got, _, err := readSplits(t, remote, Tolerance{}, splits...)
			if err != nil || len(got) < 30 || !slices.Equal(got, want) {
				t.Errorf("%s: got %d records in place of %d, and %v", kind, len(got), len(want), err)
			}
			if atOnce != prefetchFiles || remote.unclosed.Load() != 0 {
				t.Errorf("%s: %d at once, %d left open", kind, atOnce, remote.unclosed.Load())
			}
		})
	}
}
