// Package codec turns Go values into the engine's bytes and into text, and back. Read codec.go first; cells.go parses the
// fields of input rows, and columns.go prints those of output rows.
//
// Reflection runs once, when a codec is made: it binds a closure to each field of a variable that the codec owns.
// A record is copied into that variable and the closures run. So no codec is safe for concurrent use.
//
// Keys are encoded by package sortkey, so that their bytes sort as they do. Values are encoded to be short:
//
//	type          in a key                            in a value
//	bool          0 or 1                              the same
//	integer       8 bytes big-endian, sign flipped    varint
//	float         8 bytes, as integers order them     its 8 bytes
//	time          seconds as an integer, 4 of nanos   varints: seconds, nanos, zone offset
//	string, bytes 00 as 00 FF, then 00 01             length, then the bytes
//	slice         01 before each element, then 00     the same
//	struct, array its fields in turn                  the same
//
// A descending field has every bit inverted. A string at the very end is its bytes alone, unless it descends.
package codec

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/shuffled/shuffled/internal/data/sortkey"
)

type Codec[T any] struct {
	current T
	fields  []field
	in      reader
	out     writer
}

// field encodes and decodes one scalar or slice within a codec's variable.
type field struct {
	put func(*writer)
	get func(*reader)
}

// layout says how a field is encoded.
type layout struct {
	ordered    bool
	descending bool
	last       bool // nothing follows, so it need not mark its end
}

// Key returns a codec whose bytes sort as the values do.
func Key[T any]() (*Codec[T], error) { return newCodec[T](layout{ordered: true, last: true}) }

// Prefix is like Key, but other bytes may follow a key's.
func Prefix[T any]() (*Codec[T], error) { return newCodec[T](layout{ordered: true}) }

// Value returns a codec whose bytes are short.
func Value[T any]() (*Codec[T], error) { return newCodec[T](layout{last: true}) }

func newCodec[T any](form layout) (*Codec[T], error) {
	c := new(Codec[T])
	if err := check(reflect.TypeFor[T](), nil); err != nil {
		return nil, fmt.Errorf("%v cannot be a key or a value: %w", reflect.TypeFor[T](), err)
	}
	c.fields = bind(reflect.ValueOf(&c.current).Elem(), form)
	return c, nil
}

// Append adds the encoding of value to dst. Only a type's own codec can fail.
func (c *Codec[T]) Append(dst []byte, value T) ([]byte, error) {
	c.current = value
	c.out.buf, c.out.err = dst, nil
	for _, f := range c.fields {
		f.put(&c.out)
	}
	return c.out.buf, c.out.err
}

// Decode returns the value that data starts with. The value shares no memory with data.
func (c *Codec[T]) Decode(data []byte) (T, error) {
	c.in.rest, c.in.err = data, nil
	for _, f := range c.fields {
		f.get(&c.in)
	}
	return c.current, c.in.err
}

// check returns an error for a type that bind cannot encode. Within lists the types that enclose t.
func check(t reflect.Type, within []reflect.Type) error {
	for _, outer := range within {
		if outer == t {
			return fmt.Errorf("%v contains itself; %s", t, ownCodecAdvice)
		}
	}
	if t == timeType || hasOwnCodec(t) {
		return checkPromoted(t, hasOwnCodec)
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return check(t.Elem(), append(within, t))
	case reflect.Struct:
		for f := range t.Fields() {
			if err := checkField(f); err != nil {
				return err
			}
			if err := check(f.Type, append(within, t)); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
		return nil
	}
	if _, ok := scalarTypes[t.Kind()]; !ok {
		return fmt.Errorf("%v has no encoding; %s", t, ownCodecAdvice)
	}
	return nil
}

const ownCodecAdvice = "use a type that has MarshalBinary and UnmarshalBinary methods"

var errMalformed = errors.New("its bytes are not those of this type")

// bind returns the fields that encode v, which must be addressable and have passed check.
func bind(v reflect.Value, form layout) []field {
	switch t := v.Type(); {
	case t == timeType:
		return []field{withDirection(bindTime(v, form), form)}
	case hasOwnCodec(t):
		return []field{withDirection(bindOwn(v, form), form)}
	case t.Kind() == reflect.Struct:
		return bindStruct(v, form)
	case t.Kind() == reflect.Array:
		return bindArray(v, form)
	case t.Kind() == reflect.Slice && !isBytes(t):
		return []field{withDirection(bindSlice(v, form), form)}
	}
	return []field{withDirection(bindScalar(v, form), form)}
}

func bindStruct(v reflect.Value, form layout) []field {
	var fields []field
	for i := range v.NumField() {
		inner := form
		inner.last = form.last && i == v.NumField()-1
		inner.descending = form.descending != (form.ordered && tagOf(v.Type().Field(i)).descending)
		fields = append(fields, bind(v.Field(i), inner)...)
	}
	return fields
}

func bindArray(v reflect.Value, form layout) []field {
	form.last = false
	var fields []field
	for i := range v.Len() {
		fields = append(fields, bind(v.Index(i), form)...)
	}
	return fields
}

func bindSlice(v reflect.Value, form layout) field {
	element := reflect.New(v.Type().Elem()).Elem()
	fields := bind(element, layout{ordered: form.ordered})
	return field{
		put: func(w *writer) {
			for i := range v.Len() {
				element.Set(v.Index(i))
				w.buf = append(w.buf, 1)
				for _, f := range fields {
					f.put(w)
				}
			}
			w.buf = append(w.buf, 0)
		},
		get: func(r *reader) {
			v.SetZero()
			for n := 0; r.byte() == 1 && r.err == nil; n++ {
				for _, f := range fields {
					f.get(r)
				}
				v.Grow(1)
				v.SetLen(n + 1)
				v.Index(n).Set(element)
			}
		},
	}
}

// withDirection inverts the bits of a field that descends.
func withDirection(f field, form layout) field {
	if !form.descending {
		return f
	}
	return field{
		put: func(w *writer) {
			start := len(w.buf)
			f.put(w)
			sortkey.Reverse(w.buf[start:])
		},
		get: func(r *reader) {
			r.flip ^= 0xFF
			f.get(r)
			r.flip ^= 0xFF
		},
	}
}
