package builtin

import (
	"io"

	"github.com/shuffled/shuffled/jobs"
)

// TeraSort orders records of 100 bytes by their first 10. Its parts, one after another, are in order too.
func TeraSort() jobs.Job {
	return jobs.Map(jobs.BorrowedRecords(teraRecordSize), func(t *jobs.Task[[]byte, []byte], record []byte) error {
		t.Emit(record[:teraKeySize], record[teraKeySize:])
		return nil
	}).Ranges().Shuffle().Write(newTeraWriter)
}

// teraWriter puts nothing between keys and values, nor between records.
type teraWriter struct{ part io.Writer }

func newTeraWriter(part io.Writer) jobs.Writer[[]byte, []byte] { return teraWriter{part} }

func (w teraWriter) Write(key, value []byte) error {
	if _, err := w.part.Write(key); err != nil {
		return err
	}
	_, err := w.part.Write(value)
	return err
}

func (teraWriter) Close() error { return nil }
