package store

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// startWriteBack asks the disk to start on a range, and does not wait. The closing fsync reports any error.
func startWriteBack(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// uncache drops a file's pages from the page cache.
func uncache(f *os.File) { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }

// setDirect makes a file's writes bypass the page cache, or use it again. A file system that cannot do so just keeps using it.
func setDirect(f *os.File, direct bool) {
	flags := 0
	if direct {
		flags = unix.O_DIRECT
	}
	_, _ = unix.FcntlInt(f.Fd(), unix.F_SETFL, flags)
}

// preferHugePages is only a hint. Huge pages make it cheaper for the kernel to pin memory for a direct write.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

func changeTime(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctim.Unix()).UTC() }
