package format

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
)

// Column describes one field of the rows that are written.
type Column struct {
	Name string
	// Literal says that the field is JSON already, such as a number, and takes no quotes in JSON Lines.
	// There, an empty one becomes null, and one that JSON cannot hold (NaN) a string.
	Literal bool
}

// RowWriter writes the rows of a Go job as CSV, TSV or JSON Lines.
// It quotes and escapes as encoding/csv and encoding/json do, which is a little more than the formats need.
type RowWriter struct {
	// BeforeLong, if set, is given the function that is about to write a long row.
	BeforeLong func(write func(*bufio.Writer))

	columns []Column
	w       *bufio.Writer
	dialect *csv.Dialect // nil for JSON Lines
	text    []byte       // the field in hand
}

// NewRowWriter returns a writer of the kind spec.CSV, spec.TSV or spec.JSONL. It must be flushed.
// If w is a *bufio.Writer, it adds no buffer of its own, so each row is in w when Write returns.
func NewRowWriter(w io.Writer, kind string, columns []Column) *RowWriter {
	r := &RowWriter{columns: columns, w: bufio.NewWriter(w)}
	if isTable(kind) {
		dialect := csv.Standard(SeparatorOf(kind))
		r.dialect = &dialect
	}
	return r
}

// HeaderRow returns the header that goes above a RowWriter's rows, with its line ending. JSON Lines have none.
func HeaderRow(kind string, columns []Column) []byte {
	if !isTable(kind) {
		return nil
	}
	var names []string
	for _, column := range columns {
		names = append(names, column.Name)
	}
	var header bytes.Buffer
	w := NewRowWriter(&header, kind, columns)
	_, _ = w.Write(names), w.Flush() // A bytes.Buffer takes every write.
	return header.Bytes()
}

// Write writes one row, which has a field for each column. After [jsonl.ErrNotUTF8] the writer can go on with the next.
func (r *RowWriter) Write(fields []string) error {
	if len(fields) != len(r.columns) {
		return spec.Failf(spec.CauseData, "a row of the output has %d fields, and its header %d", len(fields), len(r.columns))
	}
	size := 0
	for _, field := range fields {
		size += len(field)
	}
	if size > row.Long {
		return r.writeLong(fields)
	}
	appendRow := r.appendCSV
	if r.dialect == nil {
		appendRow = r.appendObject
	}
	line, err := appendRow(r.w.AvailableBuffer(), fields)
	if err == nil {
		_, err = r.w.Write(append(line, '\n'))
	}
	return err
}

func (r *RowWriter) appendCSV(line []byte, fields []string) (_ []byte, err error) {
	for i, field := range fields {
		if i > 0 {
			line = append(line, r.dialect.Separator...)
		}
		r.text = append(r.text[:0], field...)
		if takesQuotes(fields, i) {
			line = r.dialect.AppendQuoted(line, r.text)
		} else if line, err = r.dialect.AppendValue(line, r.text); err != nil {
			return nil, err
		}
	}
	return line, nil
}

// takesQuotes reports whether a field is quoted though CSV does not demand it. Without quotes, readers would leave out a row of
// empty fields, and PostgreSQL would take \. for the end of the data.
func takesQuotes(fields []string, i int) bool {
	first, _ := utf8.DecodeRuneInString(fields[i])
	return unicode.IsSpace(first) || fields[i] == `\.` || i == 0 && fields[i] == "" && slices.Max(fields) == ""
}

// writeLong is Write for a row that is escaped as it is written.
func (r *RowWriter) writeLong(fields []string) error {
	if at := slices.IndexFunc(fields, func(field string) bool { return !utf8.ValidString(field) }); at >= 0 && r.dialect == nil {
		return notUTF8(fields[at])
	}
	write := func(w *bufio.Writer) {
		for i, field := range fields {
			if r.dialect == nil {
				r.writeMember(w, i, field)
			} else {
				r.writeField(w, fields, i)
			}
		}
		if r.dialect == nil {
			_ = w.WriteByte('}')
		}
		_ = w.WriteByte('\n')
	}
	if r.BeforeLong != nil {
		r.BeforeLong(write)
	}
	write(r.w)
	_, err := r.w.Write(nil)
	return err
}

func (r *RowWriter) writeField(w *bufio.Writer, fields []string, i int) {
	if i > 0 {
		_, _ = w.WriteString(r.dialect.Separator)
	}
	if !takesQuotes(fields, i) && !strings.ContainsAny(fields[i], "\"\r\n"+r.dialect.Separator) {
		_, _ = w.WriteString(fields[i])
		return
	}
	writeQuoted(w, fields[i], func(dst []byte, text string) []byte { return r.dialect.AppendQuoted(dst, []byte(text)) })
}

func (r *RowWriter) writeMember(w *bufio.Writer, i int, text string) {
	_ = w.WriteByte("{,"[min(i, 1)])
	_, _ = w.Write(append(r.appendString(w.AvailableBuffer(), r.columns[i].Name), ':'))
	switch compact := new(bytes.Buffer); {
	case r.columns[i].Literal && text == "":
		_, _ = w.WriteString("null")
	case r.columns[i].Literal && json.Compact(compact, []byte(text)) == nil:
		_, _ = compact.WriteTo(w)
	default:
		writeQuoted(w, text, r.appendString)
	}
}

// writeQuoted writes what appendQuoted would append for a long text.
func writeQuoted(w *bufio.Writer, text string, appendQuoted func([]byte, string) []byte) {
	_ = w.WriteByte('"')
	row.WriteEscaped(w, text, func(dst []byte, some string) []byte {
		quoted := appendQuoted(dst, some)
		return append(quoted[:len(dst)], quoted[len(dst)+1:len(quoted)-1]...)
	})
	_ = w.WriteByte('"')
}

func notUTF8(field string) error {
	return fmt.Errorf("cannot write %.80q, since %w", field, jsonl.ErrNotUTF8)
}

func (r *RowWriter) appendObject(line []byte, fields []string) ([]byte, error) {
	line = append(line, '{')
	for i, field := range fields {
		if !utf8.ValidString(field) {
			return nil, notUTF8(field)
		}
		if i > 0 {
			line = append(line, ',')
		}
		line = append(r.appendString(line, r.columns[i].Name), ':')
		switch compact := bytes.NewBuffer(line); {
		case r.columns[i].Literal && field == "":
			line = append(line, "null"...)
		case r.columns[i].Literal && json.Compact(compact, []byte(field)) == nil:
			line = compact.Bytes()
		default:
			line = r.appendString(line, field)
		}
	}
	return append(line, '}'), nil
}

// escapeSeparators escapes the two characters that JSON allows in a string but older JavaScript does not.
var escapeSeparators = strings.NewReplacer("\u2028", `\u2028`, "\u2029", `\u2029`)

func (r *RowWriter) appendString(line []byte, text string) []byte {
	r.text = append(r.text[:0], text...)
	if strings.Contains(text, "\xe2\x80") {
		return append(line, escapeSeparators.Replace(string(jsonl.AppendString(nil, r.text)))...)
	}
	return jsonl.AppendString(line, r.text)
}

// Flush writes what is buffered.
func (r *RowWriter) Flush() error {
	if err := r.w.Flush(); err != nil {
		return fmt.Errorf("writing rows: %w", err)
	}
	return nil
}
