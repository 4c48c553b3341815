// Wordcount counts how often each word occurs.
//
//	shuffled run ./examples/wordcount -i book.txt
package main

import "github.com/shuffled/shuffled/jobs"

func main() {
	jobs.Main(jobs.Sum(jobs.Map(jobs.Lines(), words)))
}

func words(t *jobs.Task[string, int], line string) error {
	for word := range jobs.Words(line) {
		t.Emit(word, 1)
	}
	return nil
}
