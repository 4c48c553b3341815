package transport

import "golang.org/x/sys/unix"

// OpenFiles returns how many files and connections the process may have open.
func OpenFiles() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the usual limit stands if this fails
	return int(min(limit.Cur, 1<<20))
}
