package hadoop

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// asJavaString returns text as Java would decode and encode it again: each malformed sequence becomes one U+FFFD.
func asJavaString(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	var valid []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			size = malformedLength(text)
		}
		valid, text = utf8.AppendRune(valid, r), text[size:]
	}
	return valid
}

// malformedLength returns how many bytes of malformed UTF-8 Java replaces with one U+FFFD: the longest prefix of text
// that could start a character. Unlike Go, Java counts an encoded surrogate (ED …) as one such prefix.
func malformedLength(text []byte) int {
	var start [utf8.UTFMax]byte
	held := copy(start[:], text)
	if start[0] == 0xED {
		start[0] = 0xE1
		if _, size := utf8.DecodeRune(start[:held]); size == 3 {
			return size
		}
	}
	n := 1
	for n < held && !utf8.FullRune(start[:n+1]) {
		n++
	}
	return n
}

func utf16Of(text []byte) []uint16 { return utf16.Encode([]rune(string(asJavaString(text)))) }

func compareJavaStrings(a, b []byte) int { return slices.Compare(utf16Of(a), utf16Of(b)) }

func javaStringHash(text []byte) (hash int32) {
	var units [2]uint16
	for _, r := range string(asJavaString(text)) {
		for _, unit := range utf16.AppendRune(units[:0], r) {
			hash = 31*hash + int32(unit)
		}
	}
	return hash
}

func hashBytes(hash int32, text []byte) int32 {
	for _, b := range text {
		hash = 31*hash + int32(int8(b))
	}
	return hash
}

func parseLong(text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.100q is not a whole number of 64 bits", text)
	}
	return n, nil
}

var javaDouble = pattern(`^[\x00- ]*(?:([+-]?(?:NaN|Infinity))|` +
	`([+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|0[xX][[:xdigit:].]+[pP][+-]?\d+))[fFdD]?)[\x00- ]*$`)

func parseDouble(text []byte) (float64, error) {
	if match := javaDouble().FindSubmatch(text); match != nil {
		number := string(match[1]) + string(match[2])
		if strings.HasSuffix(number, "NaN") {
			return math.NaN(), nil
		}
		if x, err := strconv.ParseFloat(number, 64); err == nil || math.IsInf(x, 0) {
			return x, nil
		}
	}
	return 0, fmt.Errorf("%.100q is not a number", text)
}

// formatDouble writes 3.0, 0.001, 1.0E7 and 1.0E-4, as Java does.
func formatDouble(x float64) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return "NaN"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	case size == 0 || 1e-3 <= size && size < 1e7:
		return withPoint(strconv.FormatFloat(x, 'f', -1, 64))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'E', -1, 64), "E")
	power, _ := strconv.Atoi(exponent)
	return withPoint(digits) + "E" + strconv.Itoa(power)
}
