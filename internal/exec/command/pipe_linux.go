package command

import (
	"os"

	"golang.org/x/sys/unix"
)

// enlarge raises a pipe's capacity from 64 KiB, so that its two ends take turns less often.
// The kernel refuses an account that is over its allowance, and the pipe then works as it is.
func enlarge(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, pipeBytes) })
	}
}
