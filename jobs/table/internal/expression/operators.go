package expression

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/shuffled/shuffled/internal/data/row"
)

// operators are the binary operators that give null if either side is null.
var operators = map[string]operation{
	"==": func(args []row.Value) (row.Value, error) {
		same, err := equal(args[0], args[1])
		return boolean(same), err
	},
	"!=": func(args []row.Value) (row.Value, error) {
		same, err := equal(args[0], args[1])
		return boolean(!same), err
	},
	"<":          ordering(func(order int) bool { return order < 0 }),
	"<=":         ordering(func(order int) bool { return order <= 0 }),
	">":          ordering(func(order int) bool { return order > 0 }),
	">=":         ordering(func(order int) bool { return order >= 0 }),
	"+":          plus,
	"-":          arithmetic(func(a, b decimal.Decimal) (row.Value, error) { return number(a.Sub(b)), nil }),
	"*":          arithmetic(func(a, b decimal.Decimal) (row.Value, error) { return number(a.Mul(b)), nil }),
	"/":          arithmetic(divide),
	"%":          arithmetic(remainder),
	"**":         arithmetic(power),
	"^":          arithmetic(power),
	"in":         in,
	"contains":   search(bytes.Contains),
	"startsWith": search(bytes.HasPrefix),
	"endsWith":   search(bytes.HasSuffix),
}

func not(args []row.Value) (row.Value, error) {
	is, err := truth(args[0])
	if err != nil {
		return null, fmt.Errorf("%w: to negate a comparison, put it in parentheses, as in not (a == b)", err)
	}
	return boolean(!is), nil
}

var add = arithmetic(func(a, b decimal.Decimal) (row.Value, error) { return number(a.Add(b)), nil })

// plus joins text if a side is a string. Two CSV fields are always added, or else 1 and 2 could give 12.
func plus(args []row.Value) (row.Value, error) {
	a, b := args[0], args[1]
	if isText(a) && isText(b) && (a.Kind == row.String || b.Kind == row.String) {
		return row.Value{Kind: row.String, Bytes: slices.Concat(a.Bytes, b.Bytes)}, nil
	}
	sum, err := add(args)
	if err != nil {
		return null, fmt.Errorf("%w; to join text, write text(a) + text(b)", err)
	}
	return sum, nil
}

func ordering(holds func(order int) bool) operation {
	return func(args []row.Value) (row.Value, error) {
		order, err := compare(args[0], args[1])
		if order == unordered {
			return null, err
		}
		return boolean(holds(order)), err
	}
}

// equal compares two values that are not null. Two CSV fields are equal if their text is.
func equal(a, b row.Value) (bool, error) {
	switch {
	case isText(a) && isText(b):
		return bytes.Equal(a.Bytes, b.Bytes), nil
	case a.Kind == row.Nested && b.Kind == row.Nested:
		return sameJSON(a, b), nil
	}
	order, err := compare(a, b)
	return order == 0, err
}

// compare orders two values that are not null. It returns -1, 0, 1 or unordered.
func compare(a, b row.Value) (int, error) {
	switch {
	case a.Kind == row.Number || b.Kind == row.Number:
		return compareNumbers(a, b)
	case a.Kind == row.Text && b.Kind == row.Text:
		return compareFields(a, b)
	case isText(a) && isText(b):
		return bytes.Compare(a.Bytes, b.Bytes), nil
	case a.Kind == row.Bool || b.Kind == row.Bool:
		x, err := truth(a)
		if err != nil {
			return 0, err
		}
		y, err := truth(b)
		return bytes.Compare(boolean(x).Bytes, boolean(y).Bytes), err
	}
	return 0, fmt.Errorf("cannot compare %s with %s", describe(a), describe(b))
}

// compareFields orders two CSV fields, which have no type to go by. It refuses those that text would put in the wrong
// order, such as $9 and $10, or 31/01/2024 and 01/02/2024.
func compareFields(a, b row.Value) (int, error) {
	if row.IsNumber(a.Bytes) && row.IsNumber(b.Bytes) {
		return compareNumbers(a, b)
	}
	const digits = "0123456789"
	if !bytes.ContainsAny(a.Bytes, digits) && !bytes.ContainsAny(b.Bytes, digits) {
		return bytes.Compare(a.Bytes, b.Bytes), nil
	}
	if x, err := isoTime(a); err == nil {
		if y, err := isoTime(b); err == nil {
			return x.Compare(y), nil
		}
	}
	return 0, fmt.Errorf("%s and %s are not two numbers or two ISO dates: say how to compare them with number(x, \".\"), "+
		"date(x, FORMAT) or text(x), or name a missing value with --null", describe(a), describe(b))
}

// in looks for a value in a list, or for a member's name in an object.
func in(args []row.Value) (row.Value, error) {
	if isObject(args[1]) {
		return boolean(memberAt(fields(args[1]), args[0].Bytes) >= 0), nil
	}
	choices, err := elements(args[1])
	if err != nil {
		return null, fmt.Errorf("%w: to search text, write a contains b", err)
	}
	return isAmong(args[0], choices)
}

// isAmong is SQL's "in": without a match, it gives null if the value or any choice is null.
func isAmong(v row.Value, choices []row.Value) (row.Value, error) {
	result := no
	for _, choice := range choices {
		if v.Kind == row.Null || choice.Kind == row.Null {
			result = null
		} else if same, err := equal(v, choice); same || err != nil {
			return yes, err
		}
	}
	return result, nil
}

func search(found func(text, part []byte) bool) operation {
	return func(args []row.Value) (row.Value, error) {
		return boolean(found(args[0].Bytes, args[1].Bytes)), noneNested(args)
	}
}

// newMatcher returns the operator "matches". It compiles a pattern only when that differs from the last.
func newMatcher() operation {
	var last *regexp.Regexp
	return func(args []row.Value) (_ row.Value, err error) {
		if last == nil || last.String() != string(args[1].Bytes) {
			if last, err = regexp.Compile(string(args[1].Bytes)); err != nil {
				return null, fmt.Errorf("%s is no regular expression: %q", describe(args[1]), err.Error())
			}
		}
		return boolean(last.Match(args[0].Bytes)), noneNested(args)
	}
}
