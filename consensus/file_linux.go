package consensus

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate gives the first size bytes of a file their disk blocks, without changing its length.
func allocate(file *os.File, size int64) bool {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size) == nil
}

// syncData is like Sync, but skips the file's timestamps, which would cost another write.
func syncData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }
