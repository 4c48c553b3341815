package expression

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/shuffled/shuffled/internal/data/row"
)

// randomNumber spells a number in any of the ways that a CSV field may. Short ones make ties and zeros common.
func randomNumber(random *rand.Rand) string {
	digits := func() (s string) {
		for range 1 + random.IntN([]int{1, 3, 20, 40}[random.IntN(4)]) {
			s += string("0001599"[random.IntN(7)])
		}
		return s
	}
	s := []string{"", "", "-", "+"}[random.IntN(4)] + digits()
	if random.IntN(2) == 0 {
		s += "." + digits()
	}
	if random.IntN(5) == 0 {
		s += fmt.Sprintf("e%d", random.IntN(60)-30)
	}
	return s
}

func TestNumbersAgreeWithRationals(t *testing.T) {
	compiled := map[string]*Expression{}
	for _, source := range []string{"a + b", "a - b", "a * b", "a / b", "a % b", "a < b", "a >= b", "number(a) == b"} {
		var err error
		if compiled[source], err = Compile(source); err != nil {
			t.Fatal(err)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		a, b := randomNumber(random), randomNumber(random)
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		result := func(source string) row.Value {
			v, err := compiled[source].Eval([]row.Value{{Kind: row.Text, Bytes: []byte(a)}, {Kind: row.Text, Bytes: []byte(b)}})
			if err != nil {
				t.Fatalf("%s of %s and %s: %v", source, a, b, err)
			}
			return v
		}
		for source, want := range map[string]bool{"a < b": x.Cmp(y) < 0, "a >= b": x.Cmp(y) >= 0, "number(a) == b": x.Cmp(y) == 0} {
			if got := result(source).Bytes; string(got) != strconv.FormatBool(want) {
				t.Fatalf("%s of %s and %s is %s", source, a, b, got)
			}
		}
		wanted := map[string]*big.Rat{
			"a + b": new(big.Rat).Add(x, y), "a - b": new(big.Rat).Sub(x, y), "a * b": new(big.Rat).Mul(x, y),
		}
		if y.Sign() != 0 {
			quotient := new(big.Rat).Quo(x, y)
			truncated := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
			wanted["a / b"], wanted["a % b"] = quotient, new(big.Rat).Sub(x, truncated.Mul(truncated, y))
		} else if result("a / b").Kind != row.Null || result("a % b").Kind != row.Null {
			t.Fatalf("%s divided by %s is not null", a, b)
		}
		for source, want := range wanted {
			spelt := result(source).Bytes
			if !row.IsPlainNumber(spelt) {
				t.Fatalf("%s of %s and %s is spelt %q", source, a, b, spelt)
			}
			// A quotient may be off by half of its 20th digit, and anything else not at all.
			allowed := new(big.Rat)
			if source == "a / b" {
				allowed.SetString("5e-20")
				allowed.Mul(allowed, new(big.Rat).Abs(want))
			}
			got, _ := new(big.Rat).SetString(string(spelt))
			if got.Abs(got.Sub(got, want)).Cmp(allowed) > 0 {
				t.Fatalf("%s of %s and %s is %s, want %s", source, a, b, spelt, want.FloatString(60))
			}
		}
	}
}
