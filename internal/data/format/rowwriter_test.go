package format

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestRowsAreWrittenAsTheStandardLibraryWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	text := func() string {
		return randomText(random, 4, "a", ",", "\t", `"`, "\n", "\r", " ", `\.`, "\u00a0", "\v", "\b", "\f", "\x00", "\x7f", "<", "\u2028", "\u2029", "…", "\ud7ff")
	}
	columns := []Column{{Name: "a"}, {Name: "b"}}
	for i := range 2000 {
		row := []string{text(), text()}
		if i < 6 { // Long rows are written in another way.
			row[i%2] = strings.Repeat(row[i%2]+"\u2028é", 220_000)
		}
		for _, kind := range []string{spec.CSV, spec.TSV, spec.JSONL} {
			var want strings.Builder
			var err error
			if kind == spec.JSONL {
				encoder := json.NewEncoder(&want)
				encoder.SetEscapeHTML(false)
				err = encoder.Encode(map[string]string{"a": row[0], "b": row[1]})
			} else {
				w := csv.NewWriter(&want)
				w.Comma = rune(SeparatorOf(kind)[0])
				if err = w.WriteAll([][]string{{"a", "b"}}); row[0]+row[1] == "" {
					want.WriteString(`""`) // encoding/csv writes a bare separator, which readers take for no row
				}
				err = cmp.Or(err, w.WriteAll([][]string{row}))
			}
			if got := writeRows(t, kind, columns, row); err != nil || got != want.String() {
				t.Fatalf("%s of %.200q: got %.200q, want %.200q (%v)", kind, row, got, want.String(), err)
			}
		}
	}
}
