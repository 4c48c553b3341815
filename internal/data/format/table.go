package format

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/spec"
)

// rowsSize bounds a block of rows, whose fields take several times the memory of their text.
const rowsSize = 32 << 10

// table reads one CSV or TSV file.
type table struct {
	path   string
	lines  lineFeeder
	parser *csv.Reader
	isTSV  bool

	header []string
	// order gives, for each of the split's columns, its place in header. It is nil if they are alike.
	order []int
	// misfit says why the header cannot be brought into that order. That is a failure only
	// once a row is wanted as a line, since a job that finds its columns by name needs no order.
	misfit, failure error

	ahead []row // read to judge the header
	rows  []row // of the latest block
	block Block
}

type row struct {
	fields       []string
	offset, line int64
	err          error  // why it is bad
	raw          string // its first line, kept only for the rows that judge the header
}

func openTable(s *source, path string, columns []string) (*table, error) {
	t := &table{path: path, isTSV: s.format.Kind == spec.TSV}
	t.parser = csv.NewReader(&t.lines)
	t.lines = lineFeeder{cutter: &s.cutter, separator: &t.parser.Comma, number: int64(s.format.SkipLines)}
	t.parser.FieldsPerRecord = -1
	t.parser.Comma = separatorOf(s.format.Kind)
	if s.format.Separator != "" {
		t.parser.Comma, _ = utf8.DecodeRuneInString(s.format.Separator)
	}
	if err := t.readHeader(s.format.Separator != ""); err != nil {
		return nil, err
	}
	if columns != nil && !slices.Equal(columns, t.header) {
		t.order, t.misfit = t.match(columns)
	}
	return t, nil
}

func separatorOf(kind string) rune {
	if kind == spec.TSV {
		return '\t'
	}
	return ','
}

// next returns a block of sound rows. It passes the others to reject.
func (t *table) next(reject func(offset, line int64, why error) error) (*Block, error) {
	if t.failure != nil {
		return nil, t.failure
	}
	t.rows = t.rows[:0]
	for len(t.rows) == 0 || t.lines.offset-t.rows[0].offset < rowsSize {
		r, err := t.nextRow()
		if errors.Is(err, io.EOF) && len(t.rows) > 0 {
			break
		}
		if err != nil {
			return nil, err
		}
		if t.fit(&r); r.err == nil {
			t.rows = append(t.rows, r)
		} else if err := reject(r.offset, r.line, r.err); err != nil {
			return nil, err
		}
	}
	t.block = Block{
		Header: t.header, framing: framing{shape: rows}, offset: t.rows[0].offset,
		scratch: &t.lines.cutter.scratch, table: t,
	}
	return &t.block, nil
}

func (t *table) nextRow() (row, error) {
	if len(t.ahead) == 0 {
		return t.parseRow()
	}
	r := t.ahead[0]
	t.ahead = t.ahead[1:]
	return r, nil
}

// parseRow returns the next row that is not empty.
func (t *table) parseRow() (row, error) {
	for {
		t.lines.startRow()
		fields, err := t.parser.Read()
		r := row{fields: fields, offset: t.lines.rowOffset, line: t.lines.rowLine}
		if err != nil {
			var syntax *csv.ParseError
			if t.lines.err != nil || !errors.As(err, &syntax) {
				return row{}, cmp.Or(t.lines.err, err)
			}
			r.fields, r.err = t.mend(syntax.Err)
		}
		if r.err != nil || width(r.fields) > 0 {
			return r, nil
		}
	}
}

// mend reads a line whose quotes do not enclose a field, as in 5" disk, taking them for text.
func (t *table) mend(syntax error) ([]string, error) {
	separator := string(t.parser.Comma)
	switch {
	case t.lines.number != t.lines.rowLine || t.lines.ended:
		return nil, fmt.Errorf("a quote that opens a field here is not closed at a field's end, by line %d", t.lines.number)
	case bytes.Count(t.lines.latest, []byte(separator)) >= maxFields:
		return nil, syntax
	case errors.Is(syntax, csv.ErrBareQuote):
		return t.parseLeniently()
	case t.isTSV:
		return strings.Split(string(t.lines.latest), separator), nil
	}
	return nil, errors.New(`text follows the quote that closes a field; a quote within a quoted field is written twice ("")`)
}

func (t *table) parseLeniently() ([]string, error) {
	lenient := csv.NewReader(io.MultiReader(bytes.NewReader(t.lines.latest), strings.NewReader("\n")))
	lenient.Comma, lenient.TrimLeadingSpace, lenient.LazyQuotes = t.parser.Comma, t.parser.TrimLeadingSpace, true
	fields, err := lenient.Read()
	// A quoted field that is still open has taken in the line's ending. Its rest would pass for another row.
	if err == nil && strings.HasSuffix(fields[len(fields)-1], "\n") {
		return nil, errors.New(`the row has a quote within an unquoted field, and a quoted field that does not end on its line: ` +
			`quote the first, and write its quote twice ("")`)
	}
	return fields, err
}

// width returns the number of fields up to the last that is not blank.
func width(fields []string) int {
	n := len(fields)
	for n > 0 && strings.TrimSpace(fields[n-1]) == "" {
		n--
	}
	return n
}

// fit gives a row as many fields as the header has, or marks it as bad.
func (t *table) fit(r *row) {
	n := len(t.header)
	switch {
	case r.err != nil || len(r.fields) == n:
	case len(r.fields) < n:
		r.err = fmt.Errorf("the row has %d of the header's %d fields", len(r.fields), n)
	case width(r.fields) > n:
		r.err = fmt.Errorf("the row has %d fields and the header %d: quote a field that holds %q, or use --skip-lines if a title stands above the header",
			width(r.fields), n, t.parser.Comma)
	default:
		r.fields = r.fields[:n]
	}
}

// appendLine appends a row as one line, with no ending.
func (t *table) appendLine(line []byte, fields []string) []byte {
	if t.misfit != nil {
		t.failure = t.misfit
	}
	for i, field := range fields {
		if i > 0 {
			line = append(line, '\t')
		}
		if t.order != nil {
			field = fields[t.order[i]]
		}
		line = append(line, lineEscaper.Replace(field)...)
	}
	return line
}

var lineEscaper = strings.NewReplacer("\t", `\t`, "\n", `\n`, `\`, `\\`)
