package expression

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

func isObject(v row.Value) bool { return v.Kind == row.Nested && jsonl.IsObject(v.Bytes) }

func fields(v row.Value) []row.Field { return jsonl.Fields(nil, v.Bytes, new(row.Batch)) }

func elements(v row.Value) ([]row.Value, error) {
	if v.Kind != row.Nested || isObject(v) {
		return nil, fmt.Errorf("%s is not a list", describe(v))
	}
	var values []row.Value
	for _, field := range fields(v) {
		values = append(values, field.Value)
	}
	return values, nil
}

// list returns values as a JSON array.
func list(values []row.Value) (row.Value, error) {
	array := []byte{'['}
	for i, v := range values {
		if !utf8.Valid(v.Bytes) {
			return null, jsonl.ErrNotUTF8
		}
		if i > 0 {
			array = append(array, ',')
		}
		array = jsonl.AppendValue(array, v)
	}
	return row.Value{Kind: row.Nested, Bytes: append(array, ']')}, nil
}

// memberAt returns the position of the last member with a name, or -1.
func memberAt(members []row.Field, name []byte) int {
	for i, m := range slices.Backward(members) {
		if bytes.Equal(m.Name, name) {
			return i
		}
	}
	return -1
}

// member is x[key]. A negative index counts from the end, and what is not there is null.
func member(args []row.Value) (row.Value, error) {
	if isObject(args[0]) {
		members := fields(args[0])
		if at := memberAt(members, args[1].Bytes); at >= 0 {
			return members[at].Value, nil
		}
		return null, nil
	}
	values, err := elements(args[0])
	if err != nil {
		return null, err
	}
	at, err := whole(args[1], math.MaxInt32)
	if at < 0 {
		at += len(values)
	}
	if err != nil || at < 0 || at >= len(values) {
		return null, err
	}
	return values[at], nil
}

// slice is x[from:to], of a list's elements or of text's characters.
func slice(args []row.Value) (row.Value, error) {
	if args[0].Kind != row.Nested {
		part, err := between(bytes.Split(args[0].Bytes, nil), args[1:])
		return textLike(args[0], bytes.Join(part, nil)), err
	}
	return ofList(func(values []row.Value) (row.Value, error) {
		part, err := between(values, args[1:])
		if err != nil {
			return null, err
		}
		return list(part)
	})(args)
}

func between[T any](items []T, bounds []row.Value) ([]T, error) {
	ends := [2]int{0, len(items)}
	for i, bound := range bounds {
		at, err := whole(bound, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		if at < 0 {
			at += len(items)
		}
		ends[i] = min(max(at, 0), len(items))
	}
	return items[ends[0]:max(ends[0], ends[1])], nil
}

// sameJSON compares JSON values, however they are spelt and in whatever order their members are.
func sameJSON(a, b row.Value) bool {
	if a.Kind != b.Kind || isObject(a) != isObject(b) {
		return false
	}
	if a.Kind != row.Nested {
		order, err := compare(a, b)
		return a.Kind == row.Null || err == nil && order == 0
	}
	x, y := fields(a), fields(b)
	byName := func(f, g row.Field) int { return bytes.Compare(f.Name, g.Name) }
	slices.SortStableFunc(x, byName)
	slices.SortStableFunc(y, byName)
	return slices.EqualFunc(x, y, func(f, g row.Field) bool { return byName(f, g) == 0 && sameJSON(f.Value, g.Value) })
}

// ofList makes an operation of a function of the first argument's elements.
func ofList(f operation) operation {
	return func(args []row.Value) (row.Value, error) {
		values, err := elements(args[0])
		if err != nil {
			return null, err
		}
		return f(values)
	}
}

func withoutNulls(values []row.Value) []row.Value {
	return slices.DeleteFunc(values, func(v row.Value) bool { return v.Kind == row.Null })
}

func sum(values []row.Value) (total row.Value, err error) {
	total = integer(0)
	for _, v := range withoutNulls(values) {
		if total, err = strict(add)([]row.Value{total, v}); err != nil {
			break
		}
	}
	return total, err
}

func mean(values []row.Value) (row.Value, error) {
	values = withoutNulls(values)
	total, err := sum(values)
	if err != nil {
		return null, err
	}
	return strict(arithmetic(divide))([]row.Value{total, integer(len(values))})
}

// extreme returns min for the order -1, and max for 1. Each takes several values, or one list.
func extreme(wanted int) operation {
	return func(values []row.Value) (best row.Value, err error) {
		if len(values) == 1 {
			if values, err = elements(values[0]); err != nil {
				return null, err
			}
		}
		for i, v := range withoutNulls(values) {
			order := wanted
			if i > 0 {
				if order, err = compare(v, best); err != nil || order == unordered {
					return null, err
				}
			}
			if order == wanted {
				best = v
			}
		}
		return best, nil
	}
}

// sorted puts nulls last.
func sorted(values []row.Value) (_ row.Value, failure error) {
	present := withoutNulls(values) // This leaves nulls in the rest of values.
	slices.SortStableFunc(present, func(a, b row.Value) int {
		order, err := compare(a, b)
		if order == unordered {
			err = fmt.Errorf("cannot sort %s and %s", describe(a), describe(b))
		}
		failure = cmp.Or(failure, err)
		return order
	})
	if failure != nil {
		return null, failure
	}
	return list(values)
}

func uniq(values []row.Value) (row.Value, error) {
	var kept []row.Value
	for _, v := range values {
		if !slices.ContainsFunc(kept, func(other row.Value) bool { return sameJSON(v, other) }) {
			kept = append(kept, v)
		}
	}
	return list(kept)
}

func keys(args []row.Value) (row.Value, error) {
	if !isObject(args[0]) {
		return null, fmt.Errorf("%s is not an object", describe(args[0]))
	}
	var names []row.Value
	for _, field := range fields(args[0]) {
		names = append(names, row.Value{Kind: row.String, Bytes: field.Name})
	}
	return list(names)
}
