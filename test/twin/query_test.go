package twin

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// query is a job with its inputs and options.
type query struct {
	job         string
	input, with table

	by, per, agg, on, selected []string
	how, keep, output          string
	limit                      int // or -1
	set, where                 *formula
}

// formula is one expression in three languages: the product's, SQL and Go.
type formula struct {
	// name is the column that a --set gives its value.
	name, source, sql string
	eval              func(map[string]cell) cell
}

// arithmetic returns a function of the numbers in two columns, which is null if either is.
func arithmetic(a, b string, f func(z, a, b *big.Rat) *big.Rat) func(map[string]cell) cell {
	return func(r map[string]cell) cell {
		if r[a].kind == null || r[b].kind == null {
			return cell{}
		}
		return exactly(f(new(big.Rat), r[a].value(), r[b].value()))
	}
}

// condition returns a function that is null unless the row is to be kept.
func condition(holds func(r map[string]cell) bool) func(map[string]cell) cell {
	return func(r map[string]cell) cell {
		if holds(r) {
			return whole(1)
		}
		return cell{}
	}
}

func above(c cell, n int64) bool { return c.kind != null && c.value().Cmp(big.NewRat(n, 1)) > 0 }

var (
	sets = []*formula{
		{"z", "id * g", "id * g", arithmetic("id", "g", (*big.Rat).Mul)},
		{"g", "g + g", "g + g", arithmetic("g", "g", (*big.Rat).Add)},
	}
	wheres = []*formula{
		{"", "n > 3", "n > 3", condition(func(r map[string]cell) bool { return above(r["n"], 3) })},
		{"", "!(g > 6)", "NOT g > 6", condition(func(r map[string]cell) bool { return r["g"].kind != null && !above(r["g"], 6) })},
		{"", `k != "hot" || g > 9`, "k <> 'hot' OR g > 9", condition(func(r map[string]cell) bool {
			return r["k"].kind != null && r["k"].text != "hot" || above(r["g"], 9)
		})},
		{"", "t == nil", "t IS NULL", condition(func(r map[string]cell) bool { return r["t"].kind == null })},
		{"", "id < 0", "id < 0", condition(func(map[string]cell) bool { return false })},
	}
	lineWhere   = &formula{"", `line != "hot"`, "", condition(func(r map[string]cell) bool { return r["line"].text != "hot" })}
	joinedSet   = &formula{"z", "id - id_right", "id - id_right", arithmetic("id", "id_right", (*big.Rat).Sub)}
	joinedWhere = &formula{"", "id > 2", "id > 2", condition(func(r map[string]cell) bool { return above(r["id"], 2) })}
)

func isNumeric(column string) bool {
	return slices.Contains([]string{"id", "g", "n", "z"}, strings.TrimSuffix(column, "_right"))
}

var (
	jobs = []string{"sort", "group", "join", "distinct", "copy", "join", "sort", "group"}
	hows = []string{"inner", "left", "right", "full", "semi", "anti"}
)

// query returns the nth random query.
func (d dice) query(n int) *query {
	q := &query{job: jobs[n%len(jobs)], limit: -1, output: pick(d, "", "", "", "csv", "tsv", "jsonl")}
	rows := 1 + d.IntN(pick(d, 3, 40, 400, 4000))
	if q.job == "join" {
		d.join(q, min(rows, 400), hows[n/4%len(hows)])
		return q
	}
	q.input = d.table(rows, "id", "k", "g", "n", "t")
	columns, isLines := q.input.names, q.input.format == "text"
	if d.oneIn(3) {
		if q.where = pick(d, wheres...); isLines {
			q.where = lineWhere
		}
	}
	if !isLines && d.oneIn(3) {
		if q.set = pick(d, sets...); q.set.name == "z" {
			columns = append(slices.Clip(columns), "z")
		}
	}
	switch q.job {
	case "sort":
		d.sort(q, columns)
	case "group":
		d.group(q, columns)
	case "distinct":
		if q.keep = pick(d, "", "first", "last"); !d.oneIn(3) {
			q.by = d.some(2, columns)
		}
	}
	d.chooseColumns(q)
	return q
}

func (d dice) chooseColumns(q *query) {
	if d.oneIn(3) {
		q.selected = d.some(3, q.naive().names)
	}
}

// ordered adds :text to a column of text where some of it could pass for numbers, and now and then where none could.
func (d dice) ordered(q *query, column string) string {
	switch {
	case isNumeric(column):
		return column + pick(d, "", "", ":number")
	case d.oneIn(4) || slices.ContainsFunc(q.input.rows, func(r record) bool { return r.cells[column].value() != nil }):
		return column + ":text"
	}
	return column
}

func (d dice) sort(q *query, columns []string) {
	if d.oneIn(3) {
		q.per = d.some(2, columns)
	}
	if d.oneIn(2) {
		q.limit = pick(d, 0, 1, 3, 50, 5000)
	}
	if q.input.format == "text" && d.oneIn(2) {
		return
	}
	for _, column := range d.some(3, columns) {
		q.by = append(q.by, d.ordered(q, column)+pick(d, "", ":desc"))
	}
}

func (d dice) group(q *query, columns []string) {
	if !d.oneIn(5) {
		q.by = d.some(2, columns)
	}
	for i := range 1 + d.IntN(8) {
		column := pick(d, columns...)
		function := pick(d, "count", "min", "max", "first", "last", "distinct")
		if isNumeric(column) && d.oneIn(2) {
			function = pick(d, "sum", "mean", "median")
		} else if function == "min" || function == "max" {
			column = d.ordered(q, column)
		}
		q.agg = append(q.agg, fmt.Sprintf("a%d=%s", i, pick(d, function+":"+column, function+":"+column, function+":"+column, "count")))
	}
}

func (d dice) join(q *query, rows int, how string) {
	q.how, q.input, q.with = how, d.table(rows, "id", "k", "g", "n", "t"), d.table(1+d.IntN(pick(d, 3, 30, 150)), "t", "key", "id", "g")
	switch leftLines, rightLines := q.input.format == "text", q.with.format == "text"; {
	case leftLines && rightLines:
		q.on = []string{"line"}
	case leftLines:
		q.on = []string{"line=key"}
	case rightLines:
		q.on = []string{"k=line"}
	default:
		if q.on = d.some(2, []string{"k=key", "g"}); d.oneIn(3) {
			q.where = joinedWhere
		}
		if how != "semi" && how != "anti" && d.oneIn(3) {
			q.set = joinedSet
		}
	}
	d.chooseColumns(q)
}

// flags returns the job's options.
func (q *query) flags() (flags []string) {
	add := func(flag string, values ...string) {
		if joined := strings.Join(values, ","); joined != "" {
			flags = append(flags, "--"+flag, joined)
		}
	}
	add("by", q.by...)
	add("per", q.per...)
	add("agg", q.agg...)
	add("on", q.on...)
	add("how", q.how)
	add("keep", q.keep)
	add("select", q.selected...)
	add("output-format", q.output)
	if q.limit >= 0 {
		add("limit", fmt.Sprint(q.limit))
	}
	if q.set != nil {
		add("set", q.set.name+"="+q.set.source)
	}
	if q.where != nil {
		add("where", q.where.source)
	}
	return flags
}

// tuning returns flags that change how a job runs, and must not change its rows.
func (d dice) tuning(rows int) (flags []string) {
	if !d.oneIn(4) {
		flags = append(flags, "--split-size", fmt.Sprint(1+rows*50/pick(d, 2, 5, 15)+d.IntN(50)))
	}
	for _, choices := range [][]string{
		{"--memory=128MiB", "--memory=256MiB"}, {"-Dsort.buffer=64KiB"}, {"-Dmerge.fan-in=2"}, {"-Dpool.keep=0"}, {"-Dshuffle.compress=true"},
	} {
		if d.oneIn(3) {
			flags = append(flags, pick(d, choices...))
		}
	}
	return flags
}
