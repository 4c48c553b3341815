package table

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestAStreamedRowHasTheBytesOfAnAppendedOne(t *testing.T) {
	table := func(dialect csv.Dialect) form { return form{Kind: spec.CSV, Header: csv.Header{Dialect: dialect}} }
	forms := []form{
		{Kind: spec.Text}, {Kind: spec.JSONL}, table(csv.Standard(",")), table(csv.Standard("§")),
		table(csv.Dialect{Separator: ",", Quote: '"', Escape: '\\'}), table(csv.Dialect{Separator: ",", Escape: '\\'}), table(csv.Dialect{Separator: ","}),
	}
	pieces := []string{"a", " ", "\t", ",", "§", `"`, `\`, "\n", "\x01", "\x1f", "é", "😀", "\xed\xb3\xbc", "\xff"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		fields := make([]row.Field, 1+random.IntN(3))
		for i := range fields {
			text := []byte{}
			for range random.IntN(4) {
				text = append(text, pieces[random.IntN(len(pieces))]...)
			}
			if random.IntN(50) == 0 { // It is escaped in several steps.
				text = bytes.Repeat(text, 20_000)
			}
			kind := []row.Kind{row.Null, row.Text, row.String, row.Number}[random.IntN(4)]
			if fields[i] = (row.Field{Name: []byte("n\""), Value: row.Value{Kind: kind, Bytes: text}}); random.IntN(4) == 0 {
				fields[i].Raw = text
			}
		}
		for _, f := range forms {
			want, refused := f.appendRow(nil, fields)
			if err := f.checkRow(fields); (err == nil) != (refused == nil) {
				t.Fatalf("%+v, %.80q: the check says %v, and appending %v", f.Dialect, fields[0].Bytes, err, refused)
			}
			var got bytes.Buffer
			w := bufio.NewWriter(&got)
			if f.streamRow(w, fields); refused == nil && (w.Flush() != nil || !bytes.Equal(got.Bytes(), want)) {
				t.Fatalf("%s %+v: got %.80q, want %.80q", f.Kind, f.Dialect, got.Bytes(), want)
			}
		}
	}
}
