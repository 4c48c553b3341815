package csv

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/row"
)

func TestAppendWithoutLeavesTheOtherFieldsAsTheyWere(t *testing.T) {
	random, d := rand.New(rand.NewPCG(1, 2)), Standard(",")
	located := []string{"a", "007", "b c", `"x"`, `"p,q"`}
	spellings := append([]string{"", "", `"""\n"`}, located...)
	for range 5000 {
		all := make([]string, 2+random.IntN(4))
		for i := range all {
			all[i] = spellings[random.IntN(len(spellings))]
		}
		removed := slices.Sorted(slices.Values(random.Perm(len(all))[:1+random.IntN(len(all)-1)]))
		batch, data := row.Batch{Width: len(removed)}, []byte(strings.Join(all, ",")+strings.Repeat("\n", 64*random.IntN(2)))
		if NewParser(d, len(all), removed).Parse(&batch, data, 1, 0, true); batch.Len() == 0 {
			continue
		}
		var kept []string
		wantOK := true
		for i, field := range all {
			if slices.Contains(removed, i) {
				wantOK = wantOK && slices.Contains(located, field)
			} else {
				kept = append(kept, field)
			}
		}
		want := strings.Join(kept, ",")
		if wantOK = wantOK && strings.Trim(want, ",") != ""; !wantOK {
			want = ""
		}
		if got, ok := d.AppendWithout(nil, batch.Rows[0], batch.Values); string(got) != want || ok != wantOK {
			t.Fatalf("%q without %v is %q (%v), want %q", all, removed, got, ok, want)
		}
	}
}
