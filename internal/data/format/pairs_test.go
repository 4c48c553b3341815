package format

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/format/pairs"
	"github.com/shuffled/shuffled/internal/spec"
)

var pairsFormat = spec.InputFormat{Kind: spec.Pairs}

// writePairs writes records that are given as key=value.
func writePairs(t *testing.T, records ...string) string {
	var file strings.Builder
	w := pairs.NewWriter(&file)
	for _, record := range records {
		key, value, _ := strings.Cut(record, "=")
		if err := w.Write([]byte(key), []byte(value)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestPairsAreReadOnceAtAnySplitSize(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	// The second fills a page exactly, and the next two leave a record's lengths across two pages.
	files := [][]string{nil}
	for spare := range 3 {
		files = append(files, []string{"=" + strings.Repeat("v", pairs.PagePayload-4-spare), "k=" + strings.Repeat("v", 200)})
	}
	files = append(files, files[1][:1])
	for range 10 {
		var records []string
		for range random.IntN(300) {
			size := []int{0, 1, 100, 1000, 1000}[random.IntN(5)]
			if random.IntN(100) == 0 {
				size = 3 * pairs.PageSize
			}
			records = append(records, randomText(random, 4, "\x00", "\n", "k")+"="+strings.Repeat("v", size))
		}
		files = append(files, records)
	}
	for _, want := range files {
		store := storeOf("/in", writePairs(t, want...))
		for _, size := range []int64{0, 1000, pairs.PageSize - 1, pairs.PageSize, pairs.PageSize + 1, 1000 + random.Int64N(3*pairs.PageSize)} {
			if got := texts(read(t, store, pairsFormat, size)); !slices.Equal(got, want) {
				t.Fatalf("in splits of %d, got %d records that differ from the %d written", size, len(got), len(want))
			}
		}
	}
}

func TestDamagedPairsAreNoticed(t *testing.T) {
	// Each record fills a page, so that only the pages' own checks can tell.
	file := writePairs(t, slices.Repeat([]string{"=" + strings.Repeat("v", pairs.PagePayload-4)}, 3)...)
	first, second := file[:pairs.PageSize], file[pairs.PageSize:2*pairs.PageSize]
	for _, damaged := range []string{
		"", first, file[:pairs.PageSize+100], file[:len(file)-1], first + file[2*pairs.PageSize:], second + first + file[2*pairs.PageSize:],
		file[:pairs.PageSize+50] + "w" + file[pairs.PageSize+51:], strings.Repeat("\x00", pairs.PageHeader),
	} {
		for _, size := range []int64{0, pairs.PageSize} {
			store := storeOf("/in", damaged)
			_, _, err := readSplits(t, store, Tolerance{Files: 1}, plan(t, store, pairsFormat, size).Splits...)
			wantFailure(t, err, spec.CauseData, "/in", "cut off or corrupt")
		}
	}
}

func TestFixedRecordsAtEverySplitSize(t *testing.T) {
	format := spec.InputFormat{Kind: spec.Fixed, RecordSize: 4}
	want := []record{{0, "\xff\xfea\n"}, {4, "\r\n\x00b"}, {8, "cdef"}}
	content := strings.Join(texts(want), "")
	for size := range int64(len(content)) {
		if got := read(t, storeOf("/in", content), format, size+1); !slices.Equal(got, want) {
			t.Errorf("in splits of %d, got %+v", size+1, got)
		}
		store := storeOf("/in", content+"gh")
		_, _, err := readSplits(t, store, Tolerance{}, plan(t, store, format, size+1).Splits...)
		wantFailure(t, err, spec.CauseData, "2 bytes into a record", "/in, offset 12")
	}
}
