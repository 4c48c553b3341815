package explain

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/task"
)

const (
	// roundingError is how much a sum of float64 values may change when they are added in another order. It is relative to the
	// sum, or absolute if the sum is below 1.
	roundingError = 1e-12
	// A number that is printed with at least roundedDigits digits, as awk does, may be off by lastDigitSlack in the last.
	roundedDigits  = 6
	lastDigitSlack = 5
)

var number = regexp.MustCompile(`-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?`)

// nearlySame reports whether two records differ at most in the last digits of floating-point numbers.
// Addition of those is not associative, so a sound job's sums change with every order of adding.
func nearlySame(a, b string) bool {
	return a == b || slices.Equal(number.Split(a, -1), number.Split(b, -1)) &&
		slices.EqualFunc(number.FindAllString(a, -1), number.FindAllString(b, -1), nearlySameNumber)
}

func nearlySameNumber(a, b string) bool {
	if a == b || !strings.ContainsAny(a+b, ".eE") {
		return a == b
	}
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	if errX != nil || errY != nil {
		return false
	}
	size := max(math.Abs(x), math.Abs(y))
	slack := roundingError * max(1, size)
	if digits := max(significantDigits(a), significantDigits(b)); digits >= roundedDigits {
		slack = max(slack, lastDigitSlack*math.Pow10(int(math.Floor(math.Log10(size)))+1-digits))
	}
	return math.Abs(x-y) <= slack
}

func significantDigits(number string) int {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return len(strings.TrimLeft(strings.Replace(mantissa, ".", "", 1), "-0"))
}

func nearlySameRecord(code *task.Step, a, b record) bool {
	show := code.ShowValue
	if show == nil {
		show = func(value []byte) string { return string(value) }
	}
	return bytes.Equal(a.key, b.key) && nearlySame(show(a.value), show(b.value))
}
