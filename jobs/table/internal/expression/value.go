package expression

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/shuffled/shuffled/internal/data/row"
)

var (
	null row.Value
	yes  = row.Value{Kind: row.Bool, Bytes: []byte("true")}
	no   = row.Value{Kind: row.Bool, Bytes: []byte("false")}
)

func boolean(is bool) row.Value {
	if is {
		return yes
	}
	return no
}

func text(s string) row.Value { return row.Value{Kind: row.String, Bytes: []byte(s)} }

func integer(n int) row.Value {
	return row.Value{Kind: row.Number, Bytes: strconv.AppendInt(nil, int64(n), 10)}
}

func isText(v row.Value) bool { return v.Kind == row.Text || v.Kind == row.String }

// describe shows a value in an error.
func describe(v row.Value) string {
	switch v.Kind {
	case row.String:
		return fmt.Sprintf("the string %.60q", v.Bytes)
	case row.Number:
		return fmt.Sprintf("the number %.60s", v.Bytes)
	case row.Bool:
		return string(v.Bytes)
	}
	return fmt.Sprintf("%.60q", v.Bytes)
}

// truth reads a value as a boolean. Null is false.
func truth(v row.Value) (bool, error) {
	switch {
	case v.Kind == row.Bool:
		return v.Bytes[0] == 't', nil
	case v.Kind == row.Null, v.Kind == row.Text && bytes.EqualFold(v.Bytes, no.Bytes):
		return false, nil
	case v.Kind == row.Text && bytes.EqualFold(v.Bytes, yes.Bytes):
		return true, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", describe(v))
}

// strict makes an operation give null if any argument is null.
func strict(op operation) operation {
	return func(args []row.Value) (row.Value, error) {
		for i := range args {
			if args[i].Kind == row.Null {
				return null, nil
			}
		}
		return op(args)
	}
}
