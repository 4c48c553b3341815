package history

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
)

const (
	checkpointFile = "summary.json"
	// checkpointEvery is how many bytes of records are written between two checkpoints.
	checkpointEvery = 1 << 20
)

// A checkpoint is the tally of a job's records up to an offset, so that a summary decodes only the later ones.
type checkpoint struct {
	Offset int64      `json:"offset"`
	Tally  spec.Tally `json:"tally"`
}

// Summary sums up a job's records, and the attempts that are still running.
func (h History) Summary(job string, running []spec.Attempt) (spec.Summary, error) {
	c, err := h.tally(job)
	for i := range running {
		c.Tally.Add(&running[i], time.Now())
	}
	return c.Tally.Summary, err
}

// tally adds a job's later records to its checkpoint. If that is missing or damaged, it reads them all.
func (h History) tally(job string) (c checkpoint, err error) {
	if text, err := os.ReadFile(filepath.Join(h.Root, job, checkpointFile)); err != nil || json.Unmarshal(text, &c) != nil {
		c = checkpoint{}
	}
	file, err := os.Open(filepath.Join(h.Root, job, recordsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	defer file.Close()
	err = rpc.EachLine(io.NewSectionReader(file, c.Offset, math.MaxInt64), func(line []byte) error {
		if attempt := (spec.Attempt{}); json.Unmarshal(line, &attempt) == nil {
			c.Tally.Add(&attempt, attempt.Ended)
		}
		c.Offset += int64(len(line))
		return nil
	})
	return c, err
}

func (h History) writeCheckpoint(job string) error {
	c, err := h.tally(job)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Join(h.Root, job), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(c), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(h.Root, job, checkpointFile))
}
