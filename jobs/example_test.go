package jobs_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/jobs"
)

func words(t *jobs.Task[string, int], line string) error {
	for word := range jobs.Words(line) {
		t.Emit(word, 1)
	}
	return nil
}

func Example() {
	counts := jobs.Sum(jobs.Map(jobs.Values("to be or", "not to be"), words))

	result, err := jobs.Run(context.Background(), counts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Pairs)
	// Output: [{be 2} {not 1} {or 1} {to 2}]
}

func ExampleReduce() {
	byLetters := jobs.Map(jobs.Values("tea", "tan", "eat", "ant", "ate"), func(t *jobs.Task[[]byte, string], word string) error {
		t.Emit(slices.Sorted(slices.Values([]byte(word))), word)
		return nil
	})
	anagrams := jobs.Reduce(byLetters, func(t *jobs.Task[string, jobs.None], _ []byte, words iter.Seq[string]) error {
		t.Emit(strings.Join(slices.Collect(words), " "), jobs.None{})
		return nil
	})

	result, err := jobs.Run(context.Background(), anagrams)
	if err != nil {
		log.Fatal(err)
	}
	for _, pair := range result.Pairs {
		fmt.Println(pair.Key)
	}
	// Output:
	// tea eat ate
	// tan ant
}

func ExampleMapped_Fold() {
	byInitial := jobs.Map(jobs.Values("ant", "bee", "antelope", "bat"), func(t *jobs.Task[string, int], animal string) error {
		t.Emit(animal[:1], len(animal))
		return nil
	})
	longest := byInitial.Commutative().Fold(func(a, b int) int { return max(a, b) })

	result, err := jobs.Run(context.Background(), longest)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Pairs)
	// Output: [{a 8} {b 3}]
}

func ExampleOrderBy() {
	type score struct {
		Player string
		Points int
	}
	scores := jobs.Values(score{"bob", 7}, score{"ann", 3}, score{"ann", 12}, score{"bob", 1}, score{"ann", 5})
	byPlayer := jobs.Map(scores, func(t *jobs.Task[string, int], s score) error {
		t.Emit(s.Player, s.Points)
		return nil
	})
	bestFirst := jobs.OrderBy(byPlayer, func(points int) int { return -points })

	result, err := jobs.Run(context.Background(), bestFirst.Shuffle())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Pairs)
	// Output: [{ann 12} {ann 5} {ann 3} {bob 7} {bob 1}]
}

func ExampleRunTo() {
	job := jobs.WithParams(func(params map[string]string) (jobs.Job, error) {
		return jobs.Sum(jobs.Map(jobs.Values(params["text"]), words)), nil
	})

	err := jobs.RunTo(context.Background(), os.Stdout, job, "--param", "text=b a b", "--output-format", "csv")
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// key,value
	// a,1
	// b,2
}
