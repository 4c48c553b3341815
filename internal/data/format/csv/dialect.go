// Package csv reads and writes CSV and TSV. A Parser cuts bytes into rows and takes out only the columns in use;
// a Dialect writes new rows; Detect finds a file's dialect and header.
// Read parser.go first. A Dialect is safe for concurrent use, and a Parser is not.
package csv

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
)

// Dialect is a file's separator, quoting, escaping and line ending.
type Dialect struct {
	// Separator is the one character between fields.
	Separator string
	// Quote may enclose a field, and is doubled within it. If it is 0, no field is quoted.
	Quote byte
	// QuoteUnsure says that the file may use no quoting at all, as many TSV files do. A line that has the right number of fields only
	// when quotes are ordinary characters is then read that way. Lines that are valid both ways give ErrUnsureQuotes.
	QuoteUnsure bool
	// Escape, if not 0, takes away the meaning of the quote, separator, line break or escape after it.
	// It acts within quoted fields, or everywhere in a dialect without quotes.
	Escape byte
	// Spaced says that spaces after a separator are not part of the next field.
	Spaced bool
	// CR says that rows end in a lone CR. Otherwise they end in LF or CRLF.
	CR bool
	// Nulls are the values that stand for null, beside the empty one.
	Nulls []string
}

// Standard returns the dialect of RFC 4180 with that separator.
func Standard(separator string) Dialect { return Dialect{Separator: separator, Quote: '"'} }

// SpellsLike reports whether a field's bytes have the same value in both dialects, and so can be copied unchanged.
func (d *Dialect) SpellsLike(other *Dialect) bool {
	return d.Separator == other.Separator && d.Quote == other.Quote && d.Escape == other.Escape && d.Spaced == other.Spaced &&
		slices.Equal(d.Nulls, other.Nulls)
}

// Describe names, for a message, the dialect's separator and any unusual quote or escape.
func (d *Dialect) Describe() string {
	text := separatorName(d.Separator) + " between its fields"
	if d.Quote == 0 {
		text += ", no quotes"
	} else if d.Quote != '"' {
		text += fmt.Sprintf(", %c as its quote", d.Quote)
	}
	if d.Escape != 0 {
		text += fmt.Sprintf(", %c as its escape", d.Escape)
	}
	return text
}

// Newline returns the byte that ends a row.
func (d *Dialect) Newline() byte {
	if d.CR {
		return '\r'
	}
	return '\n'
}

// escapes reports whether the escape character has an effect on c.
func (d *Dialect) escapes(c byte) bool {
	return c == d.Escape || c == d.Quote && c != 0 || c == d.Separator[0] || c == '\n' || c == '\r'
}

// value decodes a field's raw bytes. A value that has to be unescaped is kept in the batch.
func (d *Dialect) value(raw []byte, quoted bool, batch *row.Batch) row.Value {
	if quoted {
		raw = raw[1 : len(raw)-1]
	}
	if quoted && bytes.IndexByte(raw, d.Quote) >= 0 || d.Escape != 0 && (quoted || d.Quote == 0) && bytes.IndexByte(raw, d.Escape) >= 0 {
		raw = batch.Unescape(raw, d.unescape)
	}
	if len(raw) == 0 {
		return row.Value{}
	}
	for _, null := range d.Nulls {
		if string(raw) == null {
			return row.Value{}
		}
	}
	return row.Value{Kind: row.Text, Bytes: raw}
}

func (d *Dialect) unescape(dst, text []byte) []byte {
	for d.Escape == 0 { // Only quotes are escaped, each by a second one.
		i := bytes.IndexByte(text, d.Quote)
		if i < 0 || i+1 == len(text) {
			return append(dst, text...)
		}
		dst, text = append(append(dst, text[:i]...), text[i+1]), text[i+2:]
	}
	for i := 0; i < len(text); i++ {
		if c := text[i]; c != 0 && i+1 < len(text) && (c == d.Quote || c == d.Escape && d.escapes(text[i+1])) {
			i++
		}
		dst = append(dst, text[i])
	}
	return dst
}
