package builtin

import (
	"regexp"

	"github.com/shuffled/shuffled/jobs"
)

// Grep keeps the lines that match, in their order.
func Grep(pattern *regexp.Regexp) jobs.Job {
	return jobs.Map(jobs.BorrowedLines(), func(t *jobs.Task[[]byte, jobs.None], line []byte) error {
		if pattern.Match(line) {
			t.Emit(line, jobs.None{})
		}
		return nil
	})
}
