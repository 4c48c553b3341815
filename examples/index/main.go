// Index builds an inverted index: for each word, the files that hold it.
//
//	shuffled run ./examples/index -i books/
package main

import (
	"iter"
	"path"
	"strings"

	"github.com/shuffled/shuffled/jobs"
)

func main() {
	jobs.Main(index(jobs.Lines()))
}

func index(lines jobs.Input[string]) jobs.Reduced[string, []string] {
	return jobs.Reduce(jobs.Map(lines, mentions), listFiles)
}

func mentions(t *jobs.Task[string, string], line string) error {
	file := path.Base(t.File())
	for word := range jobs.Words(strings.ToLower(line)) {
		t.Emit(word, file)
	}
	return nil
}

// listFiles relies on values arriving in input order, which keeps the mentions of one file together.
func listFiles(t *jobs.Task[string, []string], word string, files iter.Seq[string]) error {
	var distinct []string
	for file := range files {
		if len(distinct) == 0 || distinct[len(distinct)-1] != file {
			distinct = append(distinct, file)
		}
	}
	t.Emit(word, distinct)
	return nil
}
