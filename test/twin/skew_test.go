package twin

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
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

// rowsOfParts returns the rows of some parts in order, without their headers, and fails if one has more than that many.
func rowsOfParts(t *testing.T, parts map[string]string, most, headers int) (rows []string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if lines := slices.Collect(strings.Lines(parts[name])); len(lines) > most {
			t.Errorf("%s has %d rows, and should have at most %d", name, len(lines), most)
		} else if strings.HasPrefix(name, "part-") {
			rows = append(rows, lines[min(headers, len(lines)):]...)
		}
	}
	return rows
}

func keyOf(row string) string { return row[:strings.IndexByte(row, ',')] }

func TestAHotKeyIsCutIntoRanges(t *testing.T) {
	t.Parallel()
	rows, c := skewedRows(), clustertest.New(t)
	c.Write("in/1.csv", "k,v\n"+strings.Join(rows[:len(rows)/3], ""))
	c.Write("in/2.csv", "k,v\n"+strings.Join(rows[len(rows)/3:], ""))
	var packed strings.Builder
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if _, err := io.WriteString(packer, "k,v\n"+strings.Join(rows, "")); errors.Join(err, packer.Close()) != nil {
		t.Fatal("cannot compress")
	}
	c.Write("in.csv.gz", packed.String())

	sorted := slices.Clone(rows)
	slices.SortStableFunc(sorted, func(a, b string) int { return strings.Compare(keyOf(a), keyOf(b)) })
	for _, input := range []string{"in", "in.csv.gz", "in --cache=cache"} {
		parts := execute(t, c, strings.Fields("run sort --by=k --reducers=8 --overwrite "+input))
		if got := rowsOfParts(t, parts, len(rows)/4, 1); !slices.Equal(got, sorted) {
			t.Error("the rows are not in the order of their keys, and then of the input")
		}
	}

	var folder []string
	for _, row := range rows {
		if keyOf(row) == "m" {
			folder = append(folder, row[2:])
		}
	}
	execute(t, c, strings.Fields("run copy --partition-by=k --reducers=8 --overwrite in"))
	if got := rowsOfParts(t, c.Files("out/k=m"), len(rows)/4, 1); !slices.Equal(got, folder) {
		t.Error("the folder's rows are not those of the input, in order")
	}
}

func TestAHotLineIsCutIntoRanges(t *testing.T) {
	t.Parallel()
	hot := strings.Repeat("m", 200)
	endings := []string{"\x00", "\x00\x00", "\x00\x00\x00\x00\x00a", "\x00\xff", "\x01", "\t", "m"}
	random := rand.New(rand.NewPCG(1, 2))
	var lines []string
	for i := range 140_000 {
		switch kind := random.IntN(10); {
		case kind < 7 || i < 100: // Zero bytes near its top would make the file a binary one.
			lines = append(lines, hot)
		case kind == 7:
			lines = append(lines, hot+endings[random.IntN(len(endings))])
		default:
			lines = append(lines, fmt.Sprint(hot[:random.IntN(len(hot))], string("az"[kind-8]), i))
		}
	}
	c := clustertest.New(t)
	c.Write("in.txt", strings.Join(lines, "\n"))
	slices.Sort(lines)
	for _, flags := range [][]string{nil, {"--where", "line != 'x'"}} {
		parts := execute(t, c, append(strings.Fields("run sort in.txt --reducers=8 --overwrite"), flags...))
		if got := rowsOfParts(t, parts, len(lines)/4, 0); strings.Join(got, "") != strings.Join(lines, "\n")+"\n" {
			t.Error("the lines are not those of the input, in order")
		}
	}
}

// naiveJoin joins CSV rows of a key and a value, and counts each side's rows that have no match.
func naiveJoin(how string, left, right []string) (joined []string, leftAlone, rightAlone int64) {
	tails, inLeft := map[string][]string{}, map[string]bool{}
	for _, row := range right {
		tails[keyOf(row)] = append(tails[keyOf(row)], row[len(keyOf(row)):])
	}
	for _, row := range left {
		matches := tails[keyOf(row)]
		if inLeft[keyOf(row)] = true; matches == nil {
			leftAlone++
		}
		if how == "semi" && matches != nil || how == "anti" && matches == nil {
			joined = append(joined, row)
		} else if how == "full" && matches == nil {
			matches = []string{",\n"}
		}
		for i := 0; how == "full" && i < len(matches); i++ {
			joined = append(joined, strings.TrimSuffix(row, "\n")+matches[i])
		}
	}
	for _, row := range right {
		if inLeft[keyOf(row)] {
			continue
		}
		if rightAlone++; how == "full" {
			joined = append(joined, strings.Replace(row, ",", ",,", 1))
		}
	}
	return joined, leftAlone, rightAlone
}

func TestAJoinSharesAHotKey(t *testing.T) {
	t.Parallel()
	tables := map[string][]string{"hot": skewedRows(), "matching": {"m,1\n", "m,2\n", "a1,3\n", "b,4\n"}, "other": {"a1,3\n", "b,4\n"}}
	c := clustertest.New(t)
	for name, rows := range tables {
		c.Write(name+".csv", "k,v\n"+strings.Join(rows, ""))
	}
	for _, join := range []string{
		"hot full matching", "hot full other", "hot semi matching", "hot anti other",
		"matching full hot", "other full hot", "matching semi hot", "matching anti hot", "other anti hot",
	} {
		words := strings.Fields(join)
		status := c.Job("run", "join", words[0]+".csv", "--how", words[1], "--with", words[2]+".csv", "--on=k",
			"--reducers=8", "-Djoin.small=0", "-o", "out", "--overwrite")
		want, leftAlone, rightAlone := naiveJoin(words[1], tables[words[0]], tables[words[2]])
		got := rowsOfParts(t, c.Files("out"), max(10, len(want)/4), 1)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: the %d rows are not the %d of a naive join", join, len(got), len(want))
		}
		if l, r := status.Counters[spec.UnmatchedLeftRows], status.Counters[spec.UnmatchedRightRows]; l != leftAlone || r != rightAlone {
			t.Errorf("%s: %d and %d rows count as unmatched, and should be %d and %d", join, l, r, leftAlone, rightAlone)
		}
	}
}

func TestAHotJoinDoesNotDependOnTheSplitsOfAnEarlierStep(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Write("in.csv", "k,v\n"+strings.Join(skewedRows(), ""))
	c.Write("with.csv", "k,w\nm,1\n")
	c.Write("job.yaml", "steps:\n  - {name: all, job: copy}\n  - {name: joined, job: join, with: with.csv, on: k, reducers: 8}\n")
	join := func(splitSize string) map[string]string {
		return execute(t, c, strings.Fields("run job.yaml -i in.csv -Djoin.small=0 --overwrite --split-size="+splitSize))
	}
	parts := join("5MiB")
	if rowsOfParts(t, parts, 15_000, 1); !maps.Equal(parts, join("12MiB")) {
		t.Error("the parts differ")
	}
}

func TestAJoinKeepsTheRowsOfAKeyThatOnlySeemsHot(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	quoted := "q,\"" + strings.Repeat("m,"+strings.Repeat("x", 100)+"\n", 10_000) + "\"\n"
	c.Write("in.csv", "k,v\n"+strings.Repeat(quoted, 24))
	c.Write("with.csv", "k,w\nm,1\n")
	parts := execute(t, c, strings.Fields("run join in.csv --with with.csv --on=k --how=right --reducers=8"))
	if got := rowsOfParts(t, parts, 2, 1); !slices.Equal(got, []string{"m,,1\n"}) {
		t.Errorf("got %q", got)
	}
}
