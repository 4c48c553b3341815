package twin

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

var againstDuckDB = flag.Bool("duckdb", false, "compare with DuckDB, which test/bench/peers/setup installs")

func TestRandomQueriesAgreeWithDuckDB(t *testing.T) {
	if !*againstDuckDB {
		t.Skip("run by `make duckdb-differential`")
	}
	cache, _ := os.UserCacheDir()
	found, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("PEERS"), filepath.Join(cache, "mapreduce-peers")), "*", "bin", "duckdb"))
	if found == nil {
		fmt.Println("skipped: the comparison with DuckDB, which test/bench/peers/setup installs")
		t.SkipNow()
	}
	eachSeed(t, 2000, func(t *testing.T, d dice, seed int) {
		d.tame = true
		q, c := d.query(seed), clustertest.New(t)
		parts := execute(t, c, slices.Concat(q.prepare(d, c), d.tuning(len(q.input.rows))))
		want := q.naive() // for its format and columns

		script := fmt.Sprintf("SET threads = 1;\n%s%s COPY (SELECT COLUMNS(*)::VARCHAR FROM (%s)) TO 'duck.json';",
			load(c, "in", q.input), load(c, "with", q.with), q.sql(want.names))
		t.Log(script)
		duck := exec.Command(found[0], "-c", script)
		duck.Dir = c.Dir
		if output, err := duck.CombinedOutput(); err != nil {
			t.Fatalf("DuckDB: %v\n%s", err, output)
		}
		want.rows = read(t, map[string]string{"part-0": c.Files(".")["duck.json"]}, table{format: "jsonl"}).rows
		for _, r := range want.rows {
			for name, value := range r.cells {
				r.cells[name] = cell{q.kindOf(name), value.text}
			}
		}
		for i := range want.rows {
			want.rows[i].raw = ""
		}
		q.compare(t, read(t, parts, want), want)
	})
}

// kindOf says how to compare a column of the result.
func (q *query) kindOf(name string) kind {
	for _, agg := range q.agg {
		if call, ok := strings.CutPrefix(agg, name+"="); ok {
			switch parts := strings.Split(call, ":"); parts[0] {
			case "mean":
				return rounded
			case "count", "distinct":
				return computed
			default:
				name = parts[1]
			}
		}
	}
	if isNumeric(name) {
		return computed
	}
	return text
}

// load returns the SQL that reads an input's files into a table, whose rowid is the order of the input.
func load(c *clustertest.Cluster, dir string, t table) (sql string) {
	var columns, untyped []string
	for _, name := range t.names {
		typed := map[string]string{"id": "BIGINT", "g": "DECIMAL(10,0)", "n": "DECIMAL(38,6)"}[name]
		columns, untyped = append(columns, name+" "+cmp.Or(typed, "VARCHAR")), append(untyped, name+": 'VARCHAR'")
	}
	paths, _ := filepath.Glob(c.Path(dir, "*"))
	for _, path := range paths {
		source := fmt.Sprintf(`read_csv('%s', header = true, all_varchar = true, delim = '%s', quote = '"', escape = '"', comment = '', skip = 0)`, path, t.separator)
		if t.format == "jsonl" {
			source = fmt.Sprintf("read_ndjson('%s', columns = {%s})", path, strings.Join(untyped, ", "))
		}
		sql += fmt.Sprintf("INSERT INTO %q BY NAME FROM %s;\n", dir, source)
	}
	if sql == "" {
		return ""
	}
	return fmt.Sprintf("CREATE TABLE %q (%s);\n", dir, strings.Join(columns, ", ")) + sql
}

// sql returns the query in SQL. The result has those columns.
func (q *query) sql(names []string) string {
	rows, result := `SELECT rowid AS place, * FROM "in"`, strings.Join(names, ", ")
	if q.job == "join" {
		rows = q.joinSQL()
	}
	switch {
	case q.set == nil:
	case slices.Contains(q.input.names, q.set.name):
		rows = fmt.Sprintf("SELECT * REPLACE (%s AS %s) FROM (%s)", q.set.sql, q.set.name, rows)
	default:
		rows = fmt.Sprintf("SELECT *, %s AS %s FROM (%s)", q.set.sql, q.set.name, rows)
	}
	if q.where != nil {
		rows = fmt.Sprintf("FROM (%s) WHERE %s", rows, q.where.sql)
	}
	plain := strings.NewReplacer(":text", "", ":number", "", ":desc", " DESC").Replace
	first := func(keys []string, order string, limit int) string {
		return fmt.Sprintf("FROM (%s) QUALIFY row_number() OVER (PARTITION BY %s ORDER BY %s) <= %d", rows, cmp.Or(strings.Join(keys, ", "), "true"), order, limit)
	}
	order := []string{"place"}
	switch q.job {
	case "join":
		return fmt.Sprintf("SELECT %s FROM (%s)", result, rows)
	case "sort":
		if order = slices.Concat(q.per, q.by, order); q.limit >= 0 {
			rows = first(q.per, plain(strings.Join(order, ", ")), q.limit)
		}
	case "distinct":
		keys := q.by
		if keys == nil {
			keys = q.input.names
		}
		rows = first(keys, map[string]string{"": "place", "first": "place", "last": "place DESC"}[q.keep], 1)
	case "group":
		columns := slices.Clone(q.by)
		for _, agg := range q.agg {
			name, call, _ := strings.Cut(plain(agg), "=")
			function, column, _ := strings.Cut(call, ":")
			columns = append(columns, strings.ReplaceAll(cmp.Or(aggregatesInSQL[function], function+"(?)"), "?", cmp.Or(column, "*"))+" AS "+name)
		}
		if rows, order = fmt.Sprintf("SELECT %s FROM (%s) GROUP BY ALL", strings.Join(columns, ", "), rows), q.by; q.by == nil {
			order = []string{"ALL"}
		}
	}
	return fmt.Sprintf("SELECT %s FROM (%s) ORDER BY %s", result, rows, plain(strings.Join(order, ", ")))
}

var aggregatesInSQL = map[string]string{
	"distinct": "count(DISTINCT ?)",
	"first":    "first(? ORDER BY place) FILTER (? IS NOT NULL)",
	"last":     "last(? ORDER BY place) FILTER (? IS NOT NULL)",
	// DuckDB's own median of decimals goes through floating point.
	"median": "(quantile_disc(?, 0.5) - quantile_disc(-?, 0.5)) * 0.5",
}

func (q *query) joinSQL() string {
	left, right := q.keys()
	var columns, equal []string
	for _, name := range q.input.names {
		if i := slices.Index(left, name); i >= 0 && (q.how == "right" || q.how == "full") {
			columns = append(columns, fmt.Sprintf("coalesce(l.%s, r.%s) AS %[1]s", name, right[i]))
		} else {
			columns = append(columns, "l."+name)
		}
	}
	added, from := q.added()
	for i, name := range added {
		columns = append(columns, fmt.Sprintf("r.%s AS %s", from[i], name))
	}
	for i := range left {
		equal = append(equal, fmt.Sprintf("l.%s = r.%s", left[i], right[i]))
	}
	return fmt.Sprintf(`SELECT %s FROM "in" l %s JOIN "with" r ON %s`, strings.Join(columns, ", "), q.how, strings.Join(equal, " AND "))
}
