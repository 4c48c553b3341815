package jsonl

import (
	"bufio"
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/row"
)

// ValueOf returns the value of JSON that a Scanner has accepted, or null for none. A string that has to be unescaped is
// kept in the batch.
func ValueOf(raw []byte, batch *row.Batch) row.Value {
	if len(raw) == 0 {
		return row.Value{}
	}
	switch raw[0] {
	case '"':
		text := raw[1 : len(raw)-1]
		if bytes.IndexByte(text, '\\') >= 0 {
			text = batch.Unescape(text, unescape)
		}
		return row.Value{Kind: row.String, Bytes: text}
	case '{', '[':
		return row.Value{Kind: row.Nested, Bytes: raw}
	case 't', 'f':
		return row.Value{Kind: row.Bool, Bytes: raw}
	case 'n':
		return row.Value{}
	}
	return row.Value{Kind: row.Number, Bytes: raw}
}

// IsObject reports whether JSON that a Scanner has accepted is an object.
func IsObject(raw []byte) bool { return raw[skipSpace(raw, 0)] == '{' }

// Fields appends the members of an object, or the nameless elements of an array, that a Scanner has accepted.
// Any other value is one nameless field. What has to be unescaped is kept in the batch.
func Fields(dst []row.Field, raw []byte, batch *row.Batch) []row.Field {
	s, at := Scanner{data: raw}, skipSpace(raw, 0)
	opener := raw[at]
	if opener != '{' && opener != '[' {
		raw = raw[at:s.value(at, nil, 0)]
		return append(dst, row.Field{Value: ValueOf(raw, batch), Raw: raw})
	}
	for at = skipSpace(raw, at+1); raw[at] != opener+2; {
		var field row.Field
		if opener == '{' {
			end := s.text(at + 1)
			field.Name, at = ValueOf(raw[at:end], batch).Bytes, skipSpace(raw, skipSpace(raw, end)+1)
		}
		end := s.value(at, nil, 0)
		field.Value, field.Raw = ValueOf(raw[at:end], batch), raw[at:end]
		dst = append(dst, field)
		if at = skipSpace(raw, end); raw[at] == ',' {
			at = skipSpace(raw, at+1)
		}
	}
	return dst
}

// AppendObject appends an object with no line ending. A field's Raw, if it has one, must be JSON.
func AppendObject(dst []byte, fields []row.Field) ([]byte, error) {
	start := len(dst)
	dst = append(dst, '{')
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		if !canHold(&fields[i]) {
			return dst[:start], CheckObject(fields)
		}
		if dst = append(AppendString(dst, field.Name), ':'); field.Raw != nil {
			dst = append(dst, field.Raw...)
		} else {
			dst = AppendValue(dst, field.Value)
		}
	}
	return append(dst, '}'), nil
}

func canHold(field *row.Field) bool {
	return utf8.Valid(field.Name) && (field.Kind != row.Text || utf8.Valid(field.Bytes))
}

// CheckObject returns the error that AppendObject would.
func CheckObject(fields []row.Field) error {
	for i := range fields {
		if field := &fields[i]; !canHold(field) {
			return fmt.Errorf("cannot write %.40q in the column %.40q, since %w", field.Bytes, field.Name, ErrNotUTF8)
		}
	}
	return nil
}

// WriteObject is AppendObject for a long row that has passed CheckObject. The writer remembers any error.
func WriteObject(w *bufio.Writer, fields []row.Field) {
	_ = w.WriteByte('{')
	for i, field := range fields {
		if i > 0 {
			_ = w.WriteByte(',')
		}
		_, _ = w.Write(append(AppendString(w.AvailableBuffer(), field.Name), ':'))
		switch {
		case field.Raw != nil:
			_, _ = w.Write(field.Raw)
		case field.Kind == row.Null:
			_, _ = w.WriteString("null")
		case field.Kind == row.Text, field.Kind == row.String:
			_ = w.WriteByte('"')
			row.WriteEscaped(w, field.Bytes, appendEscaped)
			_ = w.WriteByte('"')
		default:
			_, _ = w.Write(field.Bytes)
		}
	}
	_ = w.WriteByte('}')
}

// AppendValue appends a value as JSON.
func AppendValue(dst []byte, value row.Value) []byte {
	switch value.Kind {
	case row.Null:
		return append(dst, "null"...)
	case row.Text, row.String:
		return AppendString(dst, value.Bytes)
	default:
		return append(dst, value.Bytes...)
	}
}
