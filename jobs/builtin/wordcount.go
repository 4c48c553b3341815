// Package builtin holds the jobs on lines and binary records that the shuffled command knows by name. They use only package
// jobs, and so serve as examples too: read wordcount.go first. Everything here is safe for concurrent use.
package builtin

import "github.com/shuffled/shuffled/jobs"

// WordCount counts the words between ASCII white space.
func WordCount() jobs.Job {
	return jobs.Sum(jobs.Map(jobs.Lines(), func(t *jobs.Task[string, int], line string) error {
		for word := range jobs.Words(line) {
			t.Emit(word, 1)
		}
		return nil
	}))
}
