package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"time"
)

var (
	timeType  = reflect.TypeFor[time.Time]()
	bytesType = reflect.TypeFor[[]byte]()
)

// scalarTypes gives, for each kind that a field can be bound to directly, the plain type of that kind.
var scalarTypes = map[reflect.Kind]reflect.Type{
	reflect.Bool: reflect.TypeFor[bool](), reflect.String: reflect.TypeFor[string](),
	reflect.Int: reflect.TypeFor[int](), reflect.Uint: reflect.TypeFor[uint](),
	reflect.Int8: reflect.TypeFor[int8](), reflect.Uint8: reflect.TypeFor[uint8](),
	reflect.Int16: reflect.TypeFor[int16](), reflect.Uint16: reflect.TypeFor[uint16](),
	reflect.Int32: reflect.TypeFor[int32](), reflect.Uint32: reflect.TypeFor[uint32](),
	reflect.Int64: reflect.TypeFor[int64](), reflect.Uint64: reflect.TypeFor[uint64](),
	reflect.Float32: reflect.TypeFor[float32](), reflect.Float64: reflect.TypeFor[float64](),
}

func isBytes(t reflect.Type) bool { return t.Kind() == reflect.Slice && t.Elem() == bytesType.Elem() }

// pointerTo returns the address of a scalar or of bytes as a pointer to the plain type, whatever v's type is named.
func pointerTo(v reflect.Value) any {
	plain := bytesType
	if !isBytes(v.Type()) {
		plain = scalarTypes[v.Kind()]
	}
	return v.Addr().Convert(reflect.PointerTo(plain)).Interface()
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func hasOwnCodec(t reflect.Type) bool {
	return implements[encoding.BinaryUnmarshaler](t) &&
		(implements[encoding.BinaryAppender](t) || implements[encoding.BinaryMarshaler](t))
}

// checkPromoted refuses a struct of several fields that inherits its encoding methods from an embedded one. Those methods
// would encode only that field.
func checkPromoted(t reflect.Type, hasMethods func(reflect.Type) bool) error {
	if t.Kind() != reflect.Struct || t.NumField() < 2 {
		return nil
	}
	for f := range t.Fields() {
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if f.Anonymous && hasMethods(inner) {
			return fmt.Errorf("%v embeds %v, whose encoding would stand for all of it: give that field a name", t, f.Type)
		}
	}
	return nil
}

// tag is a field's `shuffled:"name,desc"`.
type tag struct {
	name       string
	descending bool
}

func tagOf(f reflect.StructField) tag {
	name, option, _ := strings.Cut(f.Tag.Get("shuffled"), ",")
	return tag{name: name, descending: option == "desc"}
}

func checkField(f reflect.StructField) error {
	if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct || hasOwnCodec(f.Type)) {
		return fmt.Errorf("field %s is not exported: start its name with a capital", f.Name)
	}
	text := f.Tag.Get("shuffled")
	if _, option, _ := strings.Cut(text, ","); text == "desc" || option != "" && option != "desc" {
		return fmt.Errorf(`field %s has the tag %q: write "column", ",desc" or "column,desc" ("desc," for a column of that name)`,
			f.Name, text)
	}
	return nil
}
