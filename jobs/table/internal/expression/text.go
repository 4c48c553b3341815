package expression

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/row"
)

// textLike returns text that was made from a value. What is made from a CSV field can still be read as a number.
func textLike(source row.Value, made []byte) row.Value {
	if source.Kind == row.Text {
		return row.Value{Kind: row.Text, Bytes: made}
	}
	return row.Value{Kind: row.String, Bytes: made}
}

// noneNested refuses lists and objects where text is wanted. A number or a boolean is taken as it is spelt.
func noneNested(args []row.Value) error {
	for _, arg := range args {
		if arg.Kind == row.Nested {
			return fmt.Errorf("%s is a list or an object, not text: use in to search it, or text(x) for its JSON", describe(arg))
		}
	}
	return nil
}

// edit makes an operation of a function that changes the text of the first argument.
func edit(f func(s []byte, rest []row.Value) []byte) operation {
	return func(args []row.Value) (row.Value, error) {
		return textLike(args[0], f(args[0].Bytes, args[1:])), noneNested(args)
	}
}

// changeCase refuses what is not UTF-8, since the bytes package would replace it.
func changeCase(change func([]byte) []byte) operation {
	return func(args []row.Value) (row.Value, error) {
		if !utf8.Valid(args[0].Bytes) {
			return null, errors.New("the text is not UTF-8: name the input's character set, as in --encoding latin1")
		}
		return textLike(args[0], change(args[0].Bytes)), noneNested(args)
	}
}

func trim(s []byte, rest []row.Value) []byte {
	if len(rest) == 0 {
		return bytes.TrimSpace(s)
	}
	return bytes.Trim(s, string(rest[0].Bytes))
}

func trimPrefix(s []byte, rest []row.Value) []byte { return bytes.TrimPrefix(s, rest[0].Bytes) }

func trimSuffix(s []byte, rest []row.Value) []byte { return bytes.TrimSuffix(s, rest[0].Bytes) }

func replace(s []byte, rest []row.Value) []byte {
	return bytes.ReplaceAll(s, rest[0].Bytes, rest[1].Bytes)
}

func toText(args []row.Value) (row.Value, error) {
	return row.Value{Kind: row.String, Bytes: args[0].Bytes}, nil
}

func length(args []row.Value) (row.Value, error) {
	if args[0].Kind == row.Nested {
		return integer(len(fields(args[0]))), nil
	}
	return integer(utf8.RuneCount(args[0].Bytes)), nil
}

// position makes an operation that gives a position in characters, of a function that gives one in bytes.
func position(find func(s, part []byte) int) operation {
	return func(args []row.Value) (row.Value, error) {
		at := find(args[0].Bytes, args[1].Bytes)
		if at > 0 {
			at = utf8.RuneCount(args[0].Bytes[:at])
		}
		return integer(at), noneNested(args)
	}
}

func split(args []row.Value) (row.Value, error) {
	if err := noneNested(args); err != nil {
		return null, err
	}
	var parts []row.Value
	for part := range bytes.SplitSeq(args[0].Bytes, args[1].Bytes) {
		parts = append(parts, row.Value{Kind: row.String, Bytes: part})
	}
	return list(parts)
}

func join(args []row.Value) (row.Value, error) {
	values, err := elements(args[0])
	var parts [][]byte
	for _, v := range withoutNulls(values) {
		parts = append(parts, v.Bytes)
	}
	var separator []byte
	if len(args) > 1 {
		separator = args[1].Bytes
	}
	return row.Value{Kind: row.String, Bytes: bytes.Join(parts, separator)}, err
}
