package format

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/spec"
)

// Column describes one field of the rows that are written.
type Column struct {
	Name string
	// Literal says that the field is JSON already, such as a number, and takes no quotes in JSON Lines.
	// There, an empty one becomes null, and one that JSON cannot hold (NaN) a string.
	Literal bool
}

// RowWriter writes rows as CSV or TSV, under a header, or as JSON Lines.
type RowWriter struct {
	columns []Column
	w       *bufio.Writer
	table   *csv.Writer // nil for JSON Lines

	line    bytes.Buffer
	encoder *json.Encoder // into line
}

// NewRowWriter returns a writer of the kind spec.CSV, spec.TSV or spec.JSONL. It must be flushed.
func NewRowWriter(w io.Writer, kind string, columns []Column) *RowWriter {
	r := &RowWriter{columns: columns, w: bufio.NewWriter(w)}
	if !isTable(kind) {
		r.encoder = json.NewEncoder(&r.line)
		r.encoder.SetEscapeHTML(false)
		return r
	}
	r.table = csv.NewWriter(r.w)
	r.table.Comma = rune(SeparatorOf(kind)[0])
	var names []string
	for _, column := range columns {
		names = append(names, column.Name)
	}
	_ = r.Write(names) // The buffer keeps an error for the next call.
	return r
}

// Write writes one row, which has a field for each column. After [jsonl.ErrNotUTF8] the writer can go on with the next.
func (r *RowWriter) Write(fields []string) error {
	switch {
	case len(fields) != len(r.columns):
		return spec.Failf(spec.CauseData, "a row of the output has %d fields, and its header %d", len(fields), len(r.columns))
	case r.table == nil:
		return r.writeObject(fields)
	case len(fields) == 1 && fields[0] == "":
		// Bare, it would be an empty line, which readers take for no row.
		_, err := r.w.WriteString("\"\"\n")
		return err
	}
	return r.table.Write(fields)
}

func (r *RowWriter) writeObject(fields []string) error {
	r.line.Reset()
	r.line.WriteByte('{')
	for i, field := range fields {
		if !utf8.ValidString(field) {
			return fmt.Errorf("cannot write %.80q, since %w", field, jsonl.ErrNotUTF8)
		}
		if i > 0 {
			r.line.WriteByte(',')
		}
		r.quote(r.columns[i].Name)
		r.line.WriteByte(':')
		switch {
		case r.columns[i].Literal && field == "":
			r.line.WriteString("null")
		case r.columns[i].Literal && json.Compact(&r.line, []byte(field)) == nil:
		default:
			r.quote(field)
		}
	}
	r.line.WriteString("}\n")
	_, err := r.w.Write(r.line.Bytes())
	return err
}

func (r *RowWriter) quote(text string) {
	_ = r.encoder.Encode(text) // A string always encodes, and a bytes.Buffer takes every write.
	r.line.Truncate(r.line.Len() - len("\n"))
}

// Flush writes what is buffered.
func (r *RowWriter) Flush() error {
	if err := r.w.Flush(); err != nil {
		return fmt.Errorf("writing rows: %w", err)
	}
	return nil
}
