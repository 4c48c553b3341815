package sortkey

import (
	"bytes"
	"math"
)

// DecodeText appends to dst the text that AppendText put at the start of key, and returns what follows it there.
func DecodeText(dst, key []byte) (text, rest []byte) {
	text, rest, _ = CutText(dst, key, false)
	return text, rest
}

// CutText is DecodeText for a text that may be reversed. If key ends before the text does, ok is false.
func CutText(dst, key []byte, reversed bool) (text, rest []byte, ok bool) {
	start, zero := len(dst), byte(0)
	if reversed {
		zero = 0xFF
	}
	for {
		at := bytes.IndexByte(key, zero)
		if at < 0 || at+1 == len(key) {
			return dst[:start], nil, false
		}
		if key[at+1] != ^zero {
			dst, key = append(dst, key[:at]...), key[at+2:]
			break
		}
		dst, key = append(dst, key[:at+1]...), key[at+2:]
	}
	if reversed {
		Reverse(dst[start:])
	}
	return dst, key, true
}

// DecodeInt is the inverse of Int.
func DecodeInt(word uint64) int64 { return int64(word ^ signBit) }

// DecodeFloat is the inverse of Float.
func DecodeFloat(word uint64) float64 {
	if word&signBit == 0 {
		return math.Float64frombits(^word)
	}
	return math.Float64frombits(word &^ signBit)
}

// DecodeNumber appends to dst the shortest spelling, with no exponent, of the number that AppendNumber or AppendPrinted
// put at the start of key, and returns what follows it there.
func DecodeNumber(dst, key []byte) (text, rest []byte) {
	rest = SkipNumber(key)
	encoded := key[:len(key)-len(rest)-1]
	if key[0] < 0x80 {
		dst, encoded = append(dst, '-'), bytes.Clone(encoded)
		Reverse(encoded)
	}
	whole, digits := int(encoded[0]-0x80), encoded[1:]
	if encoded[0] == 0xFF {
		if digits[0] == infinity {
			return append(dst, "Infinity"...), rest
		}
		whole = 0
		for _, digit := range digits[:9] {
			whole = 10*whole + int(digit-'0')
		}
		digits = digits[9:]
	}
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if len(digits) > whole {
		dst = append(append(dst, '.'), digits[whole:]...)
	}
	return dst, rest
}
