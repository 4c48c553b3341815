package table

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
)

// These match numbers and dates that would sort wrongly as text, such as $1,200 and 3/14/2024.
var (
	dressedNumber = regexp.MustCompile(`^ *[-+(]?([$€£¥] ?[-+]?\d[\d,. ]*\)?|\d[\d,. ]*[\x{a0} ]?[$€£%]|\d{1,3}([.,' \x{a0}]\d{3})+[.,]\d+|\d{1,3}(,\d{3})+) *$`)
	localDate     = regexp.MustCompile(`^ *(\d\d?/\d\d?/\d\d(\d\d)?|\d\d?-\d\d?-\d{4}|\d\d?\.\d\d?\.\d{4}|\d{4}[-/](\d[-/]\d\d?|\d\d[-/]\d)|` +
		`(\pL{3},? )?\d\d?\.?[-/ ]` + month + `[-/ ,]+\d\d(\d\d)?|(\pL{3},? )?` + month + ` \d\d?,? \d{4})($|[ T:,])`)
)

const month = `(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\.?`

// census counts the types and notations of one column's values in a sample. Nulls are left out.
type census struct {
	values int
	// kinds counts the values by their type. The fields below count only values that are text.
	kinds                 [row.Nested + 1]int
	numbers, plainNumbers int
	// commas are numbers with a comma. In sureCommas it can only be decimal, and in sureGroups only between thousands.
	commas, sureCommas, sureGroups int
	// points are numbers with a point and no comma, and dressed ones have a currency, a percent sign or the like.
	points, dressed, dates, isoDates int
	// odd is the first value that counts as a comma or as dressed, and date the first that counts as a date.
	odd, date string
}

func (c *census) add(value row.Value) {
	if value.Kind == row.Null {
		return
	}
	c.values++
	c.kinds[value.Kind]++
	switch text := value.Bytes; {
	case value.Kind == row.Text && row.IsNumber(text):
		c.numbers++
		c.plainNumbers += count(isJSONNumber(text))
		c.points += bytes.Count(text, []byte("."))
	case value.Kind != row.Text && value.Kind != row.String || len(text) > 40 || !bytes.ContainsAny(text, "0123456789"):
	case isName(text):
	case isISODate(text):
		c.isoDates++
	case localDate.Match(text):
		c.dates, c.date = c.dates+1, cmp.Or(c.date, string(text))
	case value.Kind == row.Text && decimalComma.Match(text):
		c.commas, c.sureCommas, c.odd = c.commas+1, c.sureCommas+count(!thousands.Match(text)), cmp.Or(c.odd, string(text))
	case value.Kind == row.Text && thousands.Match(text):
		c.commas, c.sureGroups, c.odd = c.commas+1, c.sureGroups+1, cmp.Or(c.odd, string(text))
	case value.Kind == row.Text && dressedNumber.Match(text):
		c.dressed, c.odd = c.dressed+1, cmp.Or(c.odd, string(text))
	}
}

// isName is a quick test for text such as shop-17, which none of the regular expressions match: a date that starts with a letter has
// a space in it.
func isName(text []byte) bool { return (text[0]|0x20)-'a' < 26 && bytes.IndexByte(text, ' ') < 0 }

// isISODate is a quick test for YYYY-MM-DD, which is common enough to be worth skipping the regular expressions for.
func isISODate(text []byte) bool {
	return len(text) >= 10 && text[4] == '-' && text[7] == '-' && text[9]-'0' <= 9
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// census counts a slot's values in the input's sample. It counts the rows that --where leaves out too.
func (s *scanner) census(slot int) (c census, err error) {
	if s.in.sides != nil {
		return c, nil
	}
	if source := s.source(slot); source != nil && !source.IsText() && source.Kind() != row.Null {
		c.values, c.kinds[source.Kind()] = 1, 1 // Its type says all that a sample could.
		return c, nil
	}
	if slot >= len(s.censuses) {
		all := s.scan
		all.Where, all.Whole, s.censuses = nil, false, make([]census, len(s.Slots))
		err = s.in.read(&all, s.in.sample, func(r *rows) error {
			for i, value := range r.values {
				s.censuses[i].add(value)
			}
			return nil
		})
	}
	return s.censuses[slot], err
}

// jsonNumbers says whether a column's text is written as JSON numbers, and in which notation it is read then.
type jsonNumbers struct {
	Are      bool
	Notation notation
}

// jsonNumbersOf says to write a slot as JSON numbers if all of its sampled values are numbers.
func (s *scanner) jsonNumbersOf(slot int) (jsonNumbers, error) {
	if slot < 0 || !s.Form.isCSV() || slices.Contains(s.in.asText, s.Slots[slot].Position) {
		return jsonNumbers{}, nil
	}
	if at := s.Slots[slot].Position; s.in.sides != nil && at >= 0 {
		return s.in.numbers[at], nil
	}
	c, err := s.census(slot)
	numbers, notation := c.plainNumbers, s.notationOf(&c)
	if notation != plainNotation {
		numbers += c.commas
	}
	return jsonNumbers{numbers > 0 && numbers == c.kinds[row.Text], notation}, err
}
