package command

import (
	"os"

	"golang.org/x/sys/unix"
)

// KillWithParent has the kernel kill a process group when this process ends, in whatever way, or when release is called.
//
// It holds both ends of a pipe, each set to send SIGKILL to the group when its state changes, which happens as the other
// is closed. A parent-death signal would reach the command's shell alone, and not the rest of its pipeline.
// If the kernel refuses, the worker or the node still kills the group, unless both are killed themselves.
func KillWithParent(group int) (release func()) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return func() {}
	}
	for _, end := range ends {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETOWN, -group)
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETSIG, int(unix.SIGKILL))
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, unix.O_ASYNC)
	}
	return func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) }
}

// enlarge raises a pipe's capacity from 64 KiB, so that the two processes wait for each other less often.
// The kernel refuses if the user's pipes already take too much memory, and the pipe then keeps its size.
func enlarge(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, pipeBytes) })
	}
}
