package sortkey

import (
	"bytes"
	"math"
	"slices"
	"testing"
)

func TestIntegersKeepTheirOrderAndComeBack(t *testing.T) {
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for shift := range 63 {
		n := int64(1) << shift
		numbers = append(numbers, n-1, n, n+1, -n-1, -n, -n+1)
	}
	slices.Sort(numbers)
	var previous []byte
	for _, n := range slices.Compact(numbers) {
		key := AppendInteger(nil, n)
		if got, rest := CutInteger(append(key, 7)); got != n || len(rest) != 1 || bytes.Compare(previous, key) >= 0 {
			t.Errorf("%d is %x, after %x, and comes back as %d and %x", n, key, previous, got, rest)
		}
		previous = key
	}
}
