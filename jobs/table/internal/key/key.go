// Package key encodes the values of a row as keys for the shuffle: equal values give equal bytes, and the order of the
// bytes is the order of the values. No value's encoding is a prefix of another's, so a key may hold several.
// Read key.go first. Everything here is safe for concurrent use.
package key

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/data/sortkey"
)

// A value's encoding begins with its tag, so the tags give the order of values of different types:
//
//	tagNumber | sortkey's number | 0                 the value of the number is all that counts
//	tagNumber | sortkey's number | 1 | sortkey's text   a CSV field such as 007, which is not equal to 7
//	tagString | sortkey's text
//	tagArray  | value … | 0
//	tagObject | (1 | sortkey's text of the name | value) … | 0
//
// A descending value has all its bits inverted, except null, which is last in both directions.
const (
	tagNumber = 0x10 + iota
	tagNaN
	tagString
	tagFalse
	tagTrue
	tagArray
	tagObject
	tagNull = 0xFF
)

// Type says how a column's values are compared.
type Type uint8

const (
	// Own compares values by their own type. Of CSV fields, those that are numbers come first, in numeric order, and
	// then the rest by their bytes; but two fields are equal only if their text is.
	Own Type = iota
	// Text compares the bytes of the values' text.
	Text
	// Number compares numbers, and refuses any other value with ErrNoNumber.
	Number
)

// ErrNoNumber marks a value that had to be a number.
var ErrNoNumber = errors.New("is not a number")

// Append appends the encoding of a value.
func Append(key []byte, value row.Value, as Type) ([]byte, error) {
	if as != Text && (value.Kind == row.Text || value.Kind == row.Number) {
		if digits, ok := countingWord(value.Bytes); ok {
			return appendCounting(key, digits, len(value.Bytes)), nil
		}
	}
	switch {
	case value.Kind == row.Null:
		return append(key, tagNull), nil
	case as == Text || as == Own && value.Kind == row.String:
		return appendString(key, value.Bytes), nil
	case as == Own && value.Kind == row.Bool && value.Bytes[0] == 't':
		return append(key, tagTrue), nil
	case as == Own && value.Kind == row.Bool:
		return append(key, tagFalse), nil
	case as == Own && value.Kind == row.Nested:
		var scratch row.Batch
		return appendNested(key, value.Bytes, &scratch)
	}
	keepSpelling := as == Own && value.Kind == row.Text
	if encoded, shortest, ok := sortkey.AppendPositive(append(key, tagNumber), value.Bytes); ok && (shortest || !keepSpelling) {
		return append(encoded, 0), nil
	}
	switch number, ok := row.ParseNumber(value.Bytes); {
	case keepSpelling && (!ok || number.NaN):
		return appendString(key, value.Bytes), nil
	case !ok:
		return key, ErrNoNumber
	case number.NaN:
		return append(key, tagNaN), nil
	case keepSpelling && !isShortest(value.Bytes, &number):
		return sortkey.AppendText(append(appendNumber(key, value.Bytes, &number), 1), value.Bytes), nil
	default:
		return append(appendNumber(key, value.Bytes, &number), 0), nil
	}
}

// countingWord is isCounting for up to 8 digits, which it also returns as a little-endian word. It has no loop, whose end
// the processor would mispredict. It needs a capacity of 8 bytes, and otherwise says no.
func countingWord(text []byte) (digits uint64, ok bool) {
	if uint(len(text)-1) >= 8 || cap(text) < 8 {
		return 0, false
	}
	const ones = 0x0101010101010101
	used := ^uint64(0) >> (uint(64-8*len(text)) & 63)
	digits = binary.LittleEndian.Uint64(text[:8]) & used
	values := digits ^ '0'*ones&used
	return digits, (values|(values+(0x80-10)*ones))&(0x80*ones) == 0 && uint8(values) != 0
}

// appendCounting appends the encoding of a whole number of n digits, which a word holds with zeros after them.
func appendCounting(key []byte, digits uint64, n int) []byte {
	start := len(key)
	key = slices.Grow(key, 12)[:start+12]
	encoded := (*[12]byte)(key[start:])
	encoded[0], encoded[1] = tagNumber, 0x80+byte(n)
	binary.LittleEndian.PutUint64(encoded[2:], digits)
	encoded[10], encoded[11] = 0, 0
	return key[:start+n+4]
}

// Descend turns the encoding of one value, in place, into that of the opposite order, or back.
func Descend(encoded []byte) {
	if encoded[0] != tagNull {
		sortkey.Reverse(encoded)
	}
}

func appendString(key, text []byte) []byte { return sortkey.AppendText(append(key, tagString), text) }

func appendNumber(key, text []byte, n *row.Numeral) []byte {
	key = append(key, tagNumber)
	if n.Exponent != 0 || n.Infinite {
		key, _ = sortkey.AppendPrinted(key, text) // It accepts all that ParseNumber does, except NaN.
		return key
	}
	whole, fraction := n.Whole, n.Fraction
	for len(whole) > 0 && whole[0] == '0' {
		whole = whole[1:]
	}
	for len(fraction) > 0 && fraction[len(fraction)-1] == '0' {
		fraction = fraction[:len(fraction)-1]
	}
	return sortkey.AppendNumber(key, sortkey.Number{Negative: n.Negative && len(whole)+len(fraction) > 0, Whole: whole, Fraction: fraction})
}

// isShortest reports whether decoding the number would give the text back.
func isShortest(text []byte, n *row.Numeral) bool {
	if len(n.Whole) == len(text) {
		return text[0] != '0' || len(text) == 1
	}
	return row.IsPlainNumber(text) && string(text) != "-0" && (len(n.Fraction) == 0 || text[len(text)-1] != '0')
}

func appendNested(key, raw []byte, scratch *row.Batch) (_ []byte, err error) {
	fields := jsonl.Fields(nil, raw, scratch)
	if jsonl.IsObject(raw) {
		return AppendObject(key, ByName(fields))
	}
	key = append(key, tagArray)
	for i := 0; i < len(fields) && err == nil; i++ {
		key, err = Append(key, fields[i].Value, Own)
	}
	return append(key, 0), err
}

// ByName sorts an object's members, whose order is no part of its value. Of two with one name it keeps the last.
func ByName(members []row.Field) []row.Field {
	slices.Reverse(members)
	slices.SortStableFunc(members, func(a, b row.Field) int { return bytes.Compare(a.Name, b.Name) })
	return slices.CompactFunc(members, func(a, b row.Field) bool { return bytes.Equal(a.Name, b.Name) })
}

// AppendObject appends the encoding of an object with those members, in that order.
func AppendObject(key []byte, members []row.Field) (_ []byte, err error) {
	key = append(key, tagObject)
	for i := 0; i < len(members) && err == nil; i++ {
		key, err = Append(sortkey.AppendText(append(key, 1), members[i].Name), members[i].Value, Own)
	}
	return append(key, 0), err
}
