// Package history owns what a node remembers of attempts that have run: a record and a log for each, in a folder per job.
// Failing to write history never fails an attempt.
//
// Read history.go first. A History is safe for concurrent use.
package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/internal/sys/rpc"
)

const recordsFile = "attempts.jsonl"

// History is a folder of JOB/attempts.jsonl, JOB/summary.json, JOB/ATTEMPT.log and running-SLOT.json.
type History struct{ Root string }

func (h History) append(job, name string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Join(h.Root, job), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(h.Root, job, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// Record adds an attempt that has ended.
func (h History) Record(job string, attempt spec.Attempt) error {
	_ = os.Remove(h.runningFile(attempt.Slot)) // A short attempt has none.
	line, err := json.Marshal(attempt)
	if err != nil {
		return err
	}
	file, err := h.append(job, recordsFile)
	if err != nil {
		return err
	}
	n, err := file.Write(append(line, '\n'))
	end, _ := file.Seek(0, io.SeekCurrent) // A checkpoint that is left out only makes the next one take longer.
	if err := errors.Join(err, file.Close()); err != nil || end/checkpointEvery == (end-int64(n))/checkpointEvery {
		return err
	}
	return h.writeCheckpoint(job)
}

// CopyAttempts writes a job's records as JSON lines, followed by those running attempts that have no record yet. It copies the
// lines without decoding them, since a large job has many. So ReadAttempts skips a line that a crash or a full disk has cut short.
func (h History) CopyAttempts(w io.Writer, job string, running []spec.Attempt) error {
	unrecorded := map[string]spec.Attempt{} // by how their records begin
	for _, attempt := range running {
		unrecorded[fmt.Sprintf(`{"id":"%s"`, attempt.ID)] = attempt
	}
	file, err := os.Open(filepath.Join(h.Root, job, recordsFile))
	if err == nil {
		defer file.Close()
		err = rpc.EachLine(file, func(line []byte) error {
			start, _, _ := bytes.Cut(line, []byte(","))
			delete(unrecorded, string(start))
			_, err := w.Write(line)
			return err
		})
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, attempt := range unrecorded {
		if err := json.NewEncoder(w).Encode(attempt); err != nil {
			return err
		}
	}
	return nil
}

// CopyLog writes an attempt's log from an offset on. An attempt that printed nothing has an empty log.
func (h History) CopyLog(w io.Writer, job string, attempt spec.AttemptID, offset int64) error {
	file, err := os.Open(filepath.Join(h.Root, job, attempt.String()+".log"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, io.NewSectionReader(file, offset, spec.MaxLogBytes))
	return err
}

// Jobs yields the jobs that have a history here, and when each last gained a file.
func (h History) Jobs() iter.Seq2[string, time.Time] { return disk.Folders(h.Root) }

// Remove forgets a job.
func (h History) Remove(job string) error { return os.RemoveAll(filepath.Join(h.Root, job)) }

// ReadAttempts decodes what CopyAttempts wrote, and orders the attempts by their start.
func ReadAttempts(r io.Reader) (attempts []spec.Attempt, err error) {
	err = rpc.EachLine(r, func(line []byte) error {
		if attempt := (spec.Attempt{}); json.Unmarshal(line, &attempt) == nil {
			attempts = append(attempts, attempt)
		}
		return nil
	})
	slices.SortFunc(attempts, func(a, b spec.Attempt) int { return a.Started.Compare(b.Started) })
	return attempts, err
}
