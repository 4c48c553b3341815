package store

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
)

const (
	// writeBackBytes is how much of a file may pile up in memory before the disk is told to start on it.
	writeBackBytes = 4 << 20
	// cachedBytes is the most of a job's final part that stays in the page cache.
	cachedBytes = 16 << 20
)

// A diskWriter moves a file to the disk while it is written, so that the closing sync is short.
type diskWriter struct {
	file             *os.File
	written, started int64
	transient        bool
	// syncs empties the disk's own cache too, one sync at a time. The kernel reports a lost write once, so its error counts.
	syncs errgroup.Group
	// final says that the job will not read the file. Its pages are then freed once they are on the disk: taking
	// the same few again is cheaper than taking new ones, and pushes no map's output out of the cache.
	final bool
}

func (w *diskWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	if w.written-w.started >= writeBackBytes && !w.transient {
		// The last page would be written twice.
		end := w.written &^ (writeBackBytes - 1)
		startWriteBack(w.file, w.started, end-w.started)
		w.started = end
		w.syncs.TryGo(w.file.Sync)
		if w.final && end > cachedBytes {
			uncache(w.file, end-cachedBytes)
		}
	}
	return n, err
}

func (w *diskWriter) Finish() error {
	if w.transient {
		return w.file.Close()
	}
	err := errors.Join(w.file.Sync(), w.syncs.Wait())
	if w.final && w.written > cachedBytes {
		uncache(w.file, w.written)
	}
	return errors.Join(err, w.file.Close())
}

func (w *diskWriter) Discard() {
	_ = w.syncs.Wait() // nobody wants the file
	w.file.Close()
}

// WithoutSync returns a store that does not wait for its writes to reach the disk, if s is this machine's file system.
// Any other store is returned as it is.
func WithoutSync(s Store) Store {
	if local, ok := s.(*disk); ok {
		return &disk{tree: local.tree, umask: local.umask, transient: true}
	}
	return s
}

// BypassCache tells a writer that the job will not read its file again, so a local disk need not cache the file.
func BypassCache(w FileWriter) {
	if local, ok := w.(*diskWriter); ok {
		local.final = true
	}
}
