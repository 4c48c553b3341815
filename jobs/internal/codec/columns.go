package codec

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Column is one cell of a row of output. It reads the variable that it was bound to.
type Column struct {
	Name string
	// Text adds the cell to dst, with no quoting.
	Text func(dst []byte) ([]byte, error)
	// JSON adds the cell to dst as a JSON value. It is nil if that is Text's result as a string.
	JSON func(dst []byte) ([]byte, error)
	// String or Bytes is set if the cell is of that type, and can then be read without a copy.
	String *string
	Bytes  *[]byte
	// FromStruct is set if the cell is a struct's field, or a list of structs.
	FromStruct bool
}

// Columns binds a column to each field of the struct that p points to, or one called name to any other type.
func Columns[T any](p *T, name string) ([]Column, error) {
	var columns []Column
	for _, leaf := range leaves(reflect.ValueOf(p).Elem(), "", printsItself) {
		column, err := bindColumn(leaf)
		if err != nil {
			return nil, fmt.Errorf("%v cannot be written: %w", reflect.TypeFor[T](), err)
		}
		column.Name = cmp.Or(leaf.name, name)
		column.FromStruct = column.FromStruct || leaf.name != ""
		columns = append(columns, column)
	}
	return columns, nil
}

type leaf struct {
	name  string
	value reflect.Value
}

// leaves flattens nested structs into fields with names such as Address.City. A type for which whole is true stays one
// field.
func leaves(v reflect.Value, name string, whole func(reflect.Type) bool) []leaf {
	if v.Kind() != reflect.Struct || whole(v.Type()) {
		return []leaf{{name, v}}
	}
	var all []leaf
	for f, value := range v.Fields() {
		if isLeftOut(f) {
			continue
		}
		inner := name
		if !f.Anonymous || f.Type.Kind() != reflect.Struct || whole(f.Type) {
			inner = strings.TrimPrefix(name+"."+columnName(f), ".")
		}
		all = append(all, leaves(value, inner, whole)...)
	}
	return all
}

func isLeftOut(f reflect.StructField) bool { return cmp.Or(tagOf(f).name, f.Tag.Get("json")) == "-" }

func columnName(f reflect.StructField) string {
	jsonName, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return cmp.Or(tagOf(f).name, jsonName, f.Name)
}

func printsItself(t reflect.Type) bool {
	return implements[encoding.TextAppender](t) || implements[encoding.TextMarshaler](t) ||
		implements[fmt.Stringer](t) && (t.Kind() != reflect.Struct || hasOwnCodec(t))
}

func bindColumn(l leaf) (Column, error) {
	v, t := l.value, l.value.Type()
	_, scalar := scalarTypes[t.Kind()]
	switch {
	case !v.CanInterface():
		return Column{}, fmt.Errorf("field %s is not exported: start its name with a capital", l.name)
	case printsItself(t):
		return Column{Text: ownText(v)}, checkPromoted(t, printsItself)
	case scalar || isBytes(t):
		return scalarColumn(v), nil
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return listColumn(v)
	}
	return Column{}, fmt.Errorf("%v has no text form; use a type that has a MarshalText or a String method", t)
}

func ownText(v reflect.Value) func([]byte) ([]byte, error) {
	switch p := v.Addr().Interface().(type) {
	case encoding.TextAppender:
		return p.AppendText
	case encoding.TextMarshaler:
		return func(dst []byte) ([]byte, error) {
			text, err := p.MarshalText()
			return append(dst, text...), err
		}
	default:
		stringer := p.(fmt.Stringer)
		return func(dst []byte) ([]byte, error) { return append(dst, stringer.String()...), nil }
	}
}

func scalarColumn(v reflect.Value) Column {
	bare := func(text func([]byte) ([]byte, error)) Column { return Column{Text: text, JSON: text} }
	switch p := pointerTo(v).(type) {
	case *string:
		return Column{Text: func(dst []byte) ([]byte, error) { return append(dst, *p...), nil }, String: p}
	case *[]byte:
		return Column{Text: func(dst []byte) ([]byte, error) { return append(dst, *p...), nil }, Bytes: p}
	case *bool:
		return bare(func(dst []byte) ([]byte, error) { return strconv.AppendBool(dst, *p), nil })
	}
	switch {
	case v.CanInt():
		return bare(func(dst []byte) ([]byte, error) { return strconv.AppendInt(dst, v.Int(), 10), nil })
	case v.CanUint():
		return bare(func(dst []byte) ([]byte, error) { return strconv.AppendUint(dst, v.Uint(), 10), nil })
	}
	size := v.Type().Bits()
	return bare(func(dst []byte) ([]byte, error) { return appendFloat(dst, v.Float(), size), nil })
}

// appendFloat writes the fewest digits that read back as f, with an exponent only where it saves many zeros.
func appendFloat(dst []byte, f float64, size int) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, size)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, size)
}

// listColumn puts commas between a list's elements, and spaces between the fields of one.
func listColumn(v reflect.Value) (Column, error) {
	element := reflect.New(v.Type().Elem()).Elem()
	var cells []Column
	var fromStruct bool
	for _, leaf := range leaves(element, "", printsItself) {
		cell, err := bindColumn(leaf)
		if err != nil {
			return Column{}, err
		}
		cells, fromStruct = append(cells, cell), fromStruct || cell.FromStruct || leaf.name != ""
	}
	text := func(dst []byte) (_ []byte, err error) {
		for i := 0; i < v.Len() && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			element.Set(v.Index(i))
			dst, err = AppendJoined(dst, cells, ' ')
		}
		return dst, err
	}
	array := func(dst []byte) ([]byte, error) {
		if v.Len() == 0 {
			return append(dst, "[]"...), nil
		}
		encoded, err := json.Marshal(v.Addr().Interface())
		// Marshal hides bytes that are not UTF-8 behind this escape. The writer must see them, to reject the row.
		if bytes.Contains(encoded, []byte(`\ufffd`)) {
			if plain, err := text(nil); !utf8.Valid(plain) {
				return append(dst, plain...), err
			}
		}
		return append(dst, encoded...), err
	}
	return Column{Text: text, JSON: array, FromStruct: fromStruct}, nil
}

// AppendJoined adds the columns' texts to dst, with a separator between them.
func AppendJoined(dst []byte, columns []Column, separator byte) (_ []byte, err error) {
	for i := 0; i < len(columns) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, separator)
		}
		dst, err = columns[i].Text(dst)
	}
	return dst, err
}
