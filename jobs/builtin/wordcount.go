// Package builtin holds the jobs on lines and binary records that the shuffled command knows by name. They use only package
// jobs, and so serve as examples too: read wordcount.go first. Everything here is safe for concurrent use.
package builtin

import "github.com/shuffled/shuffled/jobs"

// WordCount counts the words between ASCII white space.
func WordCount() jobs.Job {
	return jobs.Sum(jobs.Map(jobs.BorrowedPassages(), func(t *jobs.Task[[]byte, int], text []byte) error {
		for word := range jobs.ByteWords(text) {
			t.Emit(word, 1)
		}
		return nil
	}))
}
