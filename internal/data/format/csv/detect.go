package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Header is what was learnt from the top of a file: its dialect, its columns and where its rows start.
type Header struct {
	Dialect Dialect
	// Names are the columns' names. In a file without a header they are their numbers, from 1.
	Names []string
	// Row is the header as the file spells it, or nil if the file has none.
	Row []byte
	// Length is the number of bytes before the first row of data.
	Length int
	// Notes say what was detected that the user did not ask for, such as another separator.
	Notes []string
}

// Hints are what the user has said of a file.
type Hints struct {
	// Dialect is the one to expect. Its CR and Spaced are always detected, and so is its Escape if that is 0.
	Dialect Dialect
	// SeparatorGiven rules out the other usual separators.
	SeparatorGiven bool
	// Header says that the first row is the header, and NoHeader that there is none.
	Header, NoHeader bool
	// Names are columns that the job expects. A row that holds one of them is a header, whatever it looks like.
	Names []string
	// Line is the number of lines that were skipped above the bytes given.
	Line int
}

// ErrShort means that Detect needs more of the file's first bytes.
var ErrShort = errors.New("the file's first rows go on past the bytes at hand")

// Detect finds the dialect and the header of a file from its top. It returns nil for a file with no row.
// It makes no guess that could lose a row: where two readings fit, the error names the flag that picks one.
func Detect(top []byte, atEOF bool, hints Hints) (*Header, error) {
	d := hints.Dialect
	d.CR = endsLinesWithCR(top, d.Quote)
	start := 0
	if named, length := excelSeparator(top, d.Newline()); length > 0 {
		if start = length; !hints.SeparatorGiven {
			d.Separator, hints.SeparatorGiven = named, true
		}
	}
	separators := []string{d.Separator}
	if !hints.SeparatorGiven {
		separators = append(separators, slices.DeleteFunc([]string{",", ";", "\t", "|"}, func(s string) bool { return s == d.Separator })...)
	}
	var readings []*reading
	for _, d.Separator = range separators {
		r := read(d, top, start, atEOF, hints)
		if readings == nil && len(r.rows) == 0 && atEOF {
			return nil, nil
		} else if readings == nil && len(r.rows) == 0 {
			return nil, ErrShort
		}
		if len(r.rows) > 0 && (readings == nil || r.width > 1) {
			readings = append(readings, r)
		}
	}
	best := slices.MinFunc(readings, func(a, b *reading) int { return cmp.Compare(a.fit, b.fit) })
	for _, other := range readings {
		// Prose is full of commas and semicolons, whereas tabs nearly always separate fields.
		if other != best && other.fit == fitsWholly && best.dialect.Separator != "\t" {
			return nil, fmt.Errorf("the rows could have %s or %s between their fields: say which with %s or %s",
				separatorName(best.dialect.Separator), separatorName(other.dialect.Separator),
				separatorFlag(best.dialect.Separator), separatorFlag(other.dialect.Separator))
		}
	}
	return best.header(top, hints)
}

// header returns the header that this reading found, or an error if it is unclear which row that is.
func (r *reading) header(top []byte, hints Hints) (*Header, error) {
	first := r.rows[r.headerAt]
	line := func(row sampleRow) int {
		return hints.Line + 1 + bytes.Count(top[:row.start], []byte{r.dialect.Newline()})
	}
	switch {
	case r.fit == fitsUnderDoubtfulTitle:
		return nil, fmt.Errorf("line %d names fewer columns than the rows below have: if it is a title above the header, give --skip-lines %d, "+
			"and if it is the header, --header", line(r.rows[0]), line(first)-1)
	case first.err != nil:
		return nil, fmt.Errorf("line %d: the header cannot be read: %w; if it is a title, give --skip-lines", line(first), first.err)
	case !hints.Header && !hints.NoHeader && r.looksLikeData(hints.Names):
		return nil, fmt.Errorf("line %d looks like data, not like the names of columns: give --no-header if it is data, and --header if it is not", line(first))
	}
	h := &Header{Dialect: r.dialect, Length: first.start}
	for i, cell := range first.cells[:r.width] {
		if hints.NoHeader {
			cell = strconv.Itoa(i + 1)
		}
		h.Names = append(h.Names, cell)
	}
	if !hints.NoHeader {
		h.Row, h.Length = bytes.Clone(top[first.start:first.start+first.fields[r.width-1].end]), first.end
	}
	if r.dialect.Separator != hints.Dialect.Separator {
		h.Notes = append(h.Notes, "has "+separatorName(r.dialect.Separator)+" between its fields")
	}
	if r.dialect.Escape != hints.Dialect.Escape {
		h.Notes = append(h.Notes, `writes a quote within a field as \"`)
	}
	if r.headerAt > 0 {
		h.Notes = append(h.Notes, fmt.Sprintf("has its header on line %d, below a title that was left out", line(first)))
	}
	return h, nil
}

// endsLinesWithCR reports whether lone CRs end lines and no LF does, outside quotes.
func endsLinesWithCR(top []byte, quote byte) bool {
	quoted, cr := false, false
	for _, c := range top {
		switch {
		case c == quote && quote != 0:
			quoted = !quoted
		case c == '\n' && !quoted:
			return false
		case c == '\r' && !quoted:
			cr = true
		}
	}
	return cr
}

// excelSeparator reads the line in which Excel names the separator, as in sep=; and returns its length, or 0.
func excelSeparator(top []byte, newline byte) (separator string, length int) {
	line, _, ended := bytes.Cut(top, []byte{newline})
	if named, ok := strings.CutPrefix(strings.TrimSuffix(string(line[:min(len(line), 8)]), "\r"), "sep="); ok && ended && len(named) == 1 {
		return named, len(line) + 1
	}
	return "", 0
}

func separatorName(separator string) string {
	return cmp.Or(map[string]string{",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}[separator], strconv.Quote(separator))
}

func separatorFlag(separator string) string {
	return "--separator '" + strings.ReplaceAll(separator, "\t", `\t`) + "'"
}
