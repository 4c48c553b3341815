package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/jobs"
)

func TestTopEqualsASortedMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	counts := map[string]int{}
	var lines []string
	for range 3000 {
		a, b := fmt.Sprint("w", random.IntN(300)), fmt.Sprint("w", random.IntN(1+random.IntN(30)))
		lines = append(lines, a+" "+b)
		counts[a]++
		counts[b]++
	}
	var want []jobs.Pair[string, int]
	for word, count := range counts {
		want = append(want, jobs.Pair[string, int]{Key: word, Value: count})
	}
	slices.SortFunc(want, func(a, b jobs.Pair[string, int]) int {
		return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Key, b.Key))
	})

	result, err := jobs.Run(t.Context(), top(jobs.Values(lines...), 50), "-r", "3")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(result.Pairs, want[:50]) {
		t.Errorf("got %v\nwant %v", result.Pairs, want[:50])
	}
}
