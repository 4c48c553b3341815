package csv

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/row"
)

func TestRemoverLeavesTheOtherFieldsAsTheyWere(t *testing.T) {
	random, d := rand.New(rand.NewPCG(1, 2)), Standard(",")
	spellings := []string{"", "", "a", "007", "b c", `"x"`, `"p,q"`, `"""\n"`}
	for range 20_000 {
		all := make([]string, 2+random.IntN(4))
		for i := range all {
			all[i] = spellings[random.IntN(len(spellings))]
		}
		removed, gone := random.Perm(len(all))[:1+random.IntN(len(all)-1)], map[int]bool{}
		for _, at := range removed {
			gone[at] = true
		}
		var kept []row.Field
		for i, field := range all {
			if !gone[i] {
				kept = append(kept, row.Field{Raw: []byte(field)})
			}
		}
		want, _ := d.AppendRow(nil, kept)
		if got, err := NewRemover(d, len(all), removed).Append(nil, []byte(strings.Join(all, ","))); string(got) != string(want) || err != nil {
			t.Fatalf("%q without %v is %q (%v), want %q", all, removed, got, err, want)
		}
	}
}
