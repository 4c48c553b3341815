package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"

	"github.com/shuffled/shuffled/internal/data/row"
)

// table holds the text of each value of some columns. That of null is "null".
type table struct {
	schema Schema
	texts  [][]string
}

// randomTable has a column of each way to store values. Each has stretches of nulls, of few values and of many.
func randomTable(t testing.TB, rows int) (tab table) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range []struct {
		typeName string
		text     func(n int64) string
	}{
		{"int64", func(n int64) string { return fmt.Sprint(n) }},
		{"int32", func(n int64) string { return fmt.Sprint(int32(n)) }},
		{"uint32", func(n int64) string { return fmt.Sprint(uint32(n)) }},
		{"uint64", func(n int64) string { return fmt.Sprint(uint64(n)) }},
		{"bool", func(n int64) string { return fmt.Sprint(n%2 == 0) }},
		{"float", func(n int64) string { return fmt.Sprintf("%d.5", int16(n)) }},
		{"double", func(n int64) string { return fmt.Sprintf("%d.25", int32(n)) }},
		{"decimal(30,1)", func(n int64) string { return fmt.Sprintf("%d.7", n) }},
		{"string", func(n int64) string { return strings.Repeat(strconv.FormatUint(uint64(n), 36), int(uint64(n)%11)) }},
	} {
		column, err := Typed(c.typeName, c.typeName)
		if err != nil {
			t.Fatal(err)
		}
		var texts []string
		for len(texts) < rows {
			nulls, shift := []int{0, 0, 0, 5, 10}[random.IntN(5)], []int{0, 0, 20, 40, 61}[random.IntN(5)]
			for range random.IntN(rows/20 + 2) {
				if texts = append(texts, c.text(int64(random.Uint64())>>shift)); random.IntN(10) < nulls {
					texts[len(texts)-1] = "null"
				}
			}
		}
		tab.schema.Columns, tab.texts = append(tab.schema.Columns, column), append(tab.texts, texts[:rows])
	}
	return tab
}

// write returns the table as a file, with small pages and dictionaries, and with row groups of so many rows.
func (tab *table) write(t testing.TB, groupRows int) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file, &tab.schema, "")
	if err != nil {
		t.Fatal(err)
	}
	w.pages.pageSize = 4 << 10
	for i := range tab.texts[0] {
		var segments []byte
		for c, texts := range tab.texts {
			value := row.Value{Kind: row.Text, Bytes: []byte(texts[i])}
			if texts[i] == "null" {
				value = row.Value{}
			}
			if segments, err = tab.schema.Columns[c].AppendValue(segments, value); err != nil {
				t.Fatal(err)
			}
		}
		if err = w.Write(segments); err == nil && (i+1)%groupRows == 0 {
			err = errors.Join(w.splitBatch(), w.endGroup())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func textOf(value row.Value) string {
	if value.Kind == row.Null {
		return "null"
	}
	return string(value.Bytes)
}

func TestRowsValuesAndVectorsGiveBackWhatWasWritten(t *testing.T) {
	tab := randomTable(t, 9000)
	data := tab.write(t, 4000)
	like := &Schema{Columns: append(slices.Clone(tab.schema.Columns), Column{Name: "missing", Optional: true, Type: tab.schema.Columns[0].Type})}
	tab.texts = append(tab.texts, slices.Repeat([]string{"null"}, 9000))
	var paths []Path
	for i := range like.Columns {
		paths = append(paths, Path{i})
	}
	vectors := []int{0, 1, len(paths) - 1}
	for _, whole := range []bool{false, true} {
		f, err := Open(bytes.NewReader(data), int64(len(data)), len(paths))
		if err == nil {
			err = f.Select(Selection{Like: like, Paths: paths, Vectors: vectors, Whole: whole})
		}
		var batch, fromRow row.Batch
		projector, number := NewProjector(like, paths), 0
		for g := 0; err == nil && g < len(f.Groups()); g++ {
			for err = f.Enter(f.Groups()[g]); err == nil && f.HasRows(); {
				_, err = f.Read(&batch, 20<<10)
				for i := 0; err == nil && i < batch.Len(); i, number = i+1, number+1 {
					fromRow.Reset(len(paths))
					projector.Add(&fromRow, batch.Rows[i], 0)
					for c, value := range batch.ValuesOf(i) {
						want, wantInRow := tab.texts[c][number], tab.texts[c][number]
						if v := batch.Vectors[c]; slices.Contains(vectors, c) {
							if value = (row.Value{}); v.Nulls == nil || !v.Nulls[i] {
								value = row.Value{Kind: row.Number, Bytes: strconv.AppendInt(nil, v.Integers[i], 10)}
							}
							if !whole {
								wantInRow = "null"
							}
						}
						if textOf(value) != want || textOf(fromRow.Values[c]) != wantInRow || batch.Offsets[i] != int64(number+1) {
							t.Fatalf("row %d, column %d: %q, and %q in the row; want %q", number, c, textOf(value), textOf(fromRow.Values[c]), want)
						}
					}
				}
			}
		}
		if err != nil || number != 9000 {
			t.Fatalf("read %d rows, and %v", number, err)
		}
	}
}

func TestStatisticsAreThoseThatTheLibraryFindsInThePages(t *testing.T) {
	tab := randomTable(t, 9000)
	data := tab.write(t, 2000)
	file, err := pq.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	for g, group := range file.RowGroups() {
		for c, chunk := range group.ColumnChunks() {
			all, values, pages := []pq.Value{}, make([]pq.Value, group.NumRows()), chunk.Pages()
			for page, err := pages.ReadPage(); !errors.Is(err, io.EOF); page, err = pages.ReadPage() {
				if err != nil {
					t.Fatal(err)
				}
				n, _ := page.Values().ReadValues(values) // It gives io.EOF with the last values.
				all = append(all, pq.Row(values[:n]).Clone()...)
			}
			pages.Close()
			all = slices.DeleteFunc(all, pq.Value.IsNull)
			got, compare := file.Metadata().RowGroups[g].Columns[c].MetaData.Statistics, chunk.Type().Compare
			least, greatest := slices.MinFunc(all, compare).Bytes(), slices.MaxFunc(all, compare).Bytes()
			if !bytes.Equal(got.MinValue, least) || !bytes.Equal(got.MaxValue, greatest) || got.NullCount != group.NumRows()-int64(len(all)) {
				t.Errorf("group %d, %s: %x to %x with %d nulls, want %x to %x", g, tab.schema.Columns[c].Name, got.MinValue, got.MaxValue, got.NullCount, least, greatest)
			}
		}
	}
}

func TestStatisticsMisleadNoReader(t *testing.T) {
	double, _ := Typed("", "double")
	for _, c := range []struct {
		value float64
		want  string
	}{{math.NaN(), " "}, {0, "0000000000000080 0000000000000000"}} {
		s := statistics{Type: &double.Type}
		s.add([]int64{0, int64(math.Float64bits(c.value))}, nil)
		if least, greatest := s.bounds(); fmt.Sprintf("%x %x", least, greatest) != c.want {
			t.Errorf("0 and %v: %x to %x, want %s", c.value, least, greatest, c.want)
		}
	}
	text, _ := Typed("", "string")
	s := statistics{Type: &text.Type}
	s.add(nil, [][]byte{[]byte("a"), bytes.Repeat([]byte("b"), 2*maxStatistic)})
	if least, greatest := s.bounds(); least != nil || greatest != nil {
		t.Errorf("a long value gives the bounds %.10q and %.10q", least, greatest)
	}
}

// FuzzRead checks that whatever can be read can also be written, and gives the same rows again.
func FuzzRead(f *testing.F) {
	tab := randomTable(f, 30)
	f.Add(tab.write(f, 20))
	f.Fuzz(func(t *testing.T, data []byte) {
		schema, rows, err := readRows(data, 0)
		if err != nil || len(schema.Columns) == 0 {
			return
		}
		var file bytes.Buffer
		w, err := NewWriter(&file, schema, "")
		for i := 0; i < len(rows) && err == nil; i++ {
			schema.AppendJSON(nil, rows[i])
			err = w.Write(rows[i])
		}
		if err != nil || w.Close() != nil {
			return
		}
		if _, again, err := readRows(file.Bytes(), 0); err != nil || !slices.EqualFunc(rows, again, bytes.Equal) {
			t.Fatalf("%d rows came back as %d others, and %v", len(rows), len(again), err)
		}
	})
}
