package table

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/shuffled/shuffled/internal/data/row"
)

// notation is how a column of CSV or TSV writes its numbers.
type notation uint8

const (
	// plainNotation is that of programs: 1234.5.
	plainNotation notation = iota
	// commaNotation has a decimal comma: 1234,5, 1.234,5 or 1 234,5.
	commaNotation
	// groupedNotation has commas between thousands: 1,234.5.
	groupedNotation
)

var (
	decimalComma = regexp.MustCompile(`^ *[-+]?(\d+|[1-9]\d{0,2}([. \x{a0}\x{202f}]\d{3})+),\d+ *$`)
	// thousands matches a number whose commas could stand between groups of three digits. 1,234 matches decimalComma too.
	thousands = regexp.MustCompile(`^ *[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)? *$`)
)

// notationOf returns a column's notation. That is the plain one, unless the sample has a number that only another can read,
// and none that contradicts it.
func (s *scanner) notationOf(c *census) notation {
	switch {
	case c.dressed > 0:
	case c.sureCommas > 0 && c.points+c.sureGroups == 0 && s.Form.Dialect.Separator != ",": // In a file of commas, "1,5" may be a list.
		return commaNotation
	case c.sureGroups > 0 && c.sureCommas == 0:
		return groupedNotation
	}
	return plainNotation
}

var fromDecimalComma = strings.NewReplacer(",", ".", ".", "", " ", "", "\u00a0", "", "\u202f", "").Replace

// read returns a value in the plain notation. A value that is not a number in n does not become one.
func (n notation) read(value row.Value) row.Value {
	switch {
	case n == plainNotation || value.Kind != row.Text || !bytes.ContainsAny(value.Bytes, ".,"):
	case n == groupedNotation && thousands.Match(value.Bytes):
		value.Bytes = bytes.ReplaceAll(value.Bytes, []byte(","), nil)
	case n == commaNotation && decimalComma.Match(value.Bytes):
		value.Bytes = []byte(fromDecimalComma(string(value.Bytes)))
	case n == commaNotation:
		// 1.234 may mean thousands here, so it must not pass for a plain number.
		value.Bytes = bytes.ReplaceAll(value.Bytes, []byte("."), []byte(","))
	}
	return value
}

// isJSONNumber reports whether a field may be written as a JSON number. A code, such as 007 or 12E4, may not.
func isJSONNumber(text []byte) bool {
	at := bytes.IndexAny(text, "eE")
	if at < 0 {
		return row.IsPlainNumber(text)
	}
	return row.IsPlainNumber(text[:at]) && row.IsNumber(text) && bytes.ContainsAny(text[1:], ".+-") && text[len(text)-1] != ' '
}
