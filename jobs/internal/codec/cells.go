package codec

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Cell is one field of a row of input. It sets the variable that it was bound to.
type Cell struct {
	Name  string
	Parse func(text string) error
}

// Cells binds a cell to each field of the struct that p points to.
func Cells[T any](p *T) ([]Cell, error) {
	v := reflect.ValueOf(p).Elem()
	if v.Kind() != reflect.Struct || parsesItself(v.Type()) {
		return nil, fmt.Errorf("%v cannot hold a row: use a struct with a named field for each column", v.Type())
	}
	var cells []Cell
	for _, leaf := range leaves(v, "", parsesItself) {
		parse, err := bindParser(leaf.value)
		if err != nil {
			return nil, fmt.Errorf("%v cannot hold a row: field %s %w", v.Type(), leaf.name, err)
		}
		cells = append(cells, Cell{leaf.name, parse})
	}
	return cells, nil
}

func parsesItself(t reflect.Type) bool { return implements[encoding.TextUnmarshaler](t) }

func bindParser(v reflect.Value) (func(string) error, error) {
	if !v.CanSet() {
		return nil, errors.New("is not exported: start its name with a capital")
	}
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		return func(text string) (err error) { *p, err = parseTime(text); return err }, nil
	case *time.Duration:
		return func(text string) (err error) { *p, err = time.ParseDuration(strings.TrimSpace(text)); return err }, nil
	case encoding.TextUnmarshaler:
		return func(text string) error { v.SetZero(); return p.UnmarshalText([]byte(text)) }, nil
	}
	switch {
	case v.Kind() == reflect.Pointer:
		return optionalParser(v)
	case v.Kind() == reflect.String:
		return func(text string) error { v.SetString(text); return nil }, nil
	case isBytes(v.Type()):
		return func(text string) error { v.SetBytes([]byte(text)); return nil }, nil
	case v.Kind() == reflect.Bool:
		return checked(v, "true or false", func(text string, _ int) (bool, error) { return strconv.ParseBool(text) }, v.SetBool), nil
	case v.CanInt():
		return checked(v, "a whole number", func(text string, size int) (int64, error) { return strconv.ParseInt(text, 10, size) }, v.SetInt), nil
	case v.CanUint():
		return checked(v, "a whole number from 0 up", func(text string, size int) (uint64, error) { return strconv.ParseUint(text, 10, size) }, v.SetUint), nil
	case v.CanFloat():
		return checked(v, "a number", strconv.ParseFloat, v.SetFloat), nil
	}
	return nil, fmt.Errorf("is a %v, which has no text form; use a type that has an UnmarshalText method", v.Type())
}

// checked wraps a strconv parser, and replaces its errors with ones that describe the data.
func checked[T any](v reflect.Value, want string, parse func(text string, size int) (T, error), set func(T)) func(string) error {
	size := int(v.Type().Size()) * 8
	return func(text string) error {
		value, err := parse(strings.TrimSpace(text), size)
		switch {
		case errors.Is(err, strconv.ErrRange):
			return fmt.Errorf("%.40q does not fit in %v", text, v.Type())
		case err != nil:
			return fmt.Errorf("%.40q is not %s", text, want)
		}
		set(value)
		return nil
	}
}

// optionalParser leaves a pointer nil for an empty cell.
func optionalParser(v reflect.Value) (func(string) error, error) {
	target := reflect.New(v.Type().Elem()).Elem()
	parse, err := bindParser(target)
	return func(text string) error {
		if v.SetZero(); strings.TrimSpace(text) == "" {
			return nil
		}
		err := parse(text)
		v.Set(reflect.New(target.Type()))
		v.Elem().Set(target)
		return err
	}, err
}

// parseTime takes a time without a zone as UTC, since the nodes' own zones may differ.
func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00"} {
		if t, err := time.ParseInLocation(layout, strings.TrimSpace(text), time.UTC); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time like 2025-01-31, 2025-01-31 23:59:00 or 2025-01-31T23:59:00+01:00", text)
}
