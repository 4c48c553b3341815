// Package typed spells the values that JSON lacks, so that the rows of a Python job keep their types between steps.
// The spellings are ordinary JSON whose equality and order are those of the values, so the table jobs need not know them.
// With ¤ for the noncharacter U+FDD0, which Unicode reserves for such uses:
//
//	"¤date:2026-01-31"   "¤time:10:00:00.000000"   "¤datetime:2026-01-31T10:00:00.000000", with Z if it is in UTC
//	"¤bytes:00ff"        "¤uuid:…"                 "¤timedelta:…", in microseconds plus 10²⁰, with 21 digits
//	["¤tuple:",1,2]      ["¤set:",1,2]             ["¤frozenset:",1,2]
//	{"¤key:7":…}         a member whose name is another JSON value than a string
//	1.50E+000000         a decimal: its exponent starts with five zeros. "¤decimal:NaN" is one that is not finite
//	"¤¤…"                a user's string that starts with ¤. escape.go gives it the second one, on its way in
//
// python/shuffled/_values.py reads and writes the same spellings. Read typed.go first; plain.go removes the spellings from a
// job's result. Everything here is safe for concurrent use.
package typed

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

// Type is a type that needs a spelling. The empty Type is any that JSON has.
type Type string

// The types.
const (
	Date      Type = "date"
	Time      Type = "time"
	Datetime  Type = "datetime"
	Timedelta Type = "timedelta"
	Bytes     Type = "bytes"
	UUID      Type = "uuid"
	Decimal   Type = "decimal"
	Tuple     Type = "tuple"
	Set       Type = "set"
	Frozenset Type = "frozenset"
	Key       Type = "key"
	// Escaped is a string that starts with the mark.
	Escaped Type = "escaped"
	// Float is a number that has a point or an exponent even if it is whole.
	Float Type = "float"
)

const mark, decimalZeros = "\uFDD0", "00000"

var tags = []Type{Date, Time, Datetime, Timedelta, Bytes, UUID, Decimal, Tuple, Set, Frozenset, Key}

// Cut returns the type that a string spells, and its text. For an ordinary string it returns "" and the string.
func Cut(text []byte) (Type, []byte) {
	if rest, ok := bytes.CutPrefix(text, []byte(mark)); ok {
		if bytes.HasPrefix(rest, []byte(mark)) {
			return Escaped, rest
		}
		name, rest, found := bytes.Cut(rest, []byte(":"))
		if at := slices.Index(tags, Type(name)); found && at >= 0 {
			return tags[at], rest
		}
	}
	return "", text
}

// IsDecimal reports whether a JSON number spells a decimal.
func IsDecimal(number []byte) bool {
	at := bytes.IndexByte(number, 'E')
	return at > 0 && at+2 < len(number) && number[at+1] < '0' && bytes.HasPrefix(number[at+2:], []byte(decimalZeros))
}

// AppendTagged appends the JSON string that has a type's tag and the text.
func AppendTagged(dst []byte, t Type, text []byte) []byte {
	var room [64]byte
	return jsonl.AppendString(dst, append(append(append(append(room[:0], mark...), t...), ':'), text...))
}

// Append appends a value, given in the text that the table jobs use, as the JSON of a type.
func Append(dst []byte, t Type, value row.Value) []byte {
	var room [64]byte
	switch text := value.Bytes; {
	case value.Kind == row.Null || t == "" || (t == Float || t == Decimal) && value.Kind != row.Number:
		return jsonl.AppendValue(dst, value)
	case t == Float && bytes.ContainsAny(text, ".eENI"):
		return append(dst, text...)
	case t == Float:
		return append(append(dst, text...), ".0"...)
	case t == Decimal && !bytes.ContainsAny(text, "NI"):
		return appendDecimal(dst, text)
	case t == Bytes:
		return AppendTagged(dst, t, hex.AppendEncode(room[:0], text))
	case t == Time || t == Datetime:
		// Python has microseconds, and equal times must have equal spellings.
		local, isUTC := bytes.CutSuffix(text, []byte("Z"))
		seconds, fraction, _ := bytes.Cut(local, []byte("."))
		fraction = bytes.TrimRight(fraction, "0") // Any nanoseconds stay, for CheckMicroseconds to find.
		text = append(append(append(append(room[:0], seconds...), '.'), fraction...), "000000"...)[:len(seconds)+1+max(6, len(fraction))]
		if isUTC {
			text = append(text, 'Z')
		}
		return AppendTagged(dst, t, text)
	}
	return AppendTagged(dst, t, value.Bytes)
}

func appendDecimal(dst, number []byte) []byte {
	sign, exponent := byte('+'), ""
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		if number[at+1] == '-' {
			sign = '-'
		}
		number, exponent = number[:at], string(bytes.TrimLeft(number[at+1:], "+-0"))
	}
	return append(append(append(append(dst, number...), 'E', sign), decimalZeros...), cmp.Or(exponent, "0")...)
}

// CheckMicroseconds refuses typed JSON that has a time which Python could hold only by cutting it.
func CheckMicroseconds(json []byte) error {
	for {
		before, rest, found := bytes.Cut(json, []byte(mark))
		if !found {
			return nil
		}
		spelling := json[len(before):]
		if json = rest; !bytes.HasSuffix(before, []byte(`"`)) || bytes.HasSuffix(before, []byte(`\"`)) {
			continue
		}
		spelling, _, _ = bytes.Cut(spelling, []byte(`"`))
		if t, text := Cut(spelling); t == Time || t == Datetime {
			if _, fraction, _ := bytes.Cut(text, []byte(".")); len(bytes.TrimSuffix(fraction, []byte("Z"))) > 6 {
				return fmt.Errorf("the time %s has nanoseconds, which Python's times lack: name its column in read()'s as_text, to get it as a str", text)
			}
		}
	}
}
