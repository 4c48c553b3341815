package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

const runningPrefix = "running-"

// runningRecord is the last known state of the attempt in a slot. If the node dies during the attempt, RecordLost turns it into
// a record.
type runningRecord struct {
	Job     string       `json:"job"`
	Time    time.Time    `json:"time"`
	Attempt spec.Attempt `json:"attempt"`
}

func (h History) runningFile(slot int) string {
	return filepath.Join(h.Root, fmt.Sprintf("%s%d.json", runningPrefix, slot))
}

// NoteRunning keeps the state of a running attempt for RecordLost.
func (h History) NoteRunning(job string, attempt spec.Attempt, now time.Time) error {
	if err := os.MkdirAll(h.Root, 0o700); err != nil {
		return err
	}
	// The file is overwritten, and only its first value is read. Truncating it would make ext4 flush it to the disk each time.
	file, err := os.OpenFile(h.runningFile(attempt.Slot), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(runningRecord{job, now, attempt}), file.Close())
}

// RecordLost records as lost the attempts that were running when the node last died. It must come before any new attempt.
func (h History) RecordLost() error {
	entries, err := os.ReadDir(h.Root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !entry.IsDir() && strings.HasPrefix(entry.Name(), runningPrefix) {
			err = errors.Join(err, h.recordLost(filepath.Join(h.Root, entry.Name())))
		}
	}
	return err
}

func (h History) recordLost(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	defer file.Close()
	var seen runningRecord
	if err := errors.Join(json.NewDecoder(file).Decode(&seen), spec.CheckJobID(seen.Job)); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	seen.Attempt.End(spec.Lost, seen.Time)
	return h.Record(seen.Job, seen.Attempt)
}
