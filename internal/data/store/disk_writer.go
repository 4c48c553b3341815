package store

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
)

const (
	// writeBackBytes is how much of a file may pile up in memory before the disk is told to start on it.
	writeBackBytes = 4 << 20
	// cachedBytes is how much of an uncached file may stay in the page cache.
	cachedBytes = 16 << 20
)

// A diskWriter has the kernel write a file to disk while it is still being filled, so that the final sync is short.
type diskWriter struct {
	file             *os.File
	written, started int64
	transient        bool
	// syncs runs one fsync at a time in the background, which also flushes the drive's cache. Linux reports a failed write to only one
	// fsync, so Finish must return these errors too.
	syncs errgroup.Group
	// uncached says that the job will not read the file again, so its pages are dropped from the page cache once they are on disk.
	// Reusing a few pages is cheaper than allocating new ones, and leaves map output in the cache.
	uncached bool
}

func (w *diskWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	if w.written-w.started >= writeBackBytes && !w.transient {
		// The range is rounded down, or a partly filled page would be written twice.
		end := w.written &^ (writeBackBytes - 1)
		startWriteBack(w.file, w.started, end-w.started)
		w.started = end
		w.syncs.TryGo(w.file.Sync)
		if w.uncached && end > cachedBytes {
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
	if w.uncached && w.written > cachedBytes {
		uncache(w.file, w.written)
	}
	return errors.Join(err, w.file.Close())
}

func (w *diskWriter) Discard() {
	_ = w.syncs.Wait() // The file is not wanted, so its errors do not matter.
	w.file.Close()
}

// WithoutSync returns a store that does not wait for its writes to reach the disk, if s is this machine's file system.
// Any other store is returned as it is.
func WithoutSync(s Store) Store {
	if local, ok := s.(*diskStore); ok {
		return &diskStore{tree: local.tree, umask: local.umask, transient: true}
	}
	return s
}

// BypassCache tells a writer that the job will not read its file again, so a local disk need not cache the file.
func BypassCache(w FileWriter) {
	if local, ok := w.(*diskWriter); ok {
		local.uncached = true
	}
}
