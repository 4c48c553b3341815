// Top finds the most frequent words in two steps: one counts, and one ranks.
//
//	shuffled run ./examples/top -i book.txt --param n=20
package main

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"

	"github.com/shuffled/shuffled/jobs"
)

// rank sorts by count, the highest first, and then by word.
type rank struct {
	Count int `shuffled:",desc"`
	Word  string
}

func main() {
	jobs.Main(jobs.WithParams(func(params map[string]string) (jobs.Job, error) {
		n, err := strconv.Atoi(cmp.Or(params["n"], "10"))
		if err != nil || n < 1 {
			return nil, fmt.Errorf("--param n=%s: give a number of words", params["n"])
		}
		return top(jobs.Lines(), n), nil
	}))
}

func top(lines jobs.Input[string], n int) jobs.Reduced[string, int] {
	counts := jobs.Sum(jobs.Map(lines, words))
	ranked := jobs.Map(counts, byRank).Reducers(1)
	return jobs.ReducePartition(ranked, func(t *jobs.Task[string, int], ranks iter.Seq2[rank, iter.Seq[jobs.None]]) error {
		taken := 0
		for r := range ranks {
			t.Emit(r.Word, r.Count)
			if taken++; taken == n {
				break
			}
		}
		return nil
	})
}

func words(t *jobs.Task[string, int], line string) error {
	for word := range jobs.Words(line) {
		t.Emit(word, 1)
	}
	return nil
}

func byRank(t *jobs.Task[rank, jobs.None], count jobs.Pair[string, int]) error {
	t.Emit(rank{count.Value, count.Key}, jobs.None{})
	return nil
}
