package key

import (
	"bytes"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/data/sortkey"
)

// Decode returns the ascending value at the start of key, and what follows it. The value's bytes are appended to dst.
func Decode(dst, key []byte) (_ row.Value, rest []byte) {
	tag, rest := key[0], key[1:]
	switch tag {
	case tagNumber:
		text, rest := sortkey.DecodeNumber(dst, rest)
		if rest[0] == 0 {
			return row.Value{Kind: row.Number, Bytes: text}, rest[1:]
		}
		text, rest = sortkey.DecodeText(dst, rest[1:])
		return row.Value{Kind: row.Text, Bytes: text}, rest
	case tagNaN:
		return row.Value{Kind: row.Number, Bytes: append(dst, "NaN"...)}, rest
	case tagString:
		dst, rest = sortkey.DecodeText(dst, rest)
		return row.Value{Kind: row.String, Bytes: dst}, rest
	case tagFalse:
		return row.Value{Kind: row.Bool, Bytes: append(dst, "false"...)}, rest
	case tagTrue:
		return row.Value{Kind: row.Bool, Bytes: append(dst, "true"...)}, rest
	case tagArray:
		dst, rest = decodeNested(dst, rest, '[', ']')
		return row.Value{Kind: row.Nested, Bytes: dst}, rest
	case tagObject:
		dst, rest = decodeNested(dst, rest, '{', '}')
		return row.Value{Kind: row.Nested, Bytes: dst}, rest
	}
	return row.Value{Bytes: dst}, rest
}

// DecodeInOrder is Decode for a value that may be descending.
func DecodeInOrder(key []byte, descending bool) (_ row.Value, rest []byte) {
	if !descending {
		return Decode(nil, key)
	}
	ascending := bytes.Clone(key)
	Descend(ascending)
	value, rest := Decode(nil, ascending)
	return value, key[len(key)-len(rest):]
}

func decodeNested(dst, key []byte, opener, closer byte) (_, rest []byte) {
	dst = append(dst, opener)
	for first := true; key[0] != 0; first = false {
		if !first {
			dst = append(dst, ',')
		}
		if opener == '{' {
			var name []byte
			name, key = sortkey.DecodeText(nil, key[1:])
			dst = append(jsonl.AppendString(dst, name), ':')
		}
		var value row.Value
		value, key = Decode(nil, key)
		dst = jsonl.AppendValue(dst, value)
	}
	return append(dst, closer), key[1:]
}

// Prefix returns the first n values of a key, which must be ascending.
func Prefix(key []byte, n int) []byte {
	rest := key
	for range n {
		switch rest[0] {
		case tagString:
			rest = sortkey.SkipText(rest[1:], false)
		case tagNumber:
			if rest = sortkey.SkipNumber(rest[1:]); rest[0] == 0 {
				rest = rest[1:]
			} else {
				rest = sortkey.SkipText(rest[1:], false)
			}
		default:
			_, rest = Decode(nil, rest)
		}
	}
	return key[:len(key)-len(rest)]
}
