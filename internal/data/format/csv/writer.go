package csv

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
)

// AppendRow appends a row, with no line ending. A field's Raw, if it has one, must be of this dialect.
func (d *Dialect) AppendRow(dst []byte, fields []row.Field) ([]byte, error) {
	start := len(dst)
	dst, blank, err := d.AppendFields(dst, fields)
	if err != nil || !blank || d.Quote == 0 || len(fields) == 0 {
		return dst, err
	}
	// Readers leave out a row of bare separators, so the first field gets quotes.
	rest := bytes.Clone(dst[start+len(fields[0].Raw):])
	dst = append(append(append(dst[:start], d.Quote), fields[0].Raw...), d.Quote)
	return append(dst, rest...), nil
}

// AppendFields appends a part of a row, and reports whether that has nothing but separators and blanks.
func (d *Dialect) AppendFields(dst []byte, fields []row.Field) (_ []byte, blank bool, err error) {
	start, blank := len(dst), true
	for i := range fields {
		if i > 0 {
			dst = append(dst, d.Separator...)
		}
		from := len(dst)
		if field := &fields[i]; field.Raw != nil {
			dst = append(dst, field.Raw...)
		} else if dst, err = d.AppendValue(dst, field.Bytes); err != nil {
			return dst[:start], false, err
		}
		blank = blank && len(bytes.Trim(dst[from:], " \t")) == 0
	}
	return dst, blank, nil
}

// AppendValue appends one field, in quotes if it needs them.
func (d *Dialect) AppendValue(dst, text []byte) ([]byte, error) {
	switch {
	case !d.needsQuotes(text):
		return append(dst, text...), nil
	case d.Quote != 0:
		return d.AppendQuoted(dst, text), nil
	case d.Escape != 0:
		return d.appendEscaped(dst, text), nil
	}
	return dst, unwritable(text)
}

func unwritable(text []byte) error {
	return fmt.Errorf("the value %.60q holds a separator or a line break, which cannot be written with --quote none", text)
}

// CheckRow returns the error that AppendRow would.
func (d *Dialect) CheckRow(fields []row.Field) error {
	for _, field := range fields {
		if d.Quote == 0 && d.Escape == 0 && field.Raw == nil && d.needsQuotes(field.Bytes) {
			return unwritable(field.Bytes)
		}
	}
	return nil
}

// WriteRow is AppendRow for a long row that has passed CheckRow. The writer remembers any error.
func (d *Dialect) WriteRow(w *bufio.Writer, fields []row.Field) {
	blank := d.Quote != 0 && !slices.ContainsFunc(fields, func(field row.Field) bool {
		return field.Raw == nil && len(field.Bytes) > 0 || len(bytes.Trim(field.Raw, " \t")) > 0
	})
	for i, field := range fields {
		if i > 0 {
			_, _ = w.WriteString(d.Separator)
		}
		d.writeField(w, field, blank && i == 0)
	}
}

// writeField writes one field of a long row, in quotes if it needs them or if quoted is set.
func (d *Dialect) writeField(w *bufio.Writer, field row.Field, quoted bool) {
	escaped := field.Raw == nil && (quoted || d.needsQuotes(field.Bytes))
	if quoted = quoted || escaped && d.Quote != 0; quoted {
		_ = w.WriteByte(d.Quote)
	}
	switch {
	case escaped:
		row.WriteEscaped(w, field.Bytes, d.appendEscaped)
	case field.Raw != nil:
		_, _ = w.Write(field.Raw)
	default:
		_, _ = w.Write(field.Bytes)
	}
	if quoted {
		_ = w.WriteByte(d.Quote)
	}
}

// AppendQuoted appends one field in quotes. The dialect must have a quote.
func (d *Dialect) AppendQuoted(dst, text []byte) []byte {
	return append(d.appendEscaped(append(dst, d.Quote), text), d.Quote)
}

func (d *Dialect) needsQuotes(text []byte) bool {
	if d.Quote != 0 && len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		return true
	}
	for i, c := range text {
		if c == '\n' || c == '\r' || c != 0 && (c == d.Quote || c == d.Escape) || c == d.Separator[0] && bytes.HasPrefix(text[i:], []byte(d.Separator)) {
			return true
		}
	}
	return false
}

// appendEscaped doubles each quote, or puts the escape before whatever needs it. The dialect must have one or the other.
func (d *Dialect) appendEscaped(dst, text []byte) []byte {
	for d.Escape == 0 {
		i := bytes.IndexByte(text, d.Quote)
		if i < 0 {
			return append(dst, text...)
		}
		dst, text = append(append(dst, text[:i+1]...), d.Quote), text[i+1:]
	}
	for _, c := range text {
		if c == d.Escape || c == d.Quote && c != 0 || d.Quote == 0 && d.escapes(c) {
			dst = append(dst, d.Escape)
		}
		dst = append(dst, c)
	}
	return dst
}
