// Package tempdir, in tempdir.go, makes scratch folders that are cleaned up even if their command is killed: a folder is locked while its
// command runs, and the next command removes the unlocked ones. Make is safe for concurrent use, also by several processes.
package tempdir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	prefix = "shuffled-run-"
	// A lock file is renamed to lockFile only once it is locked, so that a folder which is still being made never looks abandoned.
	lockFile = "lock"
)

// Dir is a folder that this process holds. Its Path is absolute, since attempts change the current folder.
type Dir struct {
	Path string
	lock *flock.Flock
}

// Make makes a folder in parent, and parent too if need be.
func Make(parent string) (*Dir, error) {
	removeAbandoned(parent)
	dir := &Dir{lock: new(flock.Flock)}
	if err := dir.make(parent); err != nil {
		_ = dir.Remove()
		return nil, spec.Failf(spec.CauseRequest, "cannot use the scratch folder: %v; choose another with --scratch-dir", err)
	}
	return dir, nil
}

func (d *Dir) make(parent string) (err error) {
	if parent, err = filepath.Abs(parent); err != nil {
		return err
	}
	if err = os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if d.Path, err = os.MkdirTemp(parent, prefix); err != nil {
		return err
	}
	d.lock = flock.New(filepath.Join(d.Path, lockFile+".new"))
	if locked, _ := d.lock.TryLock(); !locked {
		return nil // Without locks on this file system, nobody will remove the folder but its maker.
	}
	return os.Rename(d.lock.Path(), filepath.Join(d.Path, lockFile))
}

func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDWR))
		if locked, _ := lock.TryLock(); locked {
			_ = errors.Join(os.RemoveAll(dir), lock.Close())
		}
	}
}

// Remove removes the folder and all that it holds.
func (d *Dir) Remove() error { return errors.Join(os.RemoveAll(d.Path), d.lock.Close()) }
