package row

import "bytes"

// Numeral holds the parts of a number as it was written. They point into the parsed text.
type Numeral struct {
	Negative bool
	// Whole and Fraction are the digits before and after the point.
	Whole, Fraction []byte
	Exponent        int
	// Infinite and NaN mark the values that have no digits.
	Infinite, NaN bool
}

// MaxExponent bounds a number's exponent, since sums and sort keys hold every digit.
const MaxExponent = 9999

// ParseNumber reads a number as programs print them, such as 7, +9, -.5, 6e-11, inf or NaN, between any spaces.
func ParseNumber(text []byte) (n Numeral, ok bool) {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	for len(text) > 0 && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	n.Negative, text = cutSign(text)
	n.Whole, text = CutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		if n.Fraction, text = CutDigits(text[1:]); len(n.Whole)+len(n.Fraction) == 0 {
			return n, false
		}
	}
	if len(n.Whole)+len(n.Fraction) == 0 {
		switch string(text) {
		case "inf", "Inf", "INF", "infinity", "Infinity":
			n.Infinite = true
		case "nan", "NaN", "NAN":
			n.NaN = true
		}
		return n, n.Infinite || n.NaN
	}
	if len(text) == 0 {
		return n, true
	}
	if text[0]|0x20 != 'e' {
		return n, false
	}
	negative, text := cutSign(text[1:])
	digits, rest := CutDigits(text)
	for _, digit := range digits {
		n.Exponent = min(10*n.Exponent+int(digit-'0'), MaxExponent+1)
	}
	ok = len(digits) > 0 && len(rest) == 0 && n.Exponent <= MaxExponent
	if negative {
		n.Exponent = -n.Exponent
	}
	return n, ok
}

// IsNumber reports whether ParseNumber accepts the text.
func IsNumber(text []byte) bool {
	_, ok := ParseNumber(text)
	return ok
}

// IsPlainNumber reports whether the text is a finite number with no exponent, plus sign, space or needless leading
// zero. JSON can hold such a number as it is, and an identifier such as 007 or 12E4 is not mistaken for one.
func IsPlainNumber(text []byte) bool {
	whole, rest := CutDigits(bytes.TrimPrefix(text, []byte("-")))
	if len(rest) > 1 && rest[0] == '.' {
		_, rest = CutDigits(rest[1:])
	}
	return len(rest) == 0 && (len(whole) == 1 || len(whole) > 1 && whole[0] != '0')
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

// CutDigits cuts text after the digits that it starts with.
func CutDigits(text []byte) (digits, rest []byte) {
	end := 0
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	return text[:end], text[end:]
}
