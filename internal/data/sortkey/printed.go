package sortkey

import (
	"bytes"
	"strconv"
)

// MaxExponent is the largest exponent that a number may have, since its encoding spells out every digit.
// It is beyond the range of every floating-point type.
const MaxExponent = 9999

// AppendPrinted appends, in numeric order, the first word of a field: a number as programs print them, such as
// +9, -.5, 6e-11 or inf. A field that has no word comes before every number. If the word is no number, ok is false.
// SkipNumber skips what it appends.
func AppendPrinted(key, field []byte) (_ []byte, ok bool) {
	field = bytes.TrimLeft(field, " ")
	if endsWord(field) {
		return appendBeyond(key, afterInfinity, true), true
	}
	minus := field[0] == '-'
	if minus || field[0] == '+' {
		field = field[1:]
	}
	whole, fraction, rest := cutDecimal(field)
	if len(whole)+len(fraction) == 0 {
		word, _ := cutWord(field)
		return appendBeyond(key, infinity, minus), bytes.EqualFold(word, []byte("inf")) || bytes.EqualFold(word, []byte("infinity"))
	}
	if len(rest) > 0 && (rest[0] == 'e' || rest[0] == 'E') {
		var word []byte
		word, rest = cutWord(rest[1:])
		exponent, err := strconv.Atoi(string(word))
		if err != nil || exponent < -MaxExponent || exponent > MaxExponent {
			return key, false
		}
		whole, fraction = movePoint(make([]byte, 0, 64), whole, fraction, exponent)
	}
	return AppendNumber(key, newNumber(minus, whole, fraction)), endsWord(rest)
}

// endsWord reports whether rest is empty or starts with a blank. CR is one, since it ends the last field of a CRLF line.
func endsWord(rest []byte) bool {
	return len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\r'
}

func cutWord(text []byte) (word, rest []byte) {
	rest = text
	for !endsWord(rest) {
		rest = rest[1:]
	}
	return text[:len(text)-len(rest)], rest
}

// movePoint returns the digits before and after the point once it has moved so many places to the right.
func movePoint(buffer, whole, fraction []byte, places int) (before, after []byte) {
	point := len(whole) + places
	for ; point < 0; point++ {
		buffer = append(buffer, '0')
	}
	buffer = append(append(buffer, whole...), fraction...)
	for len(buffer) < point {
		buffer = append(buffer, '0')
	}
	return buffer[:point], buffer[point:]
}

// These bytes encode what lies beyond every finite number: infinity, and past that (used negated) an empty field.
// They stand where AppendNumber's long form has its count of digits, and are greater than any digit.
const (
	infinity = '9' + 1 + iota
	afterInfinity
)

func appendBeyond(key []byte, rank byte, negative bool) []byte {
	key = append(key, 0xFF, rank, 0)
	if negative {
		Reverse(key[len(key)-3:])
	}
	return key
}
