package parquet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/data/row"
)

func TestASurveyFindsATypeThatChangesNoValue(t *testing.T) {
	for _, c := range []struct {
		texts []string
		want  string
	}{
		{[]string{"1", "-9223372036854775808"}, "int64"},
		{[]string{"1", "1.5", "2.5e-3"}, "double"},
		{[]string{"9007199254740993", "0.5"}, "decimal(38,1)"},
		{[]string{"0.1234567890123456789"}, "decimal(38,19)"},
		{[]string{"1e-400"}, "string"},
		{[]string{"1", "007"}, "string"},
		{[]string{"12E4"}, "string"},
		{[]string{"2026-01-31", "2026-02-30"}, "string"},
		{[]string{"2026-01-31T10:00:00.5Z"}, "timestamptz"},
		{[]string{"2026-01-31T10:00:00+02:00"}, "string"},
		{[]string{"2026-01-31 10:00:00.000000001"}, "string"},
	} {
		var all Survey
		for _, text := range c.texts {
			var one Survey
			one.Add(row.Value{Kind: row.Text, Bytes: []byte(text)})
			all.Merge(&one)
		}
		if got := all.typeName(); got != c.want {
			t.Errorf("%q: %s, want %s", c.texts, got, c.want)
		}
	}
}

// readRows returns a file's rows, from that row of each row group on.
func readRows(data []byte, from int64) (_ *Schema, rows [][]byte, err error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)), 1)
	if err == nil {
		err = f.Select(Selection{Like: &f.Schema, Whole: true})
	}
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	var batch row.Batch
	for _, g := range f.Groups() {
		if err = f.Enter(g); err == nil {
			err = f.Sample(g, from)
		}
		for err == nil && f.HasRows() {
			_, err = f.Read(&batch, 1000)
			for i := 0; err == nil && i < batch.Len(); i++ {
				rows = append(rows, bytes.Clone(batch.Rows[i]))
			}
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return &f.Schema, rows, nil
}

// readAll is readRows with the rows as JSON.
func readAll(data []byte, from int64) (lines []string, err error) {
	schema, rows, err := readRows(data, from)
	for _, segments := range rows {
		lines = append(lines, string(schema.AppendJSON(nil, segments)))
	}
	return lines, err
}

func TestADamagedFileNeverPanicsAndADamagedPageIsNoticed(t *testing.T) {
	var want []string
	var all Survey
	for i := range 300 {
		want = append(want, fmt.Sprintf(`{"id":%d,"tags":[{"s":"x%d"},null],"f":%d.5}`, i, i%7, i))
		all.Add(row.Value{Kind: row.Nested, Bytes: []byte(want[i])})
	}
	var file bytes.Buffer
	schema := &Schema{Columns: all.Column("").Fields}
	w, err := NewWriter(&file, schema, "")
	for i := 0; i < len(want) && err == nil; i++ {
		var segments []byte
		if segments, err = AppendObject(nil, schema.Columns, []byte(want[i])); err == nil {
			err = w.Write(segments)
		}
	}
	if err != nil || w.Close() != nil {
		t.Fatal("writing failed: ", err)
	}
	for _, from := range []int64{0, 1, 200, 300} {
		if got, err := readAll(file.Bytes(), from); err != nil || !slices.Equal(got, want[from:]) {
			t.Fatalf("from row %d: read %d rows, and %v", from, len(got), err)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		damaged, at := bytes.Clone(file.Bytes()), random.IntN(file.Len())
		damaged[at] ^= byte(1 + random.IntN(255))
		// The footer has no checksum, so only in the first half, which is pages, must a change be noticed.
		if got, err := readAll(damaged, 0); err == nil && at < len(damaged)/2 && !slices.Equal(got, want) {
			t.Errorf("a change of byte %d gave other rows", at)
		}
	}
}
