package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack asks the disk to start on a range, and does not wait. The closing fsync reports any error.
func startWriteBack(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// uncache drops a file's first length bytes from the page cache. Pages that are not on disk yet stay.
func uncache(f *os.File, length int64) { _ = unix.Fadvise(int(f.Fd()), 0, length, unix.FADV_DONTNEED) }
