package decimal

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func sumOf(t *testing.T, terms ...string) []byte {
	t.Helper()
	total := AppendEmpty(nil)
	for _, term := range terms {
		next, ok := AppendTerm(nil, []byte(term))
		if !ok {
			t.Fatalf("%s is no number", term)
		}
		if AddInPlace(total, next) == 0 {
			total = Add(nil, total, next)
		}
	}
	return total
}

func TestSpelling(t *testing.T) {
	for terms, want := range map[string]string{
		"0.1 0.2": "0.3 0.15 0.15", "1.50 1.50": "3.00 1.5 1.5", "007": "7 7 3.5", "-0.001": "-0.001 -0.001 -0.0005", "1e3 -0": "1000 500 500",
		"1 inf": "Infinity Infinity Infinity", "inf -inf": "NaN NaN NaN", "NaN 1": "NaN NaN NaN", "1 -1": "0 0 0", "3e-9": "0.000000003 3e-09 0.0000000015",
	} {
		total := sumOf(t, strings.Fields(terms)...)
		if got := fmt.Sprintf("%s %s %s", AppendSum(nil, total), AppendMean(nil, total), AppendHalf(nil, total)); got != want {
			t.Errorf("the sum, the mean and half the sum of %s are %s, want %s", terms, got, want)
		}
	}
}

func TestWhatIsNoNumber(t *testing.T) {
	for _, text := range []string{"", ".", "1.2.3", "1..", "1,5", "-", "1e"} {
		if _, ok := AppendTerm(nil, []byte(text)); ok {
			t.Errorf("%q is taken for a number", text)
		}
	}
}

func TestAgreesWithFractions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var terms []string
		want := new(big.Rat)
		for range 1 + random.IntN(8) {
			term := fmt.Sprintf("%d.%de%d", int64(random.Uint64())>>random.IntN(64), random.Uint64()>>random.IntN(100), random.IntN(50)*random.IntN(2)-20)
			if random.IntN(2) == 0 {
				term = fmt.Sprintf("%d.%02d", random.Uint64()>>random.IntN(64), random.IntN(100))
			}
			exact, _ := new(big.Rat).SetString(term)
			terms, want = append(terms, term), want.Add(want, exact)
		}
		total := sumOf(t, terms...)
		if got, _ := new(big.Rat).SetString(string(AppendSum(nil, total))); got.Cmp(want) != 0 || Length(total) != len(total) {
			t.Fatalf("the sum of %s is %s", terms, AppendSum(nil, total))
		}
		mean, _ := want.Quo(want, big.NewRat(int64(len(terms)), 1)).Float64()
		if got, _ := strconv.ParseFloat(string(AppendMean(nil, total)), 64); got != mean {
			t.Fatalf("the mean of %s is %v, want %v", terms, got, mean)
		}
	}
}
