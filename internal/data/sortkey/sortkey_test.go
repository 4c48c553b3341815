package sortkey

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func pick(r *rand.Rand, most int, choices ...string) (text string) {
	for range r.IntN(most + 1) {
		text += choices[r.IntN(len(choices))]
	}
	return text
}

// checkOrder compares two encodings, each followed by bytes that would decide otherwise, in both directions.
func checkOrder(t *testing.T, a, b string, want int, encode func([]byte) []byte, skip func([]byte, bool) []byte) {
	t.Helper()
	for _, reversed := range []bool{false, true} {
		x, y := encode([]byte(a)), encode([]byte(b))
		if reversed {
			Reverse(x)
			Reverse(y)
			want = -want
		}
		if bytes.Equal(x, y) != (want == 0) {
			t.Fatalf("%q and %q are encoded as %q and %q, but compare as %d", a, b, x, y, want)
		}
		for _, tail := range []string{"\x00\x00", "\xff\xff"} {
			joined := append(bytes.Clone(x), tail...)
			if got := bytes.Compare(joined, append(bytes.Clone(y), 0x80)); want != 0 && got != want {
				t.Fatalf("%q against %q, reversed %v: got %d, want %d", a, b, reversed, got, want)
			}
			if got := skip(joined, reversed); string(got) != tail {
				t.Fatalf("skipping %q, reversed %v, leaves %q, want %q", a, reversed, got, tail)
			}
		}
	}
}

func TestTextKeepsItsOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		a, b := pick(r, 4, "\x00", "\x01", "a", "\xff"), pick(r, 4, "\x00", "\x01", "a", "\xff")
		checkOrder(t, a, b, strings.Compare(a, b), func(text []byte) []byte { return AppendText(nil, text) }, SkipText)
	}
}

func TestNumbersKeepTheirOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	number := func() (string, *big.Rat) {
		sign, whole, fraction := pick(r, 1, "-"), pick(r, 4, "0", "1", "9", strings.Repeat("1", 63)), pick(r, 3, "0", "5")
		value, _ := new(big.Rat).SetString(sign + "0" + whole + "." + fraction + "0")
		if fraction != "" {
			fraction = "." + fraction
		}
		return sign + whole + fraction + pick(r, 1, "e3", " 1", ",000"), value
	}
	encode := func(text []byte) []byte {
		n, _ := CutNumber(text)
		return AppendNumber(nil, n)
	}
	for range 20_000 {
		a, x := number()
		b, y := number()
		checkOrder(t, a, b, x.Cmp(y), encode, func(key []byte, _ bool) []byte { return SkipNumber(key) })
	}
}

func printed(t *testing.T) func([]byte) []byte {
	return func(text []byte) []byte {
		key, ok := AppendPrinted(nil, text)
		if !ok {
			t.Fatalf("%q is taken for no number", text)
		}
		return key
	}
}

func TestPrintedNumbersKeepTheirOrder(t *testing.T) {
	skip := func(key []byte, _ bool) []byte { return SkipNumber(key) }
	r := rand.New(rand.NewPCG(3, 3))
	number := func() (string, *big.Rat) {
		text := pick(r, 1, "-", "+") + "0" + pick(r, 3, "0", "1", "9") + pick(r, 1, ".", ".0", ".01", ".10") +
			pick(r, 1, "e0", "e1", "E+02", "e-1", "e-02", "e126", "e-300")
		value, _ := new(big.Rat).SetString(text)
		return pick(r, 2, " ") + text + pick(r, 1, " x", "\t1", "\r"), value
	}
	for range 20_000 {
		a, x := number()
		b, y := number()
		checkOrder(t, a, b, x.Cmp(y), printed(t), skip)
	}
	rising := []string{" \t5", "-Infinity", "-1e9999", "-.5", "0", "1e-9999", "9007199254740992", "9007199254740993", "1e9999", "+Inf x"}
	for i, a := range rising {
		for _, b := range rising[i+1:] {
			checkOrder(t, a, b, -1, printed(t), skip)
		}
	}
}

func TestWhatIsNoNumber(t *testing.T) {
	for _, text := range []string{"1,200", "12a", "x", "-", ".", "--1", "+-1", "- 1", "1.2.3", "1e", "e5", "1e1.5", "1e10000", "0x10", "1_0", "NaN", "info", "5%"} {
		if _, ok := AppendPrinted(nil, []byte(text)); ok {
			t.Errorf("%q is taken for a number", text)
		}
	}
}
