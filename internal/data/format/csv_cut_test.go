package format

import (
	stdcsv "encoding/csv"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/spec"
)

// checkEveryCut compares the rows of a valid file, cut in every way, with those that encoding/csv reads.
// It returns how many of the cuts had a wrong guess.
func checkEveryCut(t *testing.T, content string) (miscuts int) {
	t.Helper()
	defer func(was int64) { lookBack = was }(lookBack)
	records, err := stdcsv.NewReader(strings.NewReader(content)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, record := range records[1:] {
		want = append(want, string(block.AppendEscaped(append(block.AppendEscaped(nil, []byte(record[0])), '\t'), []byte(record[1]))))
	}
	store := storeOf("/in.csv", content)
	for size := range int64(len(content)) {
		lookBack = size % 13
		format := spec.InputFormat{Kind: spec.CSV, Separator: ",", Header: spec.HasHeader}
		got, err := readChecked(t, store, format, size+1)
		if errors.Is(err, ErrMiscut) {
			miscuts++
			format.ExactCuts = true
			got, err = readChecked(t, store, format, size+1)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q in splits of %d gives %q, %v; want %q", content, size+1, got, err, want)
		}
	}
	return miscuts
}

// readChecked reads the last split first, as a cluster may, and stops at the first error.
func readChecked(t *testing.T, store Store, format spec.InputFormat, size int64) (lines []string, _ error) {
	for _, split := range slices.Backward(plan(t, store, format, size).Splits) {
		records, _, err := readSplits(t, store, Tolerance{}, split)
		if err != nil {
			r := NewReader(t.Context(), store, split, Tolerance{})
			defer r.Close()
			return nil, r.CheckCuts(err)
		}
		lines = append(texts(records), lines...)
	}
	return lines, nil
}

func twoColumns(cells []string) string {
	var file strings.Builder
	w := stdcsv.NewWriter(&file)
	_ = w.Write([]string{"a", "b"}) // A Builder takes every write.
	for i := 0; i+1 < len(cells); i += 2 {
		if strings.Trim(cells[i]+cells[i+1], " \t") != "" {
			_ = w.Write(cells[i : i+2])
		}
	}
	w.Flush()
	return file.String()
}

func TestACutTableHasTheRowsOfTheWhole(t *testing.T) {
	random, miscuts := rand.New(rand.NewPCG(7, 7)), 0
	for range 30 {
		var cells []string
		for range 16 {
			cells = append(cells, randomText(random, 5, "x", ",", "\"", "\n", "1,2\n", " "))
		}
		miscuts += checkEveryCut(t, twoColumns(cells))
	}
	if miscuts == 0 {
		t.Error("no guess was wrong, so exact cuts were not tried")
	}
}

func FuzzCuts(f *testing.F) {
	f.Add("1|2,3\n4,5\n6,7\n|\"|,")
	f.Fuzz(func(t *testing.T, cells string) {
		// encoding/csv changes CRLF within a field, and each size costs a plan.
		if !strings.Contains(cells, "\r") && len(cells) < 200 && !slices.ContainsFunc([]byte(cells), isControl) {
			checkEveryCut(t, twoColumns(strings.Split(cells, "|")))
		}
	})
}

func TestAMapThatStopsEarlyStillChecksItsEnd(t *testing.T) {
	defer func(was int64) { lookBack = was }(lookBack)
	lookBack = 4
	store := storeOf("/in.csv", twoColumns([]string{"1", strings.Repeat("2,3\n", 20), "4", "5"}))
	r := NewReader(t.Context(), store, plan(t, store, csvFormat, 40).Splits[0], Tolerance{})
	defer r.Close()
	if err := r.CheckCuts(nil); !errors.Is(err, ErrMiscut) {
		t.Errorf("got %v", err)
	}
}
