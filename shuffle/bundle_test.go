package shuffle

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// bundle writes a bundle of local sources, and tells them and the node's server of it. It returns the bundle's path.
func (r *testNode) bundle(sources []Source, partitions int) string {
	r.Helper()
	path := filepath.Join(r.TempDir(), "bundle")
	var dirs []string
	for i := range sources {
		sources[i].Bundled = Bundled{Path: path, Outputs: len(sources), Position: i}
		r.bundled.Store(sources[i].Attempt, sources[i].Bundled)
		dirs = append(dirs, sources[i].Dir)
	}
	if err := WriteBundle(r.Context(), path, dirs, partitions); err != nil {
		r.Fatal(err)
	}
	return path
}

// reduceAll checks every partition, both from the node's folders and from its server. It returns the bytes that came from bundles.
func (r *testNode) reduceAll(local []Source, partitions int, splits [][]record) (bundled int64) {
	r.Helper()
	for partition := range partitions {
		for _, sources := range [][]Source{local, at(r.server, local...)} {
			bundled += r.reduce(ReduceOptions{Partition: partition, FetchFailed: func(_ Source, reason error) { r.Error(reason) }},
				sources, partitionOf(splits, partition, partitions)).ScratchBytes
		}
	}
	return bundled
}

func partitionOf(splits [][]record, partition, partitions int) []record {
	return slices.DeleteFunc(sorted(splits...), func(rec record) bool { return HashPartition([]byte(rec.key), partitions) != partition })
}

// countingFS counts the files that are opened.
type countingFS struct {
	osFS
	opened atomic.Int64
}

func (f *countingFS) Open(path string) (File, error) {
	f.opened.Add(1)
	return f.osFS.Open(path)
}

func TestABundleGivesAReducerAllSegmentsInTwoReadsOrOneRequest(t *testing.T) {
	const maps, partitions = 150, 8
	r, splits := newTestNode(t, 8<<20), makeSplits(maps, 20, 100)
	local := r.runMaps(MapOptions{Partitions: partitions}, splits)
	size := must(os.Stat(r.bundle(local, partitions))).Size()
	for _, source := range local {
		if err := os.RemoveAll(source.Dir); err != nil {
			t.Fatal(err)
		}
	}
	if got, copies := r.reduceAll(local, partitions, splits), size-8*(maps*partitions+1); got != 2*copies {
		t.Errorf("the reducers count %d bytes of scratch, and have each read a bundle with %d", got, copies)
	}

	var fs countingFS
	requests := 0
	counting := fakeTransport(func(request *http.Request, _ fetchRequest) (io.Reader, error) {
		requests++
		return r.response(request), nil
	})
	for _, sources := range [][]Source{local, at(r.server, local...)} {
		r.reduce(ReduceOptions{Options: Options{FS: &fs}, Fetchers: 1, Transport: counting}, sources, partitionOf(splits, 0, partitions))
	}
	if fs.opened.Load() != 2 || requests != 1 {
		t.Errorf("%d reads and %d requests", fs.opened.Load(), requests)
	}
}

func TestBundlesMixWithOtherOutputsAndLargeSegmentsInAnyOrder(t *testing.T) {
	const partitions = 3
	r, splits := newTestNode(t, 8<<20), makeSplits(12, 400, 50)
	splits[2], splits[7] = nil, append(splits[7], record{"long", strings.Repeat("x", 100_000)})
	for _, codec := range []Codec{Uncompressed, S2} {
		local := r.runMaps(MapOptions{Options: Options{Codec: codec}, Partitions: partitions}, splits)
		random := rand.New(rand.NewPCG(1, 0))
		shuffle := func() { random.Shuffle(len(local), func(i, j int) { local[i], local[j] = local[j], local[i] }) }
		shuffle()
		r.bundle(local[:5], partitions)
		r.bundle(local[5:11], partitions)
		if shuffle(); r.reduceAll(local, partitions, splits) == 0 {
			t.Error("nothing came from a bundle")
		}
	}
}

func TestADamagedBundleCostsNoFetch(t *testing.T) {
	const maps, partitions = 3, 2
	r, splits := newTestNode(t, 8<<20), makeSplits(maps, 2, 1e9)
	local := r.runMaps(MapOptions{Partitions: partitions}, splits)
	path := r.bundle(local, partitions)
	intact := must(os.ReadFile(path))
	check := func(damaged []byte) {
		t.Helper()
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		r.reduceAll(local, partitions, splits)
	}
	for at := 0; at < len(intact); at += 7 + at/8 {
		damaged := slices.Clone(intact)
		damaged[at] ^= 0x81
		check(damaged)
		check(intact[:at])
	}
	check(slices.Concat(intact[8:8*(maps*partitions+1)], binary.LittleEndian.AppendUint64(nil, 0), intact[8*(maps*partitions+1):])) // the next output's copies
	check(slices.Concat(intact[8*maps:8*(2*maps+1)], intact[8*(maps+1):]))                                                          // the next partition's
	if err := os.Remove(path); err != nil || r.reduceAll(local, partitions, splits) != 0 {
		t.Error("a removed bundle was read", err)
	}
}

func TestDamageThatABundleCopiedIsReportedAndTheRerunIsRead(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(3, 20, 10)
	for want, damage := range map[string]func(dir string){
		"no such file":      func(dir string) { _ = os.RemoveAll(dir) },
		"end in an index":   func(dir string) { _ = os.Truncate(outputPath(dir), 1000) },
		"block fails":       func(dir string) { flip(t, dir, 1000) },
		"page of the index": func(dir string) { flip(t, dir, must(os.Stat(outputPath(dir))).Size()-40) },
	} {
		local := r.runMaps(MapOptions{}, [][]record{splits[0], splits[0], splits[2]})
		reruns := []Source{1: r.runMap(1, MapOptions{}, splits[1]).local}
		damage(local[1].Dir)
		r.bundle(local, 1)
		for _, sources := range [][]Source{local, at(r.server, local...)} {
			var reasons []error
			options := replacing(sources, reruns, func(reason error) { reasons = append(reasons, reason) })
			if r.reduce(options, nil, sorted(splits...)); len(reasons) != 1 || !strings.Contains(reasons[0].Error(), want) {
				t.Errorf("reports %q, want %q", reasons, want)
			}
		}
	}
}

func TestACancelledBundleLeavesNoFile(t *testing.T) {
	r := newTestNode(t, MinMemory)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	if err := WriteBundle(ctx, filepath.Join(dir, "bundle"), []string{r.runMap(0, MapOptions{}, nil).local.Dir}, 1); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	r.wantFiles(dir)
}
