package twin

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// skewedRows returns 30 MB of rows, of which 70% have the key "m". The others have keys on both sides of it.
func skewedRows() (rows []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 60_000 {
		key := "m"
		if random.IntN(10) < 3 {
			key = string("amz"[random.IntN(3)]) + fmt.Sprint(random.IntN(9))
		}
		rows = append(rows, fmt.Sprintf("%s,%d%s\n", key, i, strings.Repeat("x", 500)))
	}
	return rows
}

// rowsOfParts returns the rows of some parts in order, and fails if one has more than that many.
func rowsOfParts(t *testing.T, parts map[string]string, most int) (rows []string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if lines := slices.Collect(strings.Lines(parts[name])); len(lines) > most {
			t.Errorf("%s has %d rows, and should have at most %d", name, len(lines), most)
		} else if strings.HasPrefix(name, "part-") {
			rows = append(rows, lines[1:]...)
		}
	}
	return rows
}

func TestAHotKeyIsSharedAmongReducers(t *testing.T) {
	rows := skewedRows()
	keyOf := func(row string) string { return row[:strings.IndexByte(row, ',')] }
	run := func(t *testing.T, command ...string) *clustertest.Cluster {
		c := clustertest.New(t)
		c.Write("in/1.csv", "k,v\n"+strings.Join(rows[:len(rows)/3], ""))
		c.Write("in/2.csv", "k,v\n"+strings.Join(rows[len(rows)/3:], ""))
		c.Write("with.csv", "k,w\nm,1\nm,2\na1,3\nb,4\n")
		execute(t, c, slices.Concat([]string{"run"}, command, []string{"-i", "in", "--reducers=8"}))
		return c
	}
	t.Run("sort", func(t *testing.T) {
		want := slices.Clone(rows)
		slices.SortStableFunc(want, func(a, b string) int { return strings.Compare(keyOf(a), keyOf(b)) })
		if got := rowsOfParts(t, run(t, "sort", "--by=k").Files("out"), len(want)/4); !slices.Equal(got, want) {
			t.Error("the rows are not in the order of their keys, and then of the input")
		}
	})
	t.Run("partition", func(t *testing.T) {
		var want []string
		for _, row := range rows {
			if keyOf(row) == "m" {
				want = append(want, row[2:])
			}
		}
		if got := rowsOfParts(t, run(t, "copy", "--partition-by=k").Files("out/k=m"), len(rows)/4); !slices.Equal(got, want) {
			t.Error("the folder's rows are not those of the input, in order")
		}
	})
	for _, how := range []string{"left", "semi"} {
		t.Run(how+" join", func(t *testing.T) {
			var want []string
			for _, row := range rows {
				tails, matched := map[string][]string{"m": {"1", "2"}, "a1": {"3"}}[keyOf(row)]
				if how == "semi" && matched {
					want = append(want, row)
				} else if !matched {
					tails = []string{""}
				}
				for i := 0; i < len(tails) && how == "left"; i++ {
					want = append(want, strings.TrimSuffix(row, "\n")+","+tails[i]+"\n")
				}
			}
			got := rowsOfParts(t, run(t, "join", "--with", "with.csv", "--on=k", "--how="+how, "-Djoin.small=0").Files("out"), len(want)/4)
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("the %d joined rows are not the %d that match", len(got), len(want))
			}
		})
	}
}
