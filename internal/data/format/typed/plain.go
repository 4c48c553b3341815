package typed

import (
	"bytes"
	"encoding/hex"
	"math/big"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

// MayOccurIn reports whether JSON may hold a typed value. If not, it is plain already.
func MayOccurIn(json []byte) bool {
	return bytes.Contains(json, []byte(mark)) || bytes.Contains(json, []byte("E+"+decimalZeros)) || bytes.Contains(json, []byte("E-"+decimalZeros))
}

// timedeltaBias makes every timedelta a positive number of one width, so that the order of the text is that of the values.
var timedeltaBias = new(big.Int).Exp(big.NewInt(10), big.NewInt(20), nil)

// Scalar returns the type that a string or a number spells, and its plain value: bytes as they are, a timedelta as
// seconds, and dates and times in ISO's form.
func Scalar(value row.Value) (Type, row.Value) {
	if value.Kind == row.Number && IsDecimal(value.Bytes) {
		at := bytes.IndexByte(value.Bytes, 'E')
		if exponent := bytes.TrimLeft(value.Bytes[at+2:], "0"); len(exponent) > 0 {
			return Decimal, row.Value{Kind: row.Number, Bytes: append(value.Bytes[:at+2:at+2], exponent...)}
		}
		return Decimal, row.Value{Kind: row.Number, Bytes: value.Bytes[:at]}
	} else if value.Kind != row.String {
		return "", value
	}
	t, text := Cut(value.Bytes)
	switch t {
	case Bytes:
		if decoded, err := hex.AppendDecode([]byte{}, text); err == nil {
			text = decoded
		}
	case Timedelta:
		if n, ok := new(big.Int).SetString(string(text), 10); ok {
			seconds := new(big.Rat).SetFrac(n.Sub(n, timedeltaBias), big.NewInt(1e6)).FloatString(6)
			digits := append(bytes.TrimRight([]byte(seconds), "0"), '0')
			if digits[len(digits)-2] != '.' {
				digits = digits[:len(digits)-1]
			}
			return t, row.Value{Kind: row.Number, Bytes: digits}
		}
	default:
	}
	return t, row.Value{Kind: row.String, Bytes: text}
}

// Plain turns typed JSON into the JSON that other programs read.
type Plain struct {
	// Printable gives bytes as UTF-8.
	Printable func([]byte) []byte
	// ForParquet keeps the spelling of the types that Parquet has, except in the top-level members named by Except.
	ForParquet bool
	Except     []string
}

// Append appends the plain form of JSON that a jsonl.Scanner would accept.
func (p Plain) Append(dst, json []byte) []byte {
	if !MayOccurIn(json) {
		return append(dst, json...)
	}
	var scratch row.Batch
	json = bytes.TrimSpace(json)
	if json[0] != '{' && json[0] != '[' {
		t, value := Scalar(jsonl.ValueOf(json, &scratch))
		if t == "" || p.ForParquet && t != Timedelta {
			return append(dst, json...)
		} else if t == Bytes {
			value.Bytes = p.Printable(value.Bytes)
		}
		return jsonl.AppendValue(dst, value)
	}
	var room [16]row.Field
	fields, isObject := jsonl.Fields(room[:0], json, &scratch), json[0] == '{'
	if !isObject && len(fields) > 0 {
		if t, _ := Cut(fields[0].Bytes); t == Tuple || t == Set || t == Frozenset {
			fields = fields[1:]
		}
	}
	dst = append(dst, json[0])
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		inner := Plain{Printable: p.Printable, ForParquet: p.ForParquet && row.Find(p.Except, string(field.Name)) == nil}
		if isObject {
			dst = append(jsonl.AppendString(dst, p.name(field.Name)), ':')
		}
		dst = inner.Append(dst, field.Raw)
	}
	return append(dst, json[len(json)-1])
}

// name returns the plain name of a member.
func (p Plain) name(name []byte) []byte {
	t, value := Scalar(row.Value{Kind: row.String, Bytes: name})
	switch t {
	case Key:
		var batch row.Batch
		if jsonl.NewScanner(nil).Add(&batch, value.Bytes, 0) == nil {
			return Plain{Printable: p.Printable}.Append(nil, value.Bytes)
		}
	case Bytes:
		return p.Printable(value.Bytes)
	default:
	}
	return value.Bytes
}
