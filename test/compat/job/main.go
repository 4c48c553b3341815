// Job is the word count from which the worker protocol is recorded. The parameter "scenario" can make it fail.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/shuffled/shuffled/jobs"
)

func main() { jobs.Main(jobs.Sum(jobs.Map(jobs.Lines(), words).Ranges())) }

func words(t *jobs.Task[string, int], line string) error {
	fmt.Println("reading", line)
	t.Count("seen", "lines", 1)
	if t.Offset() > 0 {
		switch t.Param("scenario") {
		case "fails":
			return errors.New("no second line is wanted")
		case "crashes":
			os.Exit(7)
		}
		t.SetStatus("at " + line)
		time.Sleep(400 * time.Millisecond) // long enough for a report of progress
	}
	for word := range jobs.Words(line) {
		t.Emit(word, 1)
	}
	return nil
}
