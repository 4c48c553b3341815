package format

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// sketch draws splits as "a:0+10 b:0+5 | c:0+7".
func sketch(splits []Split) string {
	var drawn []string
	for _, split := range splits {
		var pieces []string
		for _, p := range split.Pieces {
			pieces = append(pieces, fmt.Sprintf("%s:%d+%d", store.Base(p.Path), p.Start, p.Length))
		}
		drawn = append(drawn, strings.Join(append(pieces, split.Hosts...), " "))
	}
	return strings.Join(drawn, " | ")
}

func sized(sizes map[string]int) *memoryStore {
	store := &memoryStore{files: map[string]string{}}
	for path, size := range sizes {
		store.files[path] = strings.Repeat("x\n", size)[:size]
	}
	return store
}

func TestCutsLargeFilesAndPacksSmallOnes(t *testing.T) {
	store := sized(map[string]int{"/a": 40, "/b": 50, "/c": 250, "/d": 30, "/e": 0, "/f": 105})
	for _, c := range []struct {
		format spec.InputFormat
		want   string
	}{
		{spec.InputFormat{}, "a:0+40 b:0+50 | c:0+100 | c:100+100 | c:200+50 d:0+30 e:0+0 | f:0+105"},
		{spec.InputFormat{Kind: spec.CSV}, "a:0+40 b:0+50 | c:2+100 | c:102+100 | c:202+48 d:0+30 e:0+0 | f:0+105"},
		{spec.InputFormat{FilePerMap: true}, "a:0+40 | b:0+50 | c:0+250 | d:0+30 | e:0+0 | f:0+105"},
	} {
		if got := sketch(plan(t, store, c.format, 100).Splits); got != c.want {
			t.Errorf("%+v:\n got %s\nwant %s", c.format, got, c.want)
		}
	}
	if got := plan(t, store, spec.InputFormat{Kind: spec.Raw}, 100).Unsplit; got != "/c" {
		t.Errorf("the unsplit file is %q", got)
	}
}

func TestInputsAreOrderedByPathAndNeverMixed(t *testing.T) {
	store := sized(map[string]int{"/a": 1, "/b": 1, "/c": 1, "node://n1/d": 1, "node://n2/e": 1})
	files, err := Expand(t.Context(), store, []spec.Input{{Path: "node:"}, {Path: "/c", Name: "other"}, {Path: "/b"}, {Path: "/a"}, {Path: "/a"}})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := Cut(t.Context(), store, files, 100)
	if got, want := sketch(plan.Splits), "a:0+1 a:0+1 b:0+1 | c:0+1 | d:0+1 | e:0+1"; err != nil || got != want || plan.Splits[1].Input != "other" {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestCutsAtBlockBoundaries(t *testing.T) {
	store := sized(map[string]int{"/a": 250})
	files := expand(t, store, spec.InputFormat{})
	files[0].BlockSize, files[0].Hosts = 100, [][]string{{"h2", "h1"}, {"h2", "h3"}, {"h4"}}
	for size, want := range map[int64]string{
		70:  "a:0+50 h1 h2 | a:50+50 h1 h2 | a:100+50 h2 h3 | a:150+50 h2 h3 | a:200+50 h4",
		220: "a:0+200 h2 | a:200+50 h4",
	} {
		if plan, err := Cut(t.Context(), store, files, size); err != nil || sketch(plan.Splits) != want {
			t.Errorf("in splits of %d: got %s, %v; want %s", size, sketch(plan.Splits), err, want)
		}
	}
}

func TestPlanningOpensNoSmallFile(t *testing.T) {
	store := &memoryStore{files: map[string]string{}}
	for i := range 25_000 {
		store.files[fmt.Sprint("/", i)] = "word\n"
	}
	if plan := plan(t, store, spec.InputFormat{}, 0); len(plan.Splits) != 3 || plan.Bytes != 125_000 || store.opens.Load() != 0 {
		t.Errorf("%d splits of %d bytes, after %d opens", len(plan.Splits), plan.Bytes, store.opens.Load())
	}
}

func TestAutomaticSplitSize(t *testing.T) {
	for size, want := range map[int64]int64{0: 4 << 20, 80 << 20: 10 << 20, 530 << 20: 53 << 20, 1 << 30: 64 << 20, 10_000 << 30: 1 << 30} {
		if got := autoSplitSize(size, SplitLimits{Ceiling: UsualSplit, Fewest: FewMaps}); got != want {
			t.Errorf("an input of %d has splits of %d, want %d", size, got, want)
		}
	}
}

func TestTooManyMaps(t *testing.T) {
	store := endlessStore{n: 1 << 40}
	_, err := Cut(t.Context(), store, expand(t, store, spec.InputFormat{}), 1)
	wantFailure(t, err, spec.CauseRequest, "1000000 maps", "--split-size")
}

func TestAnEmptyInputHasOneEmptySplit(t *testing.T) {
	store := &memoryStore{}
	if splits := plan(t, store, spec.InputFormat{}, 0).Splits; len(splits) != 1 || read(t, store, spec.InputFormat{}, 0) != nil {
		t.Errorf("got %+v", splits)
	}
}

func TestLinesPerMap(t *testing.T) {
	store := &memoryStore{files: map[string]string{"/a": utf8BOM + "1\r\n2\n\n4\r5", "/b": "", "/c": "6\n7\n"}}
	var got [][]string
	for _, split := range plan(t, store, spec.InputFormat{LinesPerMap: 2, Hadoop: true}, 0).Splits {
		records, _, err := readSplits(t, store, Tolerance{}, split)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, texts(records))
	}
	if want := [][]string{{"1", "2"}, {"", "4"}, {"5"}, {"6", "7"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	store = storeOf("/a.gz", pack(t, "gzip", "1\n"))
	_, err := Cut(t.Context(), store, expand(t, store, spec.InputFormat{LinesPerMap: 2}), 0)
	wantFailure(t, err, spec.CauseRequest, "/a.gz")
}

func TestSamplesLieAtFixedOffsets(t *testing.T) {
	var numbers strings.Builder
	for i := range 100 {
		fmt.Fprintf(&numbers, "%03d\n", i)
	}
	for _, c := range []struct {
		store *memoryStore
		n     int
		want  string
	}{
		{storeOf("/a", numbers.String()), 4, "000 001 025 026 050 051 075 076"},
		{&memoryStore{files: map[string]string{"/a": numbers.String()[:120], "/b": numbers.String()[120:]}}, 4, "000 001 025 026 050 051 075 076"},
		{storeOf("/a.gz", pack(t, "gzip", numbers.String())), 2, "000 001 002 003"},
		{storeOf("/a", "1\n2\n3\n4\n5\n"), 1000, "1 2 3 4 5"},
	} {
		splits, err := Samples(t.Context(), c.store, expand(t, c.store, spec.InputFormat{}), c.n, 8)
		if err != nil {
			t.Fatal(err)
		}
		records, _, err := readSplits(t, c.store, Tolerance{}, splits...)
		if got := strings.Join(texts(records), " "); err != nil || got != c.want {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}

func TestAFileThatChangesFailsByName(t *testing.T) {
	stores, path := store.New(store.Options{}), filepath.Join(t.TempDir(), "in [1].txt")
	defer stores.Close()
	write := func(content string) {
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	write("one\ntwo\nthree\n")
	files, err := Expand(t.Context(), stores, []spec.Input{{Path: path}})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := Cut(t.Context(), stores, files, 5)
	if err != nil {
		t.Fatal(err)
	}
	if got, _, err := readSplits(t, stores, Tolerance{}, plan.Splits...); err != nil || !slices.Equal(texts(got), []string{"one", "two", "three"}) {
		t.Fatalf("got %v, %v", got, err)
	}
	write("one\ntwo\nthree\nfour\n")
	_, _, err = readSplits(t, stores, Tolerance{Files: 1}, plan.Splits...)
	wantFailure(t, err, spec.CauseData, path, "changed")
}
