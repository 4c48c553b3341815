package clustertest

import "golang.org/x/sys/unix"

// oneAddressSpace reports whether two processes share all their memory, as they do from vfork to exec.
func oneAddressSpace(a, b int) bool {
	const kcmpVM = 1
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), kcmpVM, 0, 0, 0)
	return errno == 0 && order == 0
}
