// Unsorted is the word count with its sort turned off.
package main

import "github.com/shuffled/shuffled/jobs"

func main() { jobs.Main(jobs.Sum(jobs.Map(jobs.Lines(), words).Unsorted())) }

func words(t *jobs.Task[string, int], line string) error {
	for word := range jobs.Words(line) {
		t.Emit(word, 1)
	}
	return nil
}
