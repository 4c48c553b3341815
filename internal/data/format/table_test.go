package format

import (
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/spec"
)

var csvFormat = spec.InputFormat{Kind: spec.CSV}

// readRows returns each row under its own file's header, with LF for any line break within a field.
func readRows(t *testing.T, store Store, format spec.InputFormat) (rows []map[string]string) {
	t.Helper()
	r := NewReader(t.Context(), store, plan(t, store, format, 0).Splits[0], Tolerance{})
	defer r.Close()
	var header []string
	r.Select(Selection{Find: func(_ string, names []string) (all []int, _ error) {
		for i := range names {
			all = append(all, i)
		}
		header = names
		return all, nil
	}})
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows
		}
		if err != nil {
			t.Fatal(err)
		}
		for b.Next() {
			row := map[string]string{}
			for i, value := range b.Values() {
				row[header[i]] = strings.ReplaceAll(strings.ReplaceAll(string(value.Bytes), "\r\n", "\n"), "\r", "\n")
			}
			rows = append(rows, row)
		}
	}
}

func TestOneTableSavedInEveryWay(t *testing.T) {
	const clean = "id,note\n1,\"a, \"\"b\"\"\nc\"\n2,5\" disk\n3,\n"
	want := []map[string]string{{"id": "1", "note": "a, \"b\"\nc"}, {"id": "2", "note": `5" disk`}, {"id": "3", "note": ""}}
	separated := func(by string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, ",", by), "a"+by, "a,")
	}
	for name, c := range map[string]struct {
		content string
		format  spec.InputFormat
	}{
		"clean":                {clean, csvFormat},
		"crlf and bom":         {utf8BOM + strings.ReplaceAll(clean, "\n", "\r\n"), csvFormat},
		"cr":                   {strings.ReplaceAll(clean, "\n", "\r"), csvFormat},
		"unended":              {strings.TrimSuffix(clean, "\n"), csvFormat},
		"empty rows":           {"\n,\n" + strings.Replace(clean, "2,", ",\n \n\n2,", 1) + ",,,\n", csvFormat},
		"empty columns":        {"id , note,,\n1,\"a, \"\"b\"\"\nc\",,\n2,5\" disk,\n3,,,\n", csvFormat},
		"spaced":               {"\"id\", \"note\"\n1, \"a, \"\"b\"\"\nc\"\n2, 5\" disk\n3, \n", csvFormat},
		"semicolons":           {separated(";"), spec.InputFormat{Kind: spec.CSV, Separator: ";"}},
		"excel's sep line":     {"sep=;\n" + separated(";"), csvFormat},
		"tabs":                 {separated("\t"), spec.InputFormat{Kind: spec.TSV}},
		"detected semicolons":  {separated(";"), csvFormat},
		"detected tabs":        {separated("\t"), csvFormat},
		"detected title":       {"Report\n\n" + clean, csvFormat},
		"padded title":         {"Sales in May,\n" + clean, csvFormat},
		"title and semicolons": {"Report\n" + separated(";"), csvFormat},
		"backslashes":          {strings.ReplaceAll(clean, `""b""`, `\"b\"`), csvFormat},
		"title":                {"\"Report\n\n" + clean, spec.InputFormat{Kind: spec.CSV, SkipLines: 1}},
	} {
		for sip := range 3 {
			store := storeOf("/in", c.content)
			store.sip = sip
			if got := readRows(t, store, c.format); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %q", name, got)
			}
		}
	}
}

func TestAFileThatDoesNotFitNamesTheFlag(t *testing.T) {
	for content, want := range map[string]string{
		"id;price, EUR\n1;2,5\n2;3,5\n":           "commas or semicolons between their fields: say which with --separator ',' or --separator ';'",
		"name\nSmith, John\nDoe, Jane\n":          "give --skip-lines 1, and if it is the header, --header",
		"a,b\n1,x,y\n2,z,w\n":                     "--skip-lines 1",
		"Who,,What\nid,name,note\nx,a,b\n":        "--skip-lines 1",
		"Report\nid,name\n":                       "--skip-lines",
		"7,0.5\n3,0.25\n":                         "line 1 looks like data, not like the names of columns: give --no-header",
		"id,name\n1,a\n\n2,\"b\n3,c\n":            "line 4: a quote that opens a field here is never closed",
		"id,name\n1,\"a\nb\"\n2\n":                "line 4: the row has 1 of the header's 2 fields",
		"id,name\n1,\"a\"b\n":                     "line 2: text follows the quote",
		"id,name\n1,a\n2,b\n3,c\n4,Smith, John\n": "line 5: the row has 3 fields and the header 2",
	} {
		_, _, err := tryRead(t, storeOf("/in.csv", content), csvFormat, Tolerance{})
		wantFailure(t, err, spec.CauseData, "/in.csv", want)
	}
}

func TestSpacesAndUnnamedColumnsAreKept(t *testing.T) {
	for content, want := range map[string][]string{
		"id,name\n5\" disk,\"a\r\nb, c\"\n": {`5" disk` + "\t" + `a\r\nb, c`},
		"answer\nyes\n\"\"\n\nno\n":         {"yes", "", "no"},
		"a,b\n1, 2 \n":                      {"1\t 2 "},
		",a\nx,y\nz,w\n":                    {"x\ty", "z\tw"},
		"a,,b\n1,x,y\n2,z,w\n":              {"1\tx\ty", "2\tz\tw"},
	} {
		if got := texts(read(t, storeOf("/in", content), csvFormat, 0)); !slices.Equal(got, want) {
			t.Errorf("%q gives %q", content, got)
		}
	}
}

func TestARowIsBounded(t *testing.T) {
	commas := strings.Repeat(",", 2*csv.MaxFields)
	if got := texts(read(t, storeOf("/in", "a,b\n1,\""+commas+"\n"+commas+"\"\n"), csvFormat, 0)); len(got) != 1 {
		t.Errorf("quoted commas give %d rows", len(got))
	}
	for content, want := range map[string]string{
		"1" + commas:         "limit of 100000 fields",
		"1,\"x\n\"" + commas: "limit of 100000 fields",
		"1\"" + commas:       "line 2",
		"1,\"" + strings.Repeat(someLetters+"\n", spec.MaxRecordBytes/block.Size): "line 2: the row is longer than the limit of 64MiB",
	} {
		store := storeOf("/in", "a,b\n"+content)
		_, _, err := readSplits(t, store, Tolerance{}, Split{Format: csvFormat, Pieces: []Piece{expand(t, store, csvFormat)[0].whole()}})
		wantFailure(t, err, spec.CauseData, want)
	}
}

func FuzzRows(f *testing.F) {
	f.Add("a, b\n1,\"x\r\ny\"\n2\"\n")
	f.Add("sep=;\na;;b\nc;d;e\n1;2;3")
	f.Fuzz(func(t *testing.T, content string) {
		for _, kind := range []string{spec.CSV, spec.TSV} {
			lines, _, err := tryRead(t, storeOf("/in", content), spec.InputFormat{Kind: kind}, Tolerance{Records: 2})
			if err != nil {
				wantFailure(t, err, spec.CauseData, "/in")
			}
			for _, line := range lines {
				if strings.ContainsAny(line, "\r\n") || strings.Count(line, "\t") != strings.Count(lines[0], "\t") {
					t.Errorf("the rows are not alike as lines: %q", lines)
				}
			}
		}
	})
}

func TestOneColumnMayHoldOtherSeparators(t *testing.T) {
	for content, format := range map[string]spec.InputFormat{
		"tags\n\"a;b\"\n\"a;b\"\n": csvFormat,
		"tags\na;b\na;b\n":         {Kind: spec.CSV, Separator: ","},
	} {
		if got := texts(read(t, storeOf("/in", content), format, 0)); !slices.Equal(got, []string{"a;b", "a;b"}) {
			t.Errorf("%q gives %q", content, got)
		}
	}
}

func TestRowsAsLinesFollowTheFirstHeader(t *testing.T) {
	store := &memoryStore{files: map[string]string{"/0": "", "/1": "a,b\n1,\"x\ty\nz\\\"\n", "/2": "b,a\n4,3\n"}}
	for _, size := range []int64{0, 1} {
		if got, want := read(t, store, csvFormat, size), []record{{4, "1\t" + `x\ty\nz\\`}, {4, "3\t4"}}; !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	for header, want := range map[string]string{"a,c\n5,6": `lacks the column "b"`, "a,b,c\n5,6,7": `has the column "c"`} {
		store.files["/3"] = header
		_, _, err := tryRead(t, store, csvFormat, Tolerance{})
		wantFailure(t, err, spec.CauseData, "/3", want)
		if rows := readRows(t, store, csvFormat); len(rows) != 3 || rows[2]["a"] != "5" {
			t.Errorf("by name, got %q", rows)
		}
	}
}

func TestBadRowsAreSkippedAndCounted(t *testing.T) {
	store := storeOf("/in", "a,b\n1,2\n3\n4,5\n6,7,8\n9,10\n")
	got, skipped, err := tryRead(t, store, csvFormat, Tolerance{Records: 2})
	if err != nil || !slices.Equal(got, []string{"1\t2", "4\t5", "9\t10"}) || skipped.Records != 2 || !strings.Contains(skipped.Notes[1], "/in, line 5") {
		t.Errorf("got %q, %+v, %v", got, skipped, err)
	}
	_, _, err = tryRead(t, store, csvFormat, Tolerance{Records: 1})
	wantFailure(t, err, spec.CauseData, "/in, line 5", "more than the 1 that --skip-bad-records allows")
}

func TestJSONLinesNameABadLineInAnySplit(t *testing.T) {
	content := utf8BOM + "{\"a\":1}\r\n\r\n  \n[2]\n{\"a\":\n3"
	format := spec.InputFormat{Kind: spec.JSONL}
	for size := range int64(len(content)) {
		store := storeOf("/in", content)
		splits := plan(t, store, format, size+1).Splits
		got, skipped, err := readSplits(t, store, Tolerance{Records: 1}, splits...)
		if want := []record{{0, `{"a":1}`}, {17, "[2]"}, {27, "3"}}; err != nil || !slices.Equal(got, want) || skipped.Records != 1 {
			t.Fatalf("in splits of %d, got %+v, %+v, %v", size+1, got, skipped, err)
		}
		_, _, err = readSplits(t, store, Tolerance{}, splits...)
		wantFailure(t, err, spec.CauseData, "/in, line 5", "not one JSON value", "--skip-bad-records", "offset 21")
	}
}

func TestJSONThatIsNotLinesIsExplained(t *testing.T) {
	_, _, err := tryRead(t, storeOf("/in", "[\n {\"a\": 1}\n]\n"), spec.InputFormat{Kind: spec.JSONL}, Tolerance{})
	wantFailure(t, err, spec.CauseData, "line 1", "spread over lines")
}

func TestAJobRejectsARecordByItsLine(t *testing.T) {
	store := storeOf("/in.gz", pack(t, "gzip", "title\na,b\n1,\"x\ny\"\n\n2,z\n"))
	r := NewReader(t.Context(), store, plan(t, store, spec.InputFormat{Kind: spec.CSV, SkipLines: 1}, 0).Splits[0], Tolerance{})
	defer r.Close()
	b, err := r.Next()
	if err != nil || !b.Next() || !b.Next() {
		t.Fatal(err)
	}
	wantFailure(t, r.Reject(b.Offset(), errors.New("z is no number")), spec.CauseData, "/in.gz, line 6: z is no number")
}

func writeRows(t *testing.T, kind string, columns []Column, rows ...[]string) string {
	var file strings.Builder
	file.Write(HeaderRow(kind, columns))
	w := NewRowWriter(&file, kind, columns)
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestWrittenRowsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for _, kind := range []string{spec.CSV, spec.TSV} {
		var rows [][]string
		var want []map[string]string
		for range 5000 {
			a := "x" + randomText(random, 5, "a", ",", "\t", "\"", "\n", " ", "\xff")
			b := randomText(random, 5, "b", ",", "\t", "\"", "\n", " ")
			if len(rows) == 100 {
				b = strings.Repeat("long", block.Size)
			}
			rows, want = append(rows, []string{a, b}), append(want, map[string]string{"a": a, "b,\"": b})
		}
		file := writeRows(t, kind, []Column{{Name: "a"}, {Name: "b,\""}}, rows...)
		if !reflect.DeepEqual(readRows(t, storeOf("/in", file), spec.InputFormat{Kind: kind, Quote: `"`}), want) {
			t.Errorf("%s does not read back", kind)
		}
	}
}

func TestWrittenJSONLines(t *testing.T) {
	got := writeRows(t, spec.JSONL, []Column{{Name: "s"}, {Name: "n", Literal: true}},
		[]string{"<\"\n>", "1.5"}, []string{"7", ""}, []string{"", "NaN"}, []string{"", "[1,\n2]"})
	want := `{"s":"<\"\n>","n":1.5}` + "\n" + `{"s":"7","n":null}` + "\n" + `{"s":"","n":"NaN"}` + "\n" + `{"s":"","n":[1,2]}` + "\n"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestPartsJoinUnderOneHeader(t *testing.T) {
	columns := []Column{{Name: "a\nb"}}
	parts := [][2]string{
		{"part-r-0.csv", writeRows(t, spec.CSV, columns)},
		{"part-r-1.csv.gz", pack(t, "gzip", writeRows(t, spec.CSV, columns, []string{"a\nb"}, []string{""}))},
		{"part-m-2.csv", writeRows(t, spec.CSV, columns, []string{"2"})},
		{"part-00003-c000.csv", "\"a\nb\"\n"},
	}
	var joined strings.Builder
	j := NewJoiner(&joined)
	for _, part := range parts {
		if err := j.Add("/out/"+part[0], strings.NewReader(part[1])); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := joined.String(), "\"a\nb\"\n\"a\nb\"\n\"\"\n2\n\"a\nb\"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
