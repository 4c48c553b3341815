// Package sortkey encodes the fields of a line so that the order of their bytes is the order that was asked for.
// No encoding is a prefix of another, so fields may be joined, and Reverse turns any of them around.
// Everything here is safe for concurrent use.
package sortkey

import (
	"bytes"
	"fmt"
)

// AppendText appends text in the order of its bytes. A zero byte becomes 00 FF, and 00 00 is the end.
func AppendText(key, text []byte) []byte {
	for {
		before, after, found := bytes.Cut(text, []byte{0})
		key = append(key, before...)
		if !found {
			return append(key, 0, 0)
		}
		key, text = append(key, 0, 0xFF), after
	}
}

// SkipText returns what follows the encoded text at the start of key.
func SkipText(key []byte, reversed bool) []byte {
	end := []byte{0, 0}
	if reversed {
		Reverse(end)
	}
	return key[bytes.Index(key, end)+len(end):]
}

// Reverse turns an encoding, in place, into that of the opposite order.
func Reverse(encoded []byte) {
	for i := range encoded {
		encoded[i] = ^encoded[i]
	}
}

// Number is a decimal number of any length.
type Number struct {
	Negative bool   // never for zero
	Whole    []byte // digits, without leading zeros
	Fraction []byte // digits, without trailing zeros
}

// CutNumber reads an optional minus, digits, and optionally a point and more digits, from the start of text.
// Text that starts with none of these is zero.
func CutNumber(text []byte) (n Number, rest []byte) {
	rest, minus := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, rest := cutDecimal(rest)
	return newNumber(minus, whole, fraction), rest
}

func newNumber(minus bool, whole, fraction []byte) Number {
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	return Number{Negative: minus && len(whole)+len(fraction) > 0, Whole: whole, Fraction: fraction}
}

func cutDecimal(text []byte) (whole, fraction, rest []byte) {
	whole, rest = cutDigits(text)
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	return whole, fraction, rest
}

func cutDigits(text []byte) (digits, rest []byte) {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end], text[end:]
}

// AppendNumber appends n in numeric order:
//
//	80+w | whole | fraction | 00             w, the count of whole digits, is under 127
//	FF | w in 9 digits | whole | fraction | 00
//
// A negative number is the reverse of its magnitude, and so starts below 80.
func AppendNumber(key []byte, n Number) []byte {
	start := len(key)
	if len(n.Whole) < 0x7F {
		key = append(key, 0x80+byte(len(n.Whole)))
	} else {
		key = fmt.Appendf(append(key, 0xFF), "%09d", len(n.Whole))
	}
	key = append(append(append(key, n.Whole...), n.Fraction...), 0)
	if n.Negative {
		Reverse(key[start:])
	}
	return key
}

// SkipNumber returns what follows the encoded number at the start of key, whether reversed or not.
func SkipNumber(key []byte) []byte {
	end := byte(0)
	if key[0] < 0x80 {
		end = 0xFF
	}
	return key[bytes.IndexByte(key, end)+1:]
}
