package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"regexp"
	"strings"
)

// IsJSONField reports whether json.Unmarshal has a use for an object's member of that name when it decodes a T.
// It is true of every name unless T is a plain struct with fields.
func IsJSONField[T any](member string) bool {
	t := reflect.TypeFor[T]()
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 || implements[json.Unmarshaler](t) {
		return true
	}
	// Ask the library, whose rules for tags, case and embedded structs are many.
	object, _ := json.Marshal(map[string]*int{member: nil})
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(new(T))
	return err == nil || !strings.Contains(err.Error(), "unknown field")
}

// UnmarshalJSON zeroes *p and decodes a line into it. Unlike json.Unmarshal, it accepts NaN, Infinity and -Infinity for floats.
//
// A line with those words is decoded twice: with zeros in their place, and with a different marker for each word.
// The floats in which the two results differ are the ones to set.
func UnmarshalJSON[T any](line []byte, p *T) error {
	var zero T
	*p = zero
	err := json.Unmarshal(line, p)
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); !isSyntax {
		return err
	}
	const placeholder = "0.0e-0"
	var marked T
	*p = zero
	err = json.Unmarshal(replaceNonFinite(line, placeholder, placeholder, placeholder), p)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Value == "number "+placeholder {
		mismatch.Value = "NaN or Infinity"
	}
	if err != nil {
		return err
	}
	if json.Unmarshal(replaceNonFinite(line, "1", "2", "3"), &marked) != nil || !setNonFinite(reflect.ValueOf(p), reflect.ValueOf(&marked)) {
		return errors.New("only a float can hold NaN or Infinity")
	}
	return nil
}

var (
	nonFiniteOrString = regexp.MustCompile(`NaN|-?Infinity|"(?:[^"\\]|\\.)*"`)
	nonFiniteByMarker = map[float64]float64{1: math.NaN(), 2: math.Inf(1), 3: math.Inf(-1)}
)

func replaceNonFinite(line []byte, nan, infinity, minusInfinity string) []byte {
	numbers := map[string]string{"NaN": nan, "Infinity": infinity, "-Infinity": minusInfinity}
	return nonFiniteOrString.ReplaceAllFunc(line, func(match []byte) []byte {
		if number, ok := numbers[string(match)]; ok {
			return []byte(number)
		}
		return match
	})
}

// setNonFinite sets each float of v that differs in marked. It returns false if anything else differs, such as a json.RawMessage.
func setNonFinite(v, marked reflect.Value) bool {
	switch {
	case !marked.IsValid():
		return false
	case !v.CanInterface() && v.Kind() != reflect.Struct: // unexported, so JSON has not set it
		return true
	case v.CanInterface() && reflect.DeepEqual(v.Interface(), marked.Interface()):
		return true
	case implements[json.Unmarshaler](v.Type()):
		return false
	}
	ok := true
	// What a map or an interface holds cannot be changed in place.
	changed := func(v, marked reflect.Value) reflect.Value {
		settable := reflect.New(v.Type()).Elem()
		settable.Set(v)
		ok = ok && setNonFinite(settable, marked)
		return settable
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		v.SetFloat(nonFiniteByMarker[marked.Float()])
	case reflect.Pointer:
		return setNonFinite(v.Elem(), marked.Elem())
	case reflect.Interface:
		v.Set(changed(v.Elem(), marked.Elem()))
	case reflect.Map:
		for _, key := range v.MapKeys() {
			v.SetMapIndex(key, changed(v.MapIndex(key), marked.MapIndex(key)))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			ok = ok && setNonFinite(v.Index(i), marked.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			ok = ok && setNonFinite(v.Field(i), marked.Field(i))
		}
	default:
		return false
	}
	return ok
}
