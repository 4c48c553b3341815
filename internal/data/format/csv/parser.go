package csv

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/shuffled/shuffled/internal/data/row"
)

// ErrUnsureQuotes says that some lines are valid rows both with and without quoting. It must not be skipped like a bad
// record, since either reading may be the right one.
var ErrUnsureQuotes = errors.New("these lines are one row if their quotes enclose a field, and several if quotes are text: " +
	`say which with --quote '"' or --quote none`)

// Parser cuts a file's bytes into rows of a known number of fields.
type Parser struct {
	dialect Dialect
	width   int
	columns []int
	// Blank counts the rows of nothing but separators and blanks, which are left out. Empty lines do not count.
	Blank int64

	index  *index // nil if the dialect or the processor rules it out
	fields []span
}

// NewParser returns a parser of rows of width fields, which gives the values of the columns at those positions.
// A negative position is a column that the file lacks, and is null.
func NewParser(dialect Dialect, width int, columns []int) *Parser {
	p := &Parser{dialect: dialect, width: width, columns: columns}
	if vectors && len(dialect.Separator) == 1 && dialect.Escape == 0 && !dialect.Spaced && !dialect.CR {
		p.index = newIndex()
	}
	return p
}

// Parse adds to the batch the rows that start in data[:owned], as far as data holds them whole. Data starts at a row,
// at that offset in its file. It returns the number of bytes used up. If bad is not nil, a bad row follows them.
func (p *Parser) Parse(batch *row.Batch, data []byte, owned int, offset int64, atEOF bool) (n int, bad *row.Bad) {
	for owned = min(owned, len(data)); n < owned; {
		length := 0
		if p.index != nil {
			length = p.parseIndexed(batch, data[n:], owned-n, offset+int64(n))
		}
		if length == 0 {
			if length, bad = p.parseRow(batch, data[n:], offset+int64(n), atEOF); length == 0 {
				break
			}
		}
		n += length
	}
	return n, bad
}

// parseIndexed takes rows from the vector index, and returns their length. It leaves all that is unusual to parseRow.
func (p *Parser) parseIndexed(batch *row.Batch, data []byte, owned int, offset int64) (start int) {
	if owned < indexBytes { // Index little more than the line in which the owned bytes end.
		if rest := p.LineLength(data[owned-1:]); rest > 0 {
			data = data[:min(len(data), owned+rest+63)]
		}
	}
	x, first := p.index, 0
	for rowEnds := x.fill(data, p.dialect.Separator[0], p.dialect.Quote); len(rowEnds) > 0 && start < owned; {
		rows := p.addRows(batch, data, first, rowEnds, owned, offset)
		if rows > 0 {
			p.addValues(batch, data, x.fieldEnds[first:], rows)
		} else if length, _ := p.parseRow(batch, data[start:x.fieldEnds[rowEnds[0]]+1], offset+int64(start), false); length > 0 {
			rows = 1
		} else {
			break
		}
		first, rowEnds = int(rowEnds[rows-1]), rowEnds[rows:]
		start = int(x.fieldEnds[first]) + 1
	}
	return start
}

// addRows adds the indexed rows that follow the line end at fieldEnds[first], up to one that is unusual or not owned.
// It returns their number, and leaves their values to addValues.
func (p *Parser) addRows(batch *row.Batch, data []byte, first int, rowEnds []uint16, owned int, offset int64) int {
	ends, width, separator, unsure := &p.index.fieldEnds, p.width, p.dialect.Separator[0], p.dialect.QuoteUnsure
	had, start, added := batch.Len(), int(ends[first])+1, 0
	rows, offsets := batch.Extend(min(len(rowEnds), indexBytes/width)) // Short lines must not cost a value for each column.
	for i, last := range rowEnds {
		if first += width; int(last) != first || start >= owned {
			break
		}
		line := data[start:ends[last]]
		next := start + len(line) + 1
		if len(line) > 0 && line[len(line)-1] == '\r' {
			line = line[:len(line)-1]
		}
		if isBlank(line, separator) || unsure && bytes.IndexByte(line, '\n') >= 0 {
			break
		}
		rows[i], offsets[i] = line, offset+int64(start)
		start, added = next, i+1
	}
	batch.Truncate(had + added)
	return added
}

func isBlank(line []byte, separator byte) bool {
	for _, c := range line {
		if c != separator && c != ' ' && c != '\t' {
			return false
		}
	}
	return true
}

// addValues sets the values of the batch's last rows, a column at a time. The first row's fields follow ends[0].
func (p *Parser) addValues(batch *row.Batch, data []byte, ends []int16, rows int) {
	d, width, step := &p.dialect, p.width, len(p.columns)
	values, quote, hasNulls := batch.Values[len(batch.Values)-rows*step:], d.Quote, d.Nulls != nil
	for first, column := range p.columns {
		for i, at := first, column; i < len(values); i, at = i+step, at+width {
			var raw []byte
			if column >= 0 {
				raw = data[ends[at]+1 : ends[at+1]]
			}
			if column == width-1 && len(raw) > 0 && raw[len(raw)-1] == '\r' {
				raw = raw[:len(raw)-1]
			}
			switch {
			case len(raw) == 0:
				values[i] = row.Value{}
			case raw[0] != quote && !hasNulls:
				values[i] = row.Value{Kind: row.Text, Bytes: raw}
			default:
				values[i] = d.value(raw, quote != 0 && raw[0] == quote, batch)
			}
		}
	}
}

// parseRow adds the row at the start of data unless it is blank, and returns its length. That is 0 if the row is bad
// or goes on past data.
func (p *Parser) parseRow(batch *row.Batch, data []byte, offset int64, atEOF bool) (int, *row.Bad) {
	length, err := p.splitRow(data, atEOF)
	switch {
	case errors.Is(err, errIncomplete):
		return 0, nil
	case err != nil:
		return 0, &row.Bad{Length: length, Reason: err}
	case filled(p.fields, data) == 0:
		if len(p.fields) > 1 || p.fields[0].end > 0 {
			p.Blank++
		}
		return length, nil
	}
	values := batch.Add(data[:p.fields[p.width-1].end], offset)
	for i, column := range p.columns {
		if values[i] = (row.Value{}); column >= 0 {
			field := p.fields[column]
			values[i] = p.dialect.value(data[field.start:field.end], field.quoted, batch)
		}
	}
	return length, nil
}

// splitRow sets p.fields for the row at the start of data. With an error, the length is what to skip as the bad row:
// where the quoting is at fault only the first line, so that the good rows after it are not lost.
func (p *Parser) splitRow(data []byte, atEOF bool) (length int, err error) {
	d := &p.dialect
	if p.fields, length, err = d.split(p.fields[:0], data, atEOF); err == nil {
		err = p.checkWidth(p.fields, data)
	}
	if errors.Is(err, errIncomplete) || err == nil && !d.QuoteUnsure {
		return length, err
	}
	line := p.LineLength(data)
	if line == 0 && !atEOF {
		return 0, errIncomplete
	} else if line == 0 {
		line = len(data)
	}
	switch {
	case err == nil && line < length && p.areWholeLines(data[:length]):
		return length, ErrUnsureQuotes
	case err != nil && d.QuoteUnsure && p.areWholeLines(data[:line]):
		p.fields, length, err = d.unquoted().split(p.fields[:0], data[:line], true)
	case length == 0:
		length = line
	}
	return length, err
}

// checkWidth accepts a blank row, and blank fields past the last column.
func (p *Parser) checkWidth(fields []span, data []byte) error {
	if len(fields) == p.width {
		return nil
	}
	switch n := filled(fields, data); {
	case n > p.width:
		return fmt.Errorf("the row has %d fields and the header %d: quote a field that holds %q, or give --skip-lines if a title stands above the header", n, p.width, p.dialect.Separator)
	case n > 0 && len(fields) < p.width:
		return fmt.Errorf("the row has %d of the header's %d fields", len(fields), p.width)
	}
	return nil
}

// areWholeLines reports whether each line would be a row if quotes were text.
func (p *Parser) areWholeLines(data []byte) bool {
	for d := p.dialect.unquoted(); len(data) > 0; {
		fields, length, err := d.split(nil, data, true)
		if err != nil || p.checkWidth(fields, data) != nil {
			return false
		}
		data = data[length:]
	}
	return true
}

// LineLength returns the length of the first line of data with its ending, or 0 if it has none.
func (p *Parser) LineLength(data []byte) int { return bytes.IndexByte(data, p.dialect.Newline()) + 1 }

// Fields appends all the fields of a row that a parser of this dialect has given. It names none of them.
// Their values are valid until the batch is reset.
func (p *Parser) Fields(dst []row.Field, data []byte, batch *row.Batch) []row.Field {
	var err error
	if p.fields, _, err = p.dialect.split(p.fields[:0], data, true); err != nil || len(p.fields) != p.width {
		p.fields, _, _ = p.dialect.unquoted().split(p.fields[:0], data, true) // see QuoteUnsure
	}
	for _, field := range p.fields {
		raw := data[field.start:field.end]
		dst = append(dst, row.Field{Value: p.dialect.value(raw, field.quoted, batch), Raw: raw})
	}
	return dst
}
