package builtin

import "github.com/shuffled/shuffled/jobs"

// Sort orders lines by their bytes. Its parts, one after another, are in order too.
func Sort() jobs.Job {
	return jobs.Map(jobs.BorrowedLines(), func(t *jobs.Task[[]byte, jobs.None], line []byte) error {
		t.Emit(line, jobs.None{})
		return nil
	}).Ranges().Shuffle()
}
