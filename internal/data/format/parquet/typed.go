package parquet

import (
	"bytes"
	"slices"

	pq "github.com/parquet-go/parquet-go"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/data/row"
)

// This file converts between Parquet's types and the JSON of package typed, in which the rows of a Python job travel.

// TypedAs returns the type that the column's values have in typed JSON.
func (c *Column) TypedAs() typed.Type {
	switch {
	case !c.IsScalar():
		return ""
	case c.IsFloat():
		return typed.Float
	case c.IsText() && c.Annotation == "":
		return typed.Bytes
	case c.Physical == pq.Int96:
		return typed.Datetime
	}
	return typedMeanings[c.Meaning]
}

var typedMeanings = [mapping + 1]typed.Type{decimal: typed.Decimal, date: typed.Date, timeOfDay: typed.Time, timestamp: typed.Datetime, uuid: typed.UUID}

// AppendTyped appends a row as an object of typed JSON. The columns at the positions in asText have their plain JSON.
func (s *Schema) AppendTyped(dst, segments []byte, asText []int) []byte {
	return appendTypedObject(dst, s.Columns, segments, asText)
}

func appendTypedObject(dst []byte, fields []Column, segments []byte, asText []int) []byte {
	dst = append(dst, '{')
	for i := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		var content []byte
		content, segments = cut(segments)
		if dst = append(jsonl.AppendString(dst, typed.EscapeText([]byte(fields[i].Name))), ':'); slices.Contains(asText, i) {
			dst = append(dst, typed.Escape(fields[i].appendJSON(nil, content))...)
		} else {
			dst = fields[i].appendTyped(dst, content)
		}
	}
	return append(dst, '}')
}

func (c *Column) appendTyped(dst, content []byte) []byte {
	if content != nil && c.Repeated {
		return appendEach(dst, "[]", content, c.appendTypedElement)
	}
	return c.appendTypedElement(dst, content)
}

func (c *Column) appendTypedElement(dst, content []byte) []byte {
	leaf := Column{Type: c.Type}
	switch t := leaf.TypedAs(); {
	case content == nil:
	case c.Meaning > structure && len(c.Fields) == 1 && c.Fields[0].Repeated:
		elements, _ := cut(content)
		return c.appendTypedCollection(dst, elements)
	case c.Meaning >= structure:
		return appendTypedObject(dst, c.Fields, content, nil)
	case t == typed.Bytes:
		return typed.Append(dst, t, row.Value{Kind: row.String, Bytes: content})
	case t != "":
		var room [48]byte
		return typed.Append(dst, t, row.Value{Kind: leaf.Kind(), Bytes: c.appendText(room[:0], content)})
	}
	start := len(dst)
	dst = c.appendElement(dst, content)
	return append(dst[:start], typed.Escape(dst[start:])...)
}

// appendTypedCollection tells the layouts of lists and maps apart as appendCollection does.
func (c *Column) appendTypedCollection(dst, elements []byte) []byte {
	switch entry := &c.Fields[0]; {
	case c.Meaning == mapping && len(entry.Fields) == 2:
		return appendEach(dst, "{}", elements, func(dst, pair []byte) []byte {
			key, rest := cut(pair)
			value, _ := cut(rest)
			start := len(dst)
			if dst = entry.Fields[0].appendTyped(dst, key); dst[start] != '"' {
				dst = typed.AppendTagged(dst[:start], typed.Key, bytes.Clone(dst[start:]))
			}
			return entry.Fields[1].appendTyped(append(dst, ':'), value)
		})
	case len(entry.Fields) == 1 && entry.Meaning == structure && entry.Name != "array" && entry.Name != c.Name+"_tuple":
		return appendEach(dst, "[]", elements, func(dst, wrapped []byte) []byte {
			element, _ := cut(wrapped)
			return entry.Fields[0].appendTyped(dst, element)
		})
	default:
		return appendEach(dst, "[]", elements, entry.appendTypedElement)
	}
}

// sortOfString returns the sort of a JSON string, which may spell a typed value.
func sortOfString(text []byte) sorts {
	switch t, text := typed.Cut(text); {
	case t == typed.Date || t == typed.Datetime:
		return sortOfText(text)
	case t == typed.Time && len(text) == len("10:00:00.000000"): // A longer one has a zone.
		return clockTimes
	case t == typed.Bytes:
		return binaries
	case t == typed.UUID:
		return uuids
	}
	return texts | declared
}

// untyped returns a value of JSON without the spellings of package typed.
func (c *Column) untyped(value row.Value) row.Value {
	if c.Meaning == document && value.Kind == row.Nested {
		value.Bytes = typed.Plain{Printable: Printable}.Append(nil, value.Bytes)
		return value
	}
	t, value := typed.Scalar(value)
	if t == typed.Bytes && c.TypedAs() != typed.Bytes {
		value.Bytes = Printable(value.Bytes)
	}
	return value
}

// TakeTyped sets TakesTyped in the columns, and in all their fields.
func TakeTyped(columns []Column) {
	for i := range columns {
		columns[i].TakesTyped = true
		TakeTyped(columns[i].Fields)
	}
}
