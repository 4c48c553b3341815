package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/shuffled/shuffled/internal/spec"
)

// judgeRows is how many rows are read to see whether the first is a header that fits them.
const judgeRows = 16

// readHeader reads the first row, and fails if the file was plainly saved in another way than the format says.
// It returns io.EOF for a file with no row.
func (t *table) readHeader(separatorGiven bool) error {
	top, err := t.readTop(separatorGiven)
	if err != nil {
		return err
	}
	if other := t.likelierSeparator(top); other != "" && !separatorGiven {
		return t.unfit(top[0], "the file has %s between its fields, not %s: use %s",
			separatorNames[other], separatorNames[string(t.parser.Comma)], separatorFlag(other))
	}
	if header := trueHeader(top); header > 0 {
		return t.unfit(top[0], "this names fewer columns than the rows below have, so it looks like a title above the header: use --skip-lines %d", top[header].line-1)
	}
	if top[0].err != nil {
		return t.unfit(top[0], "the header cannot be read: %v; if it is a title, use --skip-lines", top[0].err)
	}
	for _, name := range top[0].fields[:width(top[0].fields)] {
		t.header = append(t.header, strings.TrimSpace(name))
	}
	t.ahead = top[1:]
	return nil
}

func (t *table) readTop(separatorGiven bool) ([]row, error) {
	var top []row
	for len(top) == 0 || len(top) < judgeRows && t.lines.offset-top[0].offset < blockSize {
		r, err := t.parseRow()
		if errors.Is(err, io.EOF) && len(top) > 0 {
			break
		}
		if err != nil {
			return nil, err
		}
		if t.lines.number == r.line && !t.lines.ended {
			r.raw = string(t.lines.latest[:min(len(t.lines.latest), rowsSize)])
		}
		// Excel names the separator in a line of its own.
		if named, ok := strings.CutPrefix(r.raw, "sep="); ok && len(top) == 0 && separatorNames[named] != "" {
			if !separatorGiven {
				t.parser.Comma = rune(named[0])
			}
			continue
		}
		if len(top) == 0 && t.isSpaced(r) {
			t.parser.TrimLeadingSpace = true
			r.fields, r.err = t.parseLeniently()
		}
		top = append(top, r)
	}
	return top, nil
}

// isSpaced reports whether a header has a space after every separator. Then those in the rows are not data either.
func (t *table) isSpaced(header row) bool {
	separator := string(t.parser.Comma)
	n := strings.Count(header.raw, separator)
	return header.err == nil && !unicode.IsSpace(t.parser.Comma) && n > 0 && n == len(header.fields)-1 && n == strings.Count(header.raw, separator+" ")
}

func (t *table) unfit(header row, format string, args ...any) error {
	failure := spec.Failf(spec.CauseData, "%s, line %d: %s", t.path, header.line, fmt.Sprintf(format, args...))
	failure.File, failure.Offset = t.path, header.offset
	return failure
}

var separatorNames = map[string]string{",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}

func separatorFlag(separator string) string {
	if separator == "\t" {
		return "--format tsv"
	}
	return "--separator '" + separator + "'"
}

// likelierSeparator returns another usual separator if the first row does not fall into fields, and most rows hold that one.
func (t *table) likelierSeparator(top []row) string {
	if top[0].err == nil && width(top[0].fields) > 1 {
		return ""
	}
	for _, other := range []string{";", "\t", "|", ","} {
		holders := 0
		for _, r := range top {
			// A separator within the quotes of a sound field is text.
			isQuoted := r.err == nil && strings.HasPrefix(r.raw, `"`) && len(r.fields) == 1
			if strings.Contains(r.raw, other) && !isQuoted {
				holders++
			}
		}
		if other != string(t.parser.Comma) && 2*holders > len(top) {
			return other
		}
	}
	return ""
}

// trueHeader returns the position of the first row that is as wide as most, if most are wider than the very first.
func trueHeader(top []row) int {
	if len(top) > 2 && namesGroups(top[0].fields, top[1].fields) {
		return 1
	}
	var widths []int
	for _, r := range top[1:] {
		widths = append(widths, width(r.fields))
	}
	if len(widths) < 2 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(widths))
	usual := sorted[(len(sorted)-1)/2]
	if usual <= width(top[0].fields) {
		return 0
	}
	return 1 + slices.IndexFunc(widths, func(n int) bool { return n >= usual })
}

// namesGroups reports whether a row has the gaps that merged cells leave, above a row that is all names.
func namesGroups(upper, lower []string) bool {
	first := slices.IndexFunc(upper, func(name string) bool { return strings.TrimSpace(name) != "" })
	isNoName := func(field string) bool { return strings.IndexFunc(field, unicode.IsLetter) != 0 }
	return first >= 0 && slices.Contains(upper[first:width(upper)], "") && len(lower) == len(upper) && !slices.ContainsFunc(lower, isNoName)
}

// match finds each of the columns in the header.
func (t *table) match(columns []string) ([]int, error) {
	places := map[string][]int{}
	for i, name := range t.header {
		places[name] = append(places[name], i)
	}
	var order []int
	for _, name := range columns {
		if len(places[name]) == 0 {
			return nil, t.unlike("lacks the column %q, which the input's first file has", name)
		}
		order, places[name] = append(order, places[name][0]), places[name][1:]
	}
	for _, name := range t.header {
		if len(places[name]) > 0 {
			return nil, t.unlike("has the column %q, which the input's first file lacks", name)
		}
	}
	return order, nil
}

func (t *table) unlike(how, name string) error {
	failure := spec.Failf(spec.CauseData, "%s "+how+": rows are passed as lines, so all files need the same columns, in any order", t.path, name)
	failure.File = t.path
	return failure
}
