package command

import (
	"os"

	"golang.org/x/sys/unix"
)

// enlarge raises a pipe's capacity from 64 KiB, so that the two processes wait for each other less often.
// The kernel refuses if the user's pipes already take too much memory, and the pipe then keeps its size.
func enlarge(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, pipeBytes) })
	}
}
