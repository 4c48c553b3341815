package expression

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

// The columns of the test row. Any other column is null.
var (
	csvFields = map[string]string{
		"status": "503", "price": "19.99", "qty": "3", "nine": "9", "ten": "10", "code": "007", "seven": "7", "na": "NA",
		"name": "Zoë", "city": "Oslo", "on": "true", "off": "FALSE", "id": "12345678901234567890123", "Unit Price": "1.50",
		"3": "third", "count": "2", "date": "2024-02-29", "type": "a", "len": "4", "start": "2024-03-01T01:00:00+02:00",
		"end": "2024-02-29 23:30:00", "us": "3/4/2024", "cost": "$1,234.50", "nan": "NaN", "größe": "5", "latin": "\xe9",
	}
	jsonMembers = map[string]string{
		"n": "1.0e2", "s": `"12"`, "ok": "true", "tags": `["x", "y\n", null]`, "sizes": "[3, 1.5, null, 3.0]", "empty": "[]",
		"req.path": `"/a"`, "req": `{"path": "/a", "a.b": 1}`, "other": `{"a.b":1.0,"path":"/a"}`, "inf": "Infinity",
		"items": `[{"q": 2, "of": [1, 2]}, {"q": 5, "of": [7]}]`,
	}
)

// evaluate returns the result as JSON, or a CSV field in angle brackets.
func evaluate(source string) (string, error) {
	e, err := Compile(source)
	if err != nil {
		return "", fmt.Errorf("compile: %w", err)
	}
	var values []row.Value
	for _, name := range e.Columns() {
		value := jsonl.ValueOf([]byte(jsonMembers[name]), new(row.Batch))
		if field, ok := csvFields[name]; ok {
			value = row.Value{Kind: row.Text, Bytes: []byte(field)}
		}
		values = append(values, value)
	}
	// A row of nulls goes first, to show that no row leaves anything behind for the next.
	_, _ = e.Eval(make([]row.Value, len(values)))
	result, err := e.Eval(values)
	if result.Kind == row.Text {
		return "<" + string(result.Bytes) + ">", err
	}
	return string(jsonl.AppendValue(nil, result)), err
}

func TestResults(t *testing.T) {
	for want, sources := range map[string][]string{
		"true": {
			`status >= 500`, `500 <= status < 600`, `ten > nine`, `name > city`, `end > start`, `code == 7`, `code != seven`,
			`ten < "9"`, `text(ten) < text(nine)`, `0.1 + 0.2 == 0.3`, `id == 12345678901234567890123`, `n == 100`,
			`id > 12345678901234567890122`, `x == nil`, `null == x`, `name != NULL`, `x or on`, `on OR na > 1`, `NOT off`,
			`on AND ok`, `on == true`, `!(status < 500)`, `status in [404, 503]`, `city not in ["Rome"]`, `"x" in tags`,
			`"path" in req`, `ten in [nine, ten]`, `req == other`, `req.path startsWith "/"`, `req?.path == "/a"`, `inf > id`,
			`name matches "^Z.ë$"`, `name contains "o"`, `"é" != name AND größe > 4`, `any(tags, # == "x")`, `-0.0 == 0`,
			`all(items, .q > 1)`, `none(empty, # > 1)`, `any(items, any(.of, # == 7))`, `date >= "2024-01-01"`, `1_000 == 1e3`,
		},
		"false": {`code == seven`, `code == "7"`, `x != null`, `x and off`, `off and na > 1`, `x in []`, `nan == 1`, `tags == sizes`},
		"null": {
			`x`, `x + 1`, `-x`, `x > 1`, `x == y`, `x != 1`, `not x`, `x and on`, `on and x`, `x or off`, `x in [1]`, `1 in x`,
			`"z" in tags`, `status not in [1, null]`, `upper(x)`, `len(x)`, `date(x, "%F")`, `x + "a"`, `x contains "a"`, `x[0]`,
			`any(x, # > 1)`, `qty / 0`, `qty % 0`, `0 ** -1`, `tags[9]`, `first(empty)`, `mean(empty)`, `nan > 1`, `nan + 1`,
			`max(x, 1)`, `req["no"]`,
		},
	} {
		for _, source := range sources {
			if got, err := evaluate(source); got != want || err != nil {
				t.Errorf("%s = %s, %v; want %s", source, got, err, want)
			}
		}
	}
	for _, c := range [][2]string{
		{`code`, `<007>`}, {`n`, `1.0e2`}, {`req`, jsonMembers["req"]}, {`col("Unit Price")`, `<1.50>`}, {`col(3)`, `<third>`},
		{`count + len`, `6`}, {`type + date(date)`, `"a2024-02-29"`}, {`x ?? y ?? code`, `<007>`}, {`(qty ?? 0) + 1`, `4`},
		{`x > 1 ? "a" : "b"`, `"b"`}, {`if on { 1 } else { 2 }`, `1`}, {`.5`, `0.5`}, {`007`, `7`},

		{`price * qty`, `59.97`}, {`nine + ten`, `19`}, {`name + " " + city`, `"Zoë Oslo"`}, {`-price`, `-19.99`},
		{`9223372036854775807 + qty`, `9223372036854775810`}, {`id / 10`, `1234567890123456789012.3`}, {`seven / 2`, `3.5`},
		{`2 / qty`, `0.66666666666666666667`}, {`-seven % 3`, `-1`}, {`2 ** 70`, `1180591620717411303424`}, {`2 ^ -2`, `0.25`},
		{`round(2.675, 2)`, `2.68`}, {`round(-2.5)`, `-3`}, {`floor(-price)`, `-20`}, {`ceil(price)`, `20`}, {`int(-price)`, `-19`},
		{`abs(-qty)`, `3`}, {`max(nine, ten)`, `<10>`}, {`min(sizes)`, `1.5`}, {`number(s) + 1`, `13`}, {`number(code)`, `7`},
		{`number(cost, ".")`, `1234.5`}, {`number("-1.234,5 €", ",")`, `-1234.5`}, {`number("1'000 000", ".")`, `1000000`},
		{`number(n, ",")`, `100`},

		{`upper(name)`, `<ZOË>`}, {`name | lower()`, `<zoë>`}, {`len(name)`, `3`}, {`name[1:]`, `<oë>`}, {`date[:4] + 1`, `2025`},
		{`trim(" a ")`, `"a"`}, {`trim(code, "0")`, `<7>`}, {`trimPrefix(req.path, "/")`, `"a"`}, {`trimSuffix(city, "lo")`, `<Os>`},
		{`replace(date, "-", "")`, `<20240229>`}, {`indexOf("ëab", "b")`, `2`}, {`lastIndexOf(code, "0")`, `1`}, {`text(n)`, `"1.0e2"`},
		{`split(date, "-")`, `["2024","02","29"]`},

		{`[code, n, x]`, `["007",1.0e2,null]`}, {`len(tags)`, `3`}, {`tags[1]`, `"y\n"`}, {`sizes[-1]`, `3.0`}, {`sizes[:2]`, `[3,1.5]`}, {`req["a.b"]`, `1`},
		{`items[1].q`, `5`}, {`last(items).of[0]`, `7`}, {`join(sizes, "|")`, `"3|1.5|3.0"`}, {`sum(sizes)`, `7.5`},
		{`mean(sizes)`, `2.5`}, {`sort(sizes)`, `[1.5,3,3.0,null]`}, {`uniq(sizes)`, `[3,1.5,null]`}, {`keys(req)`, `["path","a.b"]`},
		{`map(items, .q * qty)`, `[6,15]`}, {`filter(sizes, # > 2)`, `[3,3.0]`}, {`count(sizes, # > 2)`, `2`},
		{`map(items, map(.of, # + 1))`, `[[2,3],[8]]`},

		{`date(start)`, `"2024-02-29"`}, {`timestamp(start)`, `"2024-02-29T23:00:00Z"`}, {`date(us, "%m/%d/%Y")`, `"2024-03-04"`},
		{`date("5 march 24", "%d %b %y")`, `"2024-03-05"`}, {`date(20240305, "%Y%m%d")`, `"2024-03-05"`},
		{`date("2024_3_5", "%Y_%m_%d")`, `"2024-03-05"`}, {`timestamp(86400.5, "%s")`, `"1970-01-02T00:00:00Z"`},
		{`timestamp("10/Oct/2000:13:55:36 -0700", "%d/%b/%Y:%H:%M:%S %z")`, `"2000-10-10T20:55:36Z"`},
		{`timestamp("Monday, Jan 1 2024 1:05 pm", "%A, %B %d %Y %I:%M %p")`, `"2024-01-01T13:05:00Z"`},
		{`[year(end), month(end), day(end), hour(end), weekday(end)]`, `[2024,2,29,23,4]`}, {`unix(end) - unix(start)`, `1800`},
		{`unix("1970-01-01T00:00:01.25Z")`, `1.25`}, {`daysBetween(end, "2024-03-01")`, `1`}, {`addDays(date, -60)`, `"2023-12-31"`},
		{`date("5.3.24", "%d.%m.%y")`, `"2024-03-05"`}, {`timestamp("05032024T010203Z", "%d%m%YT%H%M%SZ")`, `"2024-03-05T01:02:03Z"`},
		{`timestamp("2024-03-05 01:02:03.5+01:00", "%F %T.%f%z")`, `"2024-03-05T00:02:03Z"`},
		{`daysBetween("2000-01-01", "1600-01-01")`, `-146097`},
		{
			`map(["year", "quarter", "month", "week", "day", "hour"], startOf("2024-05-31 10:20:30", #))`,
			`["2024-01-01","2024-04-01","2024-05-01","2024-05-27","2024-05-31","2024-05-31T10:00:00Z"]`,
		},
	} {
		if got, err := evaluate(c[0]); got != c[1] || err != nil {
			t.Errorf("%s = %s, %v; want %s", c[0], got, err, c[1])
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range [][2]string{
		{` `, `compile: the expression is empty`}, {`a = 1`, `compile: unexpected "=": write ==`}, {`a <> 1`, `!=`},
		{`a IS NULL`, `x == null`}, {`a LIKE "x%"`, `contains`}, {`a in (1, 2)`, `square brackets`}, {`a >`, `ends too early`},
		{`Unit Price > 1`, `col("Unit Price")`}, {`a 12`, `unexpected "12"`}, {`"a`, `compile: literal not terminated`},
		{`col(a)`, `compile: col takes`}, {`now()`, `compile: there is no function now`}, {`a.lower()`, `no methods`},
		{`round()`, `round(x[, places])`}, {`sum(a, # * 2)`, `sum(map(`}, {`count(a)`, `a list and a condition`},
		{`let a = 1; a`, `not supported`}, {`a in 1..3`, `not supported`}, {`0x10`, `compile: 0x10 is not a decimal`},
		{`a matches "("`, `compile: the string "(" is no regular`}, {`date(a, "%Q")`, `compile: the date format`},
		{`date(a, "dd/mm/yyyy")`, `has no year`}, {`number(a, ";")`, `compile: the decimal sign`},
		{`startOf(a, "eon")`, `compile: the unit`}, {`"Unit Price" > 1`, `compile: the string "Unit Price" is not a number`},

		{`na > 1`, `"NA" is not a number: if it marks a missing value, name it with --null`}, {`na == 1`, `--null`},
		{`name + city`, `text(a) + text(b)`}, {`na < ten`, `--null`}, {`cost > ten`, `number(x, ".")`}, {`us < date`, `date(x, FORMAT)`},
		{`s > 1`, `the string "12" is not a number: convert it`}, {`s == 12`, `number(x)`}, {`s + 1`, `number(x)`},
		{`ok + 1`, `true is not a number`}, {`name and on`, `"Zoë" is neither`}, {`not status == 200`, `parentheses`},
		{`inf - 1`, `infinite`}, {`nine ** 0.5`, `must be whole`}, {`nine ** 1e9`, `not huge`}, {`round(price, 1e9)`, `whole number`},
		{`number(cost)`, `decimal sign`}, {`number(cost, ",")`, `"$1,234.50" is not a number`}, {`number("1,5", ".")`, `not a number`},
		{`number("5k", ".")`, `not a number`}, {`"o" in name`, `contains`}, {`tags contains "x"`, `use in`}, {`tags > sizes`, `cannot compare`},
		{`tags[nan]`, `whole number`}, {`upper(latin)`, `--encoding`}, {`year(us)`, `"3/4/2024" is not an ISO date`},
		{`date("30/2/2024", "%d/%m/%Y")`, `not a date`}, {`date(1700000000000, "%s")`, `milliseconds`}, {`addDays(date, 3e6)`, `9999`},
	} {
		got, err := evaluate(c[0])
		if err == nil || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s = %s, %v; want one line with %s", c[0], got, err, c[1])
		}
	}
}

func TestColumns(t *testing.T) {
	e, err := Compile(`req.path == a.b.null and len(len) > col("Unit Price") + col(3) or any(tags, .x == req.path) or m["k"]`)
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"req.path", "a.b.null", "len", "Unit Price", "3", "tags", "m"}; !slices.Equal(e.Columns(), want) {
		t.Errorf("got %q, want %q", e.Columns(), want)
	}
}

func TestComparisonsAllocateAtMostOnce(t *testing.T) {
	e, err := Compile(`status >= 500 and (city == "Oslo" or status in [502, 503])`)
	if err != nil {
		t.Fatal(err)
	}
	values := []row.Value{{Kind: row.Text, Bytes: []byte("503")}, {Kind: row.Text, Bytes: []byte("Rome")}}
	if n := testing.AllocsPerRun(10, func() { _, _ = e.Eval(values) }); n > 1 {
		t.Errorf("%v allocations a row", n)
	}
}

func BenchmarkEval(b *testing.B) {
	values := []row.Value{{Kind: row.Text, Bytes: []byte("503")}, {Kind: row.Text, Bytes: []byte("19.99")}}
	for _, source := range []string{`status >= 500`, `qty * price`} {
		e, err := Compile(source)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(source, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := e.Eval(values); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
