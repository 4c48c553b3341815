package csv

import (
	"bytes"
	"errors"
	"fmt"
)

// MaxFields bounds a row, since each field costs the parser memory however short it is.
const MaxFields = 100_000

// The reasons why bytes cannot be parsed as a row.
var (
	errIncomplete = errors.New("the row goes on past the bytes at hand")
	// ErrOpenQuote and ErrAfterQuote are faults of quoting, after which it is unknown where the row ends.
	ErrOpenQuote  = errors.New("a quote that opens a field here is never closed")
	ErrAfterQuote = errors.New(`text follows the quote that closes a field: write a quote within a quoted field twice (""), ` +
		`or give --escape '\' if a backslash stands before it`)
	ErrManyFields = fmt.Errorf("the row has more than the limit of %d fields", MaxFields)
)

// span is where a field lies in its row, with its quotes.
type span struct {
	start, end int
	quoted     bool
}

// split finds the fields of the row at the start of data, a byte at a time. It is the definition of the format, and
// the vector index is checked against it. It returns the row's length with its line ending.
func (d *Dialect) split(fields []span, data []byte, atEOF bool) (_ []span, length int, err error) {
	separator, newline := []byte(d.Separator), d.Newline()
	for at := 0; len(fields) < MaxFields; at += len(separator) {
		for d.Spaced && len(fields) > 0 && at < len(data) && data[at] == ' ' {
			at++
		}
		field := span{start: at, quoted: d.Quote != 0 && at < len(data) && data[at] == d.Quote}
		if field.quoted {
			field.end, err = d.quotedEnd(data, at+1, atEOF)
		} else {
			field.end = d.plainEnd(data, at, separator)
		}
		if at = field.end; err != nil {
			return fields, 0, err
		}
		if bytes.HasPrefix(data[at:], separator) {
			fields = append(fields, field)
			continue
		}
		for !d.CR && at < len(data) && data[at] == '\r' {
			at++
		}
		switch {
		case !atEOF && len(data)-at < len(separator) && (at == len(data) || data[at] != newline):
			return fields, 0, errIncomplete
		case at < len(data) && data[at] != newline:
			return fields, 0, ErrAfterQuote
		}
		for !field.quoted && field.end > field.start && data[field.end-1] == '\r' {
			field.end--
		}
		return append(fields, field), min(at+1, len(data)), nil
	}
	return fields, 0, ErrManyFields
}

// plainEnd returns where an unquoted field ends: at a separator, a line's end, or the end of data.
func (d *Dialect) plainEnd(data []byte, at int, separator []byte) int {
	first, newline, escaping := separator[0], d.Newline(), d.Quote == 0 && d.Escape != 0
	for ; at < len(data); at++ {
		switch c := data[at]; {
		case c == newline, c == first && bytes.HasPrefix(data[at:], separator):
			return at
		case escaping && c == d.Escape && at+1 < len(data) && d.escapes(data[at+1]):
			at++
		}
	}
	return at
}

// quotedEnd returns the position after the quote that closes a field, whose text starts at data[at].
func (d *Dialect) quotedEnd(data []byte, at int, atEOF bool) (int, error) {
	for {
		i := bytes.IndexByte(data[at:], d.Quote)
		switch {
		case i < 0 && atEOF:
			return 0, ErrOpenQuote
		case i < 0:
			return 0, errIncomplete
		}
		before := data[at : at+i]
		at += i + 1
		switch {
		case d.Escape != 0 && (len(before)-len(bytes.TrimRight(before, string(rune(d.Escape)))))%2 == 1:
		case at < len(data) && data[at] == d.Quote:
			at++
		default:
			return at, nil
		}
	}
}

// unquoted returns the dialect in which quotes are text.
func (d *Dialect) unquoted() *Dialect {
	return &Dialect{Separator: d.Separator, Spaced: d.Spaced, CR: d.CR}
}

// filled returns the number of fields up to the last that is quoted or holds more than blanks.
func filled(fields []span, data []byte) int {
	n := len(fields)
	for n > 0 && len(bytes.Trim(data[fields[n-1].start:fields[n-1].end], " \t")) == 0 {
		n--
	}
	return n
}
