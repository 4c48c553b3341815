// Package describe turns what a user typed into a job's description, keeps the local files behind the job's blobs, and checks the request
// before anything is changed. Start with draft.go, then flags.go. Its errors are *spec.Failure with spec.CauseRequest. A finished Draft may
// be read concurrently; nothing else here is safe for concurrent use.
package describe

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
)

// Draft is a job that has not been submitted yet. Its owner must close it.
type Draft struct {
	Job spec.Job
	// TempDir is where copies of standard input and packed folders are kept. Empty means the system's temporary folder.
	TempDir string
	// Stdin is what the input "-" reads.
	Stdin io.Reader
	// BeforePipe may refuse the job before a pipe is read, since the user could not read the pipe a second time.
	BeforePipe func(*spec.Job) error

	blobs   map[spec.Hash]blob
	stdin   spec.Hash
	shipped int64 // bytes of side files
	maxPipe int64
	// abandoned is set if Apply returned early. Its goroutine may still be using the draft.
	abandoned bool
}

// blob is either a user's file, or a temporary file that is already unlinked so that a crash cannot leave it behind.
type blob struct {
	path  string
	spool *os.File
	size  int64
}

// Runner checks a draft, runs the job to its end and returns the final status. It passes every status, the final one too, to watch. A job
// that fails or is cancelled is reported in the status, not as an error. Ending ctx cancels the job.
type Runner func(ctx context.Context, draft *Draft, watch func(spec.Status)) (spec.Status, error)

// New starts the description of a job.
func New(name string) *Draft {
	return &Draft{
		Job:     spec.Job{ID: spec.NewJobID(), Name: name, Settings: spec.Settings{}},
		Stdin:   os.Stdin,
		blobs:   map[spec.Hash]blob{},
		maxPipe: spec.MaxShippedBytes,
	}
}

// AddBlob makes a local file, such as a program, one of the job's blobs. The file must stay until the job is accepted.
func (d *Draft) AddBlob(path string) (spec.Hash, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", refuse("cannot read %s: %v", path, store.Reason(err))
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return "", refuse("cannot read %s: %v", path, store.Reason(err))
	}
	hash := spec.Hash(hex.EncodeToString(sum.Sum(nil)))
	d.putBlob(hash, blob{path: path, size: size})
	return hash, nil
}

// spool stores what write produces in a temporary file, as a blob.
func (d *Draft) spool(write func(io.Writer) error) (spec.Hash, error) {
	file, err := disk.Spool(d.TempDir)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	err = write(io.MultiWriter(file, sum))
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr); err != nil {
		file.Close()
		return "", err
	}
	hash := spec.Hash(hex.EncodeToString(sum.Sum(nil)))
	d.putBlob(hash, blob{spool: file, size: size})
	return hash, nil
}

func (d *Draft) putBlob(hash spec.Hash, b blob) {
	if old := d.blobs[hash]; old.spool != nil {
		old.spool.Close()
	}
	d.blobs[hash] = b
}

// Open reads one of the job's blobs from its start.
func (d *Draft) Open(hash spec.Hash) (io.ReadCloser, error) {
	b, ok := d.blobs[hash]
	switch {
	case !ok:
		return nil, fmt.Errorf("the job names a blob that was never added: %s", hash)
	case b.spool != nil:
		return io.NopCloser(io.NewSectionReader(b.spool, 0, b.size)), nil
	}
	return os.Open(b.path)
}

// WriteBlobs copies the job's blobs into a folder, each named by its hash, as tasks expect them.
func (d *Draft) WriteBlobs(dir string) error {
	for _, hash := range d.Job.Blobs() {
		if err := d.writeBlob(hash, filepath.Join(dir, string(hash))); err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) writeBlob(hash spec.Hash, path string) error {
	from, err := d.Open(hash)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700) // it may be a program
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// Close frees the space of standard input and packed folders.
func (d *Draft) Close() {
	if d.abandoned {
		return // The temporary files are unlinked, so they vanish when the process exits.
	}
	for hash, b := range d.blobs {
		if b.spool != nil {
			b.spool.Close()
			delete(d.blobs, hash)
		}
	}
}

func refuse(format string, args ...any) error { return spec.Failf(spec.CauseRequest, format, args...) }
