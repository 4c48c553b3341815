package store

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
)

// writeBackBytes is how much of a file may pile up in memory, or in the drive's cache, before the disk is told to start on it.
// Each flush has a fixed cost: flushing every 4 MiB is a fifth slower on a virtual disk.
const writeBackBytes = 16 << 20

// uncacheBytes is the size from which an uncached file's pages are freed once it is on disk. A job of thousands of small files
// then reuses a few pages, which is much cheaper than taking new ones.
const uncacheBytes = 64 << 10

// A diskWriter has the kernel write a file to disk while it is still being filled, so that the final sync is short.
type diskWriter struct {
	file             *os.File
	written, started int64
	transient        bool
	// syncs runs one fsync at a time in the background, which also flushes the drive's cache. Linux reports a failed write to only one
	// fsync, so Finish must return these errors too.
	syncs errgroup.Group
	// uncached says that the job will not read the file again. All but its first chunk then goes through direct, which also
	// leaves map output in the page cache.
	uncached bool
	direct   *directWriter
}

func (w *diskWriter) Write(p []byte) (int, error) {
	n, err := w.write(p)
	w.written += int64(n)
	if w.written-w.started >= writeBackBytes && !w.transient {
		// The range is rounded down, or a partly filled page would be written twice.
		end := w.written &^ (writeBackBytes - 1)
		startWriteBack(w.file, w.started, end-w.started)
		w.started = end
		w.syncs.TryGo(w.file.Sync)
	}
	return n, err
}

func (w *diskWriter) write(p []byte) (int, error) {
	switch {
	case w.direct != nil:
		return w.direct.Write(p)
	case !w.uncached || w.written+int64(len(p)) <= directChunk:
		return w.file.Write(p)
	}
	first, err := w.file.Write(p[:directChunk-w.written])
	if err == nil {
		startWriteBack(w.file, 0, directChunk)
		w.direct, err = newDirectWriter(w.file)
	}
	if err != nil {
		return first, err
	}
	n, err := w.direct.Write(p[first:])
	return first + n, err
}

func (w *diskWriter) Finish() error {
	if w.transient {
		return errors.Join(w.closeDirect(), w.file.Close())
	}
	uncached := w.uncached
	err := errors.Join(w.closeDirect(), w.file.Sync(), w.syncs.Wait())
	if uncached && w.written >= uncacheBytes {
		uncache(w.file)
	}
	return errors.Join(err, w.file.Close())
}

func (w *diskWriter) Discard() {
	_, _ = w.closeDirect(), w.syncs.Wait() // The file is not wanted, so its errors do not matter.
	w.file.Close()
}

func (w *diskWriter) closeDirect() error {
	direct := w.direct
	if w.direct, w.uncached = nil, false; direct == nil {
		return nil
	}
	return direct.Close()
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
// It must come before the first write.
func BypassCache(w FileWriter) {
	if local, ok := w.(*diskWriter); ok {
		local.uncached = !local.transient
	}
}
