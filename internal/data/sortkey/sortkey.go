// Package sortkey is the one encoder of sortable keys: it turns values into bytes that sort as the values do, since the
// shuffle compares only bytes. No encoding is a prefix of another, so several can be joined into one key, and Reverse
// makes any of them sort in descending order. Read sortkey.go first. Everything here is safe for concurrent use.
package sortkey

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
)

// AppendText appends text, to sort by its bytes. A zero byte becomes 00 FF, and 00 01 marks the end.
// A Go job's keys are partitioned by a hash of these bytes, so changing them would move records to other part files.
func AppendText[S string | []byte](key []byte, text S) []byte {
	if n := len(text); n >= 4 && n <= 16 { // Most keys are this short. Copying and checking them by words needs no call.
		start, zeros := len(key), uint32(0)
		key = slices.Grow(key, n+2)
		for at := 0; at < n; at += 4 {
			from := min(at, n-4)
			word := wordOf(text[from:])
			binary.LittleEndian.PutUint32(key[start+from:start+from+4], word)
			zeros |= (word - 0x01010101) &^ word & 0x80808080
		}
		if zeros == 0 {
			return append(key[:start+n], 0, 1)
		}
	}
	if plain := append(key, text...); bytes.IndexByte(plain[len(key):], 0) < 0 {
		return append(plain, 0, 1)
	}
	for i := range len(text) {
		if key = append(key, text[i]); text[i] == 0 {
			key = append(key, 0xFF)
		}
	}
	return append(key, 0, 1)
}

// wordOf is binary.LittleEndian.Uint32 for a string too.
func wordOf[S string | []byte](s S) uint32 {
	_ = s[3]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}

// SkipText returns what follows the encoded text at the start of key.
func SkipText(key []byte, reversed bool) []byte {
	end := []byte{0, 1}
	if reversed {
		Reverse(end)
	}
	return key[bytes.Index(key, end)+len(end):]
}

// Reverse inverts the bits of an encoding in place, so that it sorts in the opposite order.
func Reverse(encoded []byte) {
	for ; len(encoded) >= 8; encoded = encoded[8:] {
		binary.LittleEndian.PutUint64(encoded, ^binary.LittleEndian.Uint64(encoded))
	}
	for i := range encoded {
		encoded[i] = ^encoded[i]
	}
}

const signBit = 1 << 63

// Int returns a word that sorts as n does, once it is written big-endian. DecodeInt is its inverse.
func Int(n int64) uint64 { return uint64(n) ^ signBit }

// Float is like Int for a float. As in cmp.Compare, all NaNs are one key, which comes first, and both zeros are one key.
func Float(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f < 0:
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | signBit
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
	whole, rest = row.CutDigits(text)
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = row.CutDigits(rest[1:])
	}
	return whole, fraction, rest
}

// AppendNumber appends n in numeric order:
//
//	80+w | whole | fraction | 00             w, the count of whole digits, is under 127
//	FF | w in 9 digits | whole | fraction | 00
//
// Bytes are in hexadecimal. A negative number is its magnitude with every bit inverted, and so starts below 80.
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

// AppendPositive is a short cut to AppendNumber for most numbers: digits that do not start with a zero, and perhaps a point
// among them. It reports false for any other text. Shortest says that the number has no shorter spelling.
func AppendPositive(key, text []byte) (_ []byte, shortest, ok bool) {
	if len(text) == 0 || len(text) >= 0x7F || text[0]-'1' > 8 {
		return key, false, false
	}
	start, whole, n := len(key), len(text), 1
	key = slices.Grow(key, len(text)+2)
	encoded := key[start : start+len(text)+2]
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			encoded[n] = c
			n++
		case c == '.' && whole == len(text):
			whole = i
		default:
			return key, false, false
		}
	}
	for n > 1+whole && encoded[n-1] == '0' {
		n--
	}
	encoded[0], encoded[n] = 0x80+byte(whole), 0
	return key[:start+n+1], whole == len(text) || n == len(text) && n > 1+whole, true
}

// SkipNumber returns what follows the encoded number at the start of key, whether reversed or not.
func SkipNumber(key []byte) []byte {
	end := byte(0)
	if key[0] < 0x80 {
		end = 0xFF
	}
	return key[bytes.IndexByte(key, end)+1:]
}
