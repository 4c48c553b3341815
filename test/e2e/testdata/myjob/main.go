// Myjob groups words by their count, in two steps. Parameters make it wait or misbehave.
package main

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/jobs"
)

func main() {
	counts := jobs.Sum(jobs.Map(jobs.Lines(), words))
	jobs.Main(jobs.Reduce(jobs.Map(counts, byCount), list))
}

func words(t *jobs.Task[string, int], line string) error {
	if line == "trouble" {
		misbehave(t)
	}
	for word := range jobs.Words(line) {
		t.Emit(word, 1)
	}
	return nil
}

func misbehave(t *jobs.Task[string, int]) {
	fmt.Println("a debug print")
	switch t.Param("trouble") {
	case "panic":
		panic("my own panic")
	case "exit":
		os.Exit(9)
	case "loop":
		for {
			time.Sleep(time.Hour)
		}
	case "flood":
		for i := 0; ; i++ {
			t.Emit(fmt.Sprintf("%0100d", i), 1)
		}
	}
}

func byCount(t *jobs.Task[int, string], count jobs.Pair[string, int]) error {
	t.Emit(count.Value, count.Key)
	return nil
}

func list(t *jobs.Task[int, string], count int, words iter.Seq[string]) error {
	for gate := t.Param("gate"); gate != ""; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(gate); err == nil {
			break
		}
	}
	t.Emit(count, strings.Join(slices.Collect(words), " "))
	return nil
}
