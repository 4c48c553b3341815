package twin

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// eachSeed runs a test for that many seeds, or for as many as SHUFFLED_TEST_SEEDS says. To repeat one, give its name to -run.
func eachSeed(t *testing.T, seeds int, test func(*testing.T, dice, int)) {
	t.Helper()
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("SHUFFLED_TEST_SEEDS"), fmt.Sprint(seeds)))
	if err != nil {
		t.Fatal(err)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			test(t, dice{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}, seed)
		})
	}
}

func TestRandomQueriesAgreeWithANaiveTwin(t *testing.T) {
	eachSeed(t, 120, func(t *testing.T, d dice, seed int) {
		q, c := d.query(seed), clustertest.New(t)
		command := q.prepare(d, c)
		want := q.naive()
		parts := execute(t, c, slices.Concat(command, d.tuning(len(q.input.rows))))
		q.compare(t, read(t, parts, want), want)

		// A join's order is not specified, but must be repeatable.
		if q.job == "join" && d.oneIn(2) {
			again := execute(t, c, slices.Concat(command, d.tuning(len(q.input.rows)), []string{"--overwrite"}))
			if !slices.EqualFunc(read(t, again, want).rows, read(t, parts, want).rows, func(a, b record) bool { return a.raw == b.raw }) {
				t.Error("other splits and memory gave other bytes")
			}
		}
	})
}

func TestAJoinOfAKeyWhoseRightRowsSpill(t *testing.T) {
	for seed, how := range hows {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			d, c := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), tame: true}, clustertest.New(t)
			q := &query{job: "join", how: how, on: []string{"k=key"}, limit: -1, input: d.table(4, "id", "k"), with: d.table(500, "t", "key", "id")}
			for i, r := range q.with.rows { // Two keys have over 2 MiB each, and only the first has left rows.
				r.cells["key"], r.cells["t"] = cell{field, []string{"hot", "alone"}[i%2]}, cell{field, fmt.Sprint(i, strings.Repeat("\"x\n", 3000))}
				if q.with.format == "jsonl" {
					r.cells["key"], r.cells["t"] = cell{text, r.cells["key"].text}, cell{text, r.cells["t"].text}
				}
			}
			for _, r := range q.input.rows[:2] {
				r.cells["k"] = cell{map[bool]kind{false: field, true: text}[q.input.format == "jsonl"], "hot"}
			}
			parts := execute(t, c, append(q.prepare(d, c), "-Djoin.small=0", "--reducers=1"))
			want := q.naive()
			q.compare(t, read(t, parts, want), want)
		})
	}
}

// A field that holds a long table misleads the guess at where a split's first row starts, so the step has to start again.
func TestAFieldThatHoldsATableIsNotCut(t *testing.T) {
	d := dice{Rand: rand.New(rand.NewPCG(1, 2)), tame: true}
	newTable := func(rows int) table {
		t := table{format: "csv", separator: ",", names: []string{"id", "g", "t"}}
		for i := range rows {
			cells := map[string]cell{"id": {field, fmt.Sprint(i)}, "g": d.cell("csv", "g", i), "t": {field, "plain"}}
			if i == 5 {
				cells["t"] = cell{field, strings.Repeat("-1,1,inside\n", 25_000) + "-1,1,last"}
			}
			t.rows = append(t.rows, record{cells: cells})
		}
		return t
	}
	write := func(c *clustertest.Cluster, name string, t table) string {
		content := "id,g,t\n"
		for _, r := range t.rows {
			content += d.spell(&t, t.names, r, false) + "\n"
		}
		return c.Write(name, content)
	}
	c := clustertest.Start(t, 2)
	input, with := newTable(40), newTable(8)
	left, right := write(c, "left.csv", input), write(c, "right.csv", with)
	for _, verb := range []string{"run", "submit"} {
		for _, test := range []struct {
			query
			more []string
		}{
			{query{job: "sort", by: []string{"g:desc"}}, nil},
			{query{job: "distinct", by: []string{"g"}}, nil},
			{query{job: "join", on: []string{"id"}, how: "left"}, []string{"--with", right}},
			{query{job: "join", on: []string{"id"}, how: "full"}, []string{"--with", right}},
		} {
			t.Run(verb+" "+test.job+" "+test.how, func(t *testing.T) {
				q := test.query
				q.input, q.with, q.limit = input, with, -1
				parts := execute(t, c, slices.Concat([]string{verb, q.job, left, "--split-size=100000", "--overwrite"}, q.flags(), test.more))
				want := q.naive()
				q.compare(t, read(t, parts, want), want)
			})
		}
	}
}

// prepare writes the query's inputs, and returns its command line.
func (q *query) prepare(d dice, c *clustertest.Cluster) []string {
	d.write(c, "in", &q.input)
	command := append([]string{"run", q.job, "in"}, q.flags()...)
	if q.job == "join" {
		d.write(c, "with", &q.with)
		command = append(command, "--with", "with", "-Djoin.small="+pick(d, "0", "4MiB"))
	}
	if q.with.hasDoubtfulQuotes() {
		command = append(command, "--quote", `with="`)
	}
	if q.input.hasDoubtfulQuotes() && q.with.format != "text" { // The flag would make CSV of lines.
		command = append(command, "--quote", `"`)
		if q.job == "join" && !q.with.hasHeader() { // No suffix tells the format of a folder, so it would get the flag too.
			command = append(command, "--format", "with="+q.with.format)
		}
	}
	if d.oneIn(2) {
		command = append(command, "--reducers", pick(d, "1", "2", "3", "7"))
	}
	return command
}

// execute runs a command that must succeed, and returns its output's files.
func execute(t *testing.T, c *clustertest.Cluster, command []string) map[string]string {
	t.Helper()
	t.Logf("%q", command)
	if result := c.Run(append(command, "-o", "out")...); result.Exit != 0 {
		t.Fatalf("exit status %d:\n%s", result.Exit, result.Stderr)
	}
	return c.Files("out")
}

// compare checks a result's columns and rows, and the order of the rows unless they are a join's.
func (q *query) compare(t *testing.T, got, want table) {
	t.Helper()
	if want.hasHeader() && !slices.Equal(got.names, want.names) {
		t.Fatalf("from %s and %s, the columns are %q, and should be %q", q.input.format, q.with.format, got.names, want.names)
	}
	if q.job == "join" {
		for _, rows := range [][]record{got.rows, want.rows} {
			sortRows(rows, want.names)
		}
	}
	for i := range min(len(got.rows), len(want.rows)) {
		g, w := got.rows[i], want.rows[i]
		differs := func(name string) bool {
			return !slices.Contains(want.names, name) || !agrees(g.cells[name], w.cells[name], want.format == "jsonl")
		}
		// Equal rows of a join may be spelt in several ways, and have no order.
		respelt := w.raw != "" && g.raw != w.raw && q.job != "join"
		if respelt || slices.ContainsFunc(slices.AppendSeq(slices.Clone(want.names), maps.Keys(g.cells)), differs) {
			t.Fatalf("from %s and %s, row %d is\n%.500q\nand should be\n%.500q\n%.500q", q.input.format, q.with.format, i, g.raw, fmt.Sprint(w.cells), w.raw)
		}
	}
	if len(got.rows) != len(want.rows) {
		t.Fatalf("from %s and %s, there are %d rows, and should be %d", q.input.format, q.with.format, len(got.rows), len(want.rows))
	}
}

// sortRows puts rows in an order that depends neither on their format nor on how a computed number is spelt.
func sortRows(rows []record, names []string) {
	type keyed struct {
		key string
		record
	}
	var all []keyed
	for _, r := range rows {
		var values, spellings []string
		for _, name := range names {
			c := r.cells[name]
			if value := (cell{field, c.text}).value(); value != nil && isNumeric(name) {
				values = append(values, value.String())
			} else {
				values = append(values, c.text)
			}
			if name != "z" {
				spellings = append(spellings, c.text)
			}
		}
		for _, name := range names {
			spellings = append(spellings, fmt.Sprint(r.cells[name].kind == null))
		}
		all = append(all, keyed{strings.Join(append(values, spellings...), "\xff"), r})
	}
	slices.SortFunc(all, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	for i := range all {
		rows[i] = all[i].record
	}
}

// agrees reports whether a value of the output is the one wanted. Only JSON is typed, and tells null from empty text.
func agrees(got, want cell, typed bool) bool {
	switch {
	case want.kind == computed || want.kind == rounded:
		if got.value() == nil || want.kind == computed {
			return got.value() != nil && got.value().Cmp(want.value()) == 0
		}
		x, _ := got.value().Float64()
		y, _ := want.value().Float64()
		return math.Abs(x-y) <= 1e-12*math.Abs(y)
	case !typed:
		return got.text == want.text
	case want.kind == field:
		return got.text == want.text && got.kind != null
	}
	return got == want
}
