package csv

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/row"
)

var (
	commas = Dialect{Separator: ",", Quote: '"'}
	tabs   = Dialect{Separator: "\t", Quote: '"', QuoteUnsure: true}
)

// parseAll feeds a parser so many more bytes at a time, and gives each row's values, or "bad" and the reason.
func parseAll(p *Parser, data []byte, step int) (rows [][]string) {
	var batch row.Batch
	for start, end := 0, 0; start < len(data); {
		end = min(max(end, start)+step, len(data))
		batch.Reset(len(p.columns))
		n, bad := p.Parse(&batch, data[start:end], len(data), int64(start), end == len(data))
		for i := range batch.Len() {
			var values []string
			for _, value := range batch.ValuesOf(i) {
				values = append(values, string(value.Bytes))
			}
			if !bytes.HasPrefix(data[batch.Offsets[i]:], batch.Rows[i]) {
				values = []string{"wrong offset"}
			}
			rows = append(rows, values)
		}
		if start += n; bad != nil {
			rows, start = append(rows, []string{"bad", bad.Reason.Error()}), start+bad.Length
		}
	}
	return rows
}

func parserOfAll(d Dialect, width int) *Parser {
	columns := make([]int, width)
	for i := range columns {
		columns[i] = i
	}
	return NewParser(d, width, columns)
}

func TestRows(t *testing.T) {
	bad := func(err error) []string { return []string{"bad", err.Error()} }
	for _, c := range []struct {
		name    string
		dialect Dialect
		text    string
		want    [][]string
	}{
		{"quotes", commas, "\"a,\"\"b\",\"x\r\ny\"\r\n5\" disk,\n", [][]string{{`a,"b`, "x\r\ny"}, {`5" disk`, ""}}},
		{"blank rows", commas, "\n,\n , \r\n\"\",\n,,,\na,b,,\n", [][]string{{"", ""}, {"a", "b"}}},
		{"a CR within a line", commas, "a\rb,c\r\r\nd,e", [][]string{{"a\rb", "c"}, {"d", "e"}}},
		{"an open quote takes no good row with it", commas, "1,\"open\n2,b\n", [][]string{bad(ErrOpenQuote), {"2", "b"}}},
		{"nor does one that a later row closes", commas, "1,\"open\n2,\"b\"\n", [][]string{bad(ErrAfterQuote), {"2", "b"}}},
		{"a short row", commas, "1\n2,b\n", [][]string{{"bad", "the row has 1 of the header's 2 fields"}, {"2", "b"}}},
		{"quoted TSV", tabs, "1\t\"two\nlines\"\n", [][]string{{"1", "two\nlines"}}},
		{"quotes that are text", tabs, "1\t\"Hi\" he said\n2\t\"open\n3\tx\n", [][]string{{"1", `"Hi" he said`}, {"2", `"open`}, {"3", "x"}}},
		{"quotes that may be text", tabs, "1\t\"so\n2\tended\"\n", [][]string{bad(ErrUnsureQuotes)}},
		{"no quoting", Dialect{Separator: "\t"}, "1\t\"so\n\x002\t\"x\"\n", [][]string{{"1", `"so`}, {"\x002", `"x"`}}},
		{"escapes", Dialect{Separator: ",", Quote: '"', Escape: '\\'}, `C:\\d,"\"a\\\d\\"` + "\n", [][]string{{`C:\\d`, `"a\\d\`}}},
		{"escapes without quotes", Dialect{Separator: ",", Escape: '\\'}, "a\\,b,c\\\nd\n", [][]string{{"a,b", "c\nd"}}},
		{"spaces", Dialect{Separator: ",", Quote: '"', Spaced: true}, "a,  \"b, c\"\n", [][]string{{"a", "b, c"}}},
		{"CR", Dialect{Separator: "§", Quote: '"', CR: true}, "a§\"b\rc\"\r\"¨\"§e", [][]string{{"a", "b\rc"}, {"¨", "e"}}},
		{"nulls", Dialect{Separator: ",", Quote: '"', Nulls: []string{"NA"}}, "NA,NAB\n", [][]string{{"", "NAB"}}},
	} {
		for _, step := range []int{1, 2, 3, 1000} {
			if got := parseAll(parserOfAll(c.dialect, 2), []byte(c.text), step); !slices.EqualFunc(got, c.want, slices.Equal) {
				t.Errorf("%s, by %d bytes: got %q, want %q", c.name, step, got, c.want)
			}
		}
	}
}

// randomTable is mostly sound rows of three fields.
func randomTable(random *rand.Rand) []byte {
	pieces := []string{"a", "bc", "1234567", " ", "é", ",", "\"", "\n", "\r\n", "\r", "\t", "\\", strings.Repeat("x", 70)}
	var data []byte
	for range random.IntN(400) {
		fields := make([]row.Field, 3)
		for i := range fields {
			for range random.IntN(4) {
				fields[i].Bytes = append(fields[i].Bytes, pieces[random.IntN(1+random.IntN(len(pieces)))]...)
			}
		}
		data, _ = commas.AppendRow(data, fields)
		data = append(data, []string{"\n", "\r\n"}[random.IntN(2)]...)
	}
	for range random.IntN(3) * random.IntN(3) {
		data = slices.Insert(data, random.IntN(len(data)+1), []byte(pieces[random.IntN(len(pieces))])...)
	}
	return data
}

// FuzzParser checks the vector index against the plain parser, and both against encoding/csv where that accepts the file.
func FuzzParser(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		f.Add(randomTable(random), uint16(1+random.IntN(2000)))
	}
	f.Add(bytes.Repeat([]byte("a,,\n,,\n,,b\n\n"), 3000), uint16(20_000))
	f.Fuzz(func(t *testing.T, data []byte, step uint16) {
		for _, d := range []Dialect{commas, {Separator: ","}, {Separator: ",", Quote: '"', QuoteUnsure: true}} {
			plain := parserOfAll(d, 3)
			plain.index = nil
			want := parseAll(plain, data, len(data))
			for i := range 4 {
				p, step := parserOfAll(d, 3), []int{int(step) + 1, len(data)}[i%2]
				if p.index != nil && i < 2 {
					p.index.wide = false
				}
				if got := parseAll(p, data, step); !slices.EqualFunc(got, want, slices.Equal) {
					t.Fatalf("%+v, by %d bytes: got %q, want %q", d, step, got, want)
				}
			}
		}
		strict := csv.NewReader(bytes.NewReader(data))
		strict.FieldsPerRecord = 3
		if want, err := strict.ReadAll(); err == nil {
			if got, want := withoutCRs(parseAll(parserOfAll(commas, 3), data, len(data))), withoutCRs(want); !slices.Equal(got, want) {
				t.Fatalf("got %q, and encoding/csv %q", got, want)
			}
		}
	})
}

// withoutCRs leaves out where we differ from encoding/csv on purpose: it changes CRs, and keeps blank rows.
func withoutCRs(rows [][]string) (lines []string) {
	for _, fields := range rows {
		if line := strings.ReplaceAll(strings.Join(fields, "\x1f"), "\r", ""); strings.Trim(line, " \t\x1f") != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestWrittenRowsReadBack(t *testing.T) {
	texts := []string{"", " ", "a", `"`, `\`, `a\"`, ",", "\n", "x\r", " y", "§"}
	for _, d := range []Dialect{commas, {Separator: "§", Quote: '\'', Escape: '\\'}, {Separator: ",", Quote: '"', Spaced: true}} {
		for _, a := range texts {
			for _, b := range texts {
				data, err := d.AppendRow(nil, []row.Field{{Value: row.Value{Bytes: []byte(a)}}, {Value: row.Value{Bytes: []byte(b)}}})
				if got := parseAll(parserOfAll(d, 2), data, 99); err != nil || len(got) != 1 || !slices.Equal(got[0], []string{a, b}) {
					t.Errorf("%+v wrote %q and %q as %q, which reads as %q: %v", d, a, b, data, got, err)
				}
			}
		}
	}
	if _, err := (&Dialect{Separator: ","}).AppendValue(nil, []byte("a,b")); err == nil {
		t.Error("a separator was written with no quotes")
	}
}

func BenchmarkParse(b *testing.B) {
	var data []byte
	for i := 0; len(data) < 256<<10; i++ {
		data = fmt.Appendf(data, "%d,%d,7706,1,17,%d.23,0.04,0.02,N,O,1996-03-13,1996-02-12,1996-03-22,DELIVER IN PERSON,TRUCK,\"%s\"\n",
			i, i*i%200_000, i*7919%99_999, "regular, final courts above the furious ideas"[:10+i*i%33])
	}
	for _, name := range []string{"vector", "narrow", "plain"} {
		b.Run(name, func(b *testing.B) {
			p, batch := NewParser(commas, 16, []int{1, 4, 5}), new(row.Batch)
			if name == "plain" {
				p.index = nil
			} else if name == "narrow" && p.index != nil {
				p.index.wide = false
			}
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				batch.Reset(3)
				p.Parse(batch, data, len(data), 0, true)
			}
		})
	}
}
