package typed

import (
	"bytes"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

// MayNeedEscape reports whether a user's row, in JSON or any other text, may hold something that looks like a typed value.
func MayNeedEscape(text []byte) bool {
	return MayOccurIn(text) || bytes.IndexByte(text, '\\') >= 0 && (bytes.Contains(text, []byte(`\uf`)) || bytes.Contains(text, []byte(`\uF`)))
}

// EscapeText returns the text that typed JSON has for a user's string.
func EscapeText(text []byte) []byte {
	if len(text) >= len(mark) && string(text[:len(mark)]) == mark {
		return append([]byte(mark), text...)
	}
	return text
}

// EscapeValue returns a user's value as it is spelt in typed JSON. It leaves the bytes that it is given unchanged.
func EscapeValue(value row.Value) row.Value {
	switch {
	case value.Kind == row.String || value.Kind == row.Text:
		value.Bytes = EscapeText(value.Bytes)
	case value.Kind == row.Nested:
		value.Bytes = Escape(value.Bytes)
	case value.Kind == row.Number && IsDecimal(value.Bytes):
		value.Bytes = bytes.ToLower(value.Bytes)
	}
	return value
}

// Escape returns typed JSON with the same meaning as a user's JSON, which a jsonl.Scanner would accept. Mostly that is its argument.
func Escape(json []byte) []byte {
	if !MayNeedEscape(json) {
		return json
	}
	var scratch row.Batch
	if json = bytes.TrimSpace(json); json[0] != '{' && json[0] != '[' {
		return jsonl.AppendValue(nil, EscapeValue(jsonl.ValueOf(json, &scratch)))
	}
	escaped := []byte{json[0]}
	for i, field := range jsonl.Fields(nil, json, &scratch) {
		if i > 0 {
			escaped = append(escaped, ',')
		}
		if json[0] == '{' {
			escaped = append(jsonl.AppendString(escaped, EscapeText(field.Name)), ':')
		}
		escaped = append(escaped, Escape(field.Raw)...)
	}
	return append(escaped, json[len(json)-1])
}
