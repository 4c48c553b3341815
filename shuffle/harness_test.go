package shuffle

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type record struct{ key, value string }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A testNode is an arena, a folder of map outputs, and a server for them.
type testNode struct {
	testing.TB
	arena  *Arena
	root   string
	server *httptest.Server
	serial int
	// bundled holds a Bundled by the name of an attempt.
	bundled *sync.Map
}

func newTestNode(t testing.TB, memory int64) *testNode {
	r := &testNode{TB: t, arena: must(NewArena(memory)), root: t.TempDir(), bundled: new(sync.Map)}
	t.Cleanup(func() {
		if err := r.arena.Close(); err != nil {
			t.Error(err)
		}
	})
	r.server = r.serve(Handler(r.locate))
	return r
}

func (r *testNode) locate(job, attempt string) (string, Bundled, bool) {
	bundled, _ := r.bundled.LoadOrStore(attempt, Bundled{})
	return filepath.Join(r.root, attempt), bundled.(Bundled), job == "job" && filepath.IsLocal(attempt)
}

func (r *testNode) serve(handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // cancelled fetches break handshakes
	server.StartTLS()
	r.Cleanup(server.Close)
	return server
}

// fill gives options the node's arena and a new folder.
func (r *testNode) fill(options *Options) {
	r.Helper()
	r.serial++
	options.Arena, options.Dir = r.arena, filepath.Join(r.root, fmt.Sprint("attempt-", r.serial))
	if err := os.Mkdir(options.Dir, 0o700); err != nil {
		r.Fatal(err)
	}
}

// A finishedMap is a map's output and statistics.
type finishedMap struct {
	Output
	Stats
	local Source
}

func (r *testNode) tryMap(number int, options MapOptions, records []record) (finishedMap, error) {
	r.fill(&options.Options)
	options.Partitions = max(options.Partitions, 1)
	m := finishedMap{local: Source{Map: number, Attempt: filepath.Base(options.Dir), Dir: options.Dir, Node: "here"}}
	c, err := NewCollector(r.Context(), options)
	if err != nil {
		return m, err
	}
	defer c.Close()
	for _, record := range records {
		if err := c.Collect([]byte(record.key), []byte(record.value)); err != nil {
			return m, err
		}
	}
	m.Output, err = c.Finish()
	m.Stats, m.local.IndexSum = c.Stats(), m.IndexSum
	return m, err
}

func (r *testNode) runMap(number int, options MapOptions, records []record) finishedMap {
	r.Helper()
	m, err := r.tryMap(number, options, records)
	if err != nil {
		r.Fatal(err)
	}
	return m
}

// runMaps runs a map per split, and returns their outputs as local sources.
func (r *testNode) runMaps(options MapOptions, splits [][]record) (sources []Source) {
	r.Helper()
	for number, split := range splits {
		sources = append(sources, r.runMap(number, options, split).local)
	}
	return sources
}

// at turns local sources into remote ones that the server serves.
func at(server *httptest.Server, sources ...Source) []Source {
	sources = slices.Clone(sources)
	for i := range sources {
		sources[i].Dir, sources[i].Addr, sources[i].Node = "", server.Listener.Addr().String(), "there"
	}
	return sources
}

// A sourceFeed tells a reducer of finished maps.
type sourceFeed chan []Source

func feedOf(sources ...Source) sourceFeed {
	n := make(sourceFeed, 1024)
	n <- sources
	return n
}

func listOf(sources ...Source) SourceList { return ListSources(slices.Values(sources)) }

func (n sourceFeed) next(ctx context.Context) (SourceList, error) {
	select {
	case sources := <-n:
		return listOf(sources...), nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// reducer starts a reducer that reads the sources, unless options has a Sources function already.
func (r *testNode) reducer(ctx context.Context, options *ReduceOptions, sources []Source) (*Reducer, error) {
	r.fill(&options.Options)
	options.Job = "job"
	if options.Transport == nil {
		options.Transport = r.server.Client().Transport
	}
	if options.Sources == nil {
		options.Maps, options.Sources = len(sources), feedOf(sources...).next
	}
	return NewReducer(ctx, *options)
}

func (r *testNode) tryReduce(options ReduceOptions, sources []Source) ([]record, Stats, error) {
	r.Helper()
	reducer, err := r.reducer(r.Context(), &options, sources)
	if err != nil {
		return nil, Stats{}, err
	}
	defer r.wantFiles(options.Dir)
	defer reducer.Close()
	records, err := readAll(reducer)
	return records, reducer.Stats(), err
}

func readAll(reducer *Reducer) (records []record, err error) {
	stream, err := reducer.Merge()
	if err != nil {
		return nil, err
	}
	for stream.Next() {
		records = append(records, record{string(stream.Key()), string(stream.Value())})
	}
	return records, stream.Err()
}

// reduce runs a reducer, checks its records, and returns its stats.
func (r *testNode) reduce(options ReduceOptions, sources []Source, want []record) Stats {
	r.Helper()
	got, stats, err := r.tryReduce(options, sources)
	if err != nil {
		r.Fatal(err)
	}
	r.wantRecords(got, want)
	return stats
}

func (r *testNode) wantRecords(got, want []record) {
	r.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			r.Fatalf("record %d is %.80q, want %.80q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		r.Fatalf("got %d records, want %d", len(got), len(want))
	}
}

func (r *testNode) wantFiles(dir string, want ...string) {
	r.Helper()
	var got []string
	for _, entry := range must(os.ReadDir(dir)) {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		r.Errorf("the folder holds %q, want %q", got, want)
	}
}

// sorted returns what the engine must yield, computed by a plain stable sort.
func sorted(splits ...[]record) []record {
	all := slices.Concat(splits...)
	slices.SortStableFunc(all, func(a, b record) int { return strings.Compare(a.key, b.key) })
	return all
}

// folded folds sorted records.
func folded(combiner Combiner, records []record) (out []record) {
	for start, end := 0, 0; start < len(records); start = end {
		sum, spare := []byte(records[start].value), []byte(nil)
		for end++; end < len(records) && records[end].key == records[start].key; end++ {
			sum, spare = must(combiner.fold(spare[:0], sum, []byte(records[end].value))), sum
		}
		out = append(out, record{records[start].key, string(sum)})
	}
	return out
}

func concatenate(dst, a, b []byte) ([]byte, error) { return append(append(dst, a...), b...), nil }

func add(a, b uint64) uint64 { return a + b }

// streamOf is a stream combiner that folds each key and, like awk, emits in an order of its own.
func streamOf(fold Combiner) func(context.Context, int, *Stream, func(key, value []byte) error) error {
	return func(_ context.Context, _ int, in *Stream, emit func(key, value []byte) error) error {
		var sums [][2][]byte
		for in.NextGroup() {
			in.NextValue()
			sum := bytes.Clone(in.Value())
			for in.NextValue() {
				sum = must(fold.fold(nil, sum, in.Value()))
			}
			sums = append(sums, [2][]byte{bytes.Clone(in.GroupKey()), sum})
		}
		for _, sum := range slices.Backward(sums) {
			if err := emit(sum[0], sum[1]); err != nil {
				return err
			}
		}
		return nil
	}
}

// makeSplits returns splits of 100-byte records over so many distinct keys. Each value tells where it came from.
func makeSplits(maps, records, keys int) [][]record {
	random := rand.New(rand.NewPCG(1, 2))
	splits := make([][]record, maps)
	for m := range splits {
		for i := range records {
			splits[m] = append(splits[m], record{fmt.Sprintf("%010d", random.IntN(keys)), fmt.Sprintf("%044d%044d", m, i)})
		}
	}
	return splits
}
