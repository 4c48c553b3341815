package expression

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/shopspring/decimal"

	"github.com/shuffled/shuffled/internal/data/row"
)

const (
	// quotientDigits is the least number of significant digits that a division keeps.
	quotientDigits = 20
	// unordered is the order of NaN and any number.
	unordered = 2
)

func number(d decimal.Decimal) row.Value {
	return row.Value{Kind: row.Number, Bytes: []byte(d.String())}
}

// numberLiteral returns a number of the source, spelt as JSON allows.
func numberLiteral(digits []byte) (row.Value, error) {
	v := row.Value{Kind: row.Number, Bytes: digits}
	if row.IsPlainNumber(digits) {
		return v, nil
	}
	if !row.IsNumber(digits) {
		return null, fmt.Errorf("%s is not a decimal number with an exponent of at most %d", digits, row.MaxExponent)
	}
	return unchanged([]row.Value{v})
}

// numeral reads a number or a CSV field.
func numeral(v row.Value) (row.Numeral, error) {
	n, ok := row.ParseNumber(v.Bytes)
	switch {
	case ok && (v.Kind == row.Number || v.Kind == row.Text):
		return n, nil
	case v.Kind == row.Text:
		return n, fmt.Errorf("%s is not a number: if it marks a missing value, name it with --null", describe(v))
	case v.Kind == row.String && ok:
		return n, fmt.Errorf("%s is not a number: convert it with number(x)", describe(v))
	}
	return n, fmt.Errorf("%s is not a number", describe(v))
}

func compareNumbers(a, b row.Value) (int, error) {
	x, err := numeral(a)
	if err != nil {
		return 0, err
	}
	y, err := numeral(b)
	switch {
	case err != nil:
		return 0, err
	case x.NaN || y.NaN:
		return unordered, nil
	case x.Infinite || y.Infinite:
		return cmp.Compare(infinity(x), infinity(y)), nil
	case x.Exponent != 0 || y.Exponent != 0 || x.Negative != y.Negative && isZero(x):
		return exact(x).Cmp(exact(y)), nil
	}
	// Most numbers can be compared by their digits, which allocates nothing.
	order := 1
	if x.Negative == y.Negative {
		xWhole, yWhole := bytes.TrimLeft(x.Whole, "0"), bytes.TrimLeft(y.Whole, "0")
		order = cmp.Or(cmp.Compare(len(xWhole), len(yWhole)), bytes.Compare(xWhole, yWhole),
			bytes.Compare(bytes.TrimRight(x.Fraction, "0"), bytes.TrimRight(y.Fraction, "0")))
	}
	if x.Negative {
		return -order, nil
	}
	return order, nil
}

func isZero(n row.Numeral) bool {
	return len(bytes.TrimLeft(n.Whole, "0"))+len(bytes.TrimLeft(n.Fraction, "0")) == 0
}

// infinity returns the sign of an infinite number, and 0 for any other.
func infinity(n row.Numeral) int {
	switch {
	case !n.Infinite:
		return 0
	case n.Negative:
		return -1
	}
	return 1
}

// exact returns the value of a finite number.
func exact(n row.Numeral) decimal.Decimal {
	digits, coefficient := string(n.Whole)+string(n.Fraction), new(big.Int)
	if small, err := strconv.ParseInt(digits, 10, 64); err == nil {
		coefficient.SetInt64(small)
	} else {
		coefficient.SetString(digits, 10)
	}
	if n.Negative {
		coefficient.Neg(coefficient)
	}
	return decimal.NewFromBigInt(coefficient, int32(n.Exponent-len(n.Fraction)))
}

// arithmetic makes an operation of a function of one or two numbers. A missing second number is zero.
// NaN, which many programs write for a missing value, gives null.
func arithmetic(f func(a, b decimal.Decimal) (row.Value, error)) operation {
	return func(args []row.Value) (row.Value, error) {
		var operands [2]decimal.Decimal
		for i, arg := range args {
			n, err := numeral(arg)
			if err != nil || n.NaN {
				return null, err
			}
			if n.Infinite {
				return null, fmt.Errorf("cannot calculate with %s, which is infinite", describe(arg))
			}
			operands[i] = exact(n)
		}
		return f(operands[0], operands[1])
	}
}

func unary(f func(decimal.Decimal) decimal.Decimal) operation {
	return arithmetic(func(a, _ decimal.Decimal) (row.Value, error) { return number(f(a)), nil })
}

var unchanged = unary(func(d decimal.Decimal) decimal.Decimal { return d })

func divide(a, b decimal.Decimal) (row.Value, error) {
	if b.IsZero() {
		return null, nil
	}
	// With as many more digits as the dividend has, a long ID survives a division by 10.
	digits := max(quotientDigits, a.NumDigits()+1)
	magnitude := a.NumDigits() + int(a.Exponent()) - b.NumDigits() - int(b.Exponent())
	return number(a.DivRound(b, int32(max(digits-magnitude, 0)))), nil
}

func remainder(a, b decimal.Decimal) (row.Value, error) {
	if b.IsZero() {
		return null, nil
	}
	return number(a.Mod(b)), nil
}

func power(a, b decimal.Decimal) (row.Value, error) {
	size := int64(a.NumDigits()) + int64(max(a.Exponent(), -a.Exponent()))
	if !b.IsInteger() || b.Abs().GreaterThan(decimal.NewFromInt(10*row.MaxExponent/size)) {
		return null, fmt.Errorf("cannot raise %.60s to the power %.60s exactly: it must be whole, and not huge", a, b)
	}
	n := b.Abs().IntPart()
	result := decimal.NewFromBigInt(new(big.Int).Exp(a.Coefficient(), big.NewInt(n), nil), a.Exponent()*int32(n))
	if b.IsNegative() {
		return divide(decimal.NewFromInt(1), result)
	}
	return number(result), nil
}

func round(args []row.Value) (_ row.Value, err error) {
	places := 0
	if len(args) > 1 {
		if places, err = whole(args[1], row.MaxExponent); err != nil {
			return null, err
		}
	}
	return unary(func(d decimal.Decimal) decimal.Decimal { return d.Round(int32(places)) })(args[:1])
}

// whole reads a whole number from -limit to limit.
func whole(v row.Value, limit int) (int, error) {
	n, err := numeral(v)
	if err != nil {
		return 0, err
	}
	if d := exact(n); !n.NaN && !n.Infinite && d.IsInteger() && d.Abs().LessThanOrEqual(decimal.NewFromInt(int64(limit))) {
		return int(d.IntPart()), nil
	}
	return 0, fmt.Errorf("%s is not a whole number from -%d to %[2]d", describe(v), limit)
}

// grouped matches a number for each decimal sign. The other sign must stand between groups of digits, or else
// number("1,5", ".") would be 15.
var grouped = map[string]*regexp.Regexp{
	".": regexp.MustCompile(`^[-+]?(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$`),
	",": regexp.MustCompile(`^[-+]?(\d*|\d{1,3}(\.\d{2,3})*\.\d{3})(,\d*)?([eE][-+]?\d+)?$`),
}

func checkDecimalSign(sign string) error {
	if grouped[sign] == nil {
		return fmt.Errorf(`the decimal sign is "." or ",", not %.60q`, sign)
	}
	return nil
}

// toNumber is number(x) and number(x, sign).
func toNumber(args []row.Value) (row.Value, error) {
	v := args[0]
	if !isText(v) {
		return unchanged(args[:1])
	}
	if len(args) == 1 {
		if !row.IsNumber(v.Bytes) {
			return null, fmt.Errorf(`%s is not a number: give its decimal sign, as in number(x, ","), `+
				"or name a missing value with --null", describe(v))
		}
		return unchanged([]row.Value{{Kind: row.Text, Bytes: v.Bytes}})
	}
	sign := string(args[1].Bytes)
	if err := checkDecimalSign(sign); err != nil {
		return null, err
	}
	bare := strings.Map(func(r rune) rune {
		switch {
		case r == '−':
			return '-'
		case unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) || r == '\'' || r == '’':
			return -1
		}
		return r
	}, string(v.Bytes))
	digits := []byte(strings.Replace(strings.ReplaceAll(bare, strings.Trim(".,", sign), ""), sign, ".", 1))
	if !grouped[sign].MatchString(bare) || !row.IsNumber(digits) {
		return null, fmt.Errorf("%s is not a number with the decimal sign %q: if it marks a missing value, name it with --null",
			describe(v), sign)
	}
	return unchanged([]row.Value{{Kind: row.Text, Bytes: digits}})
}
