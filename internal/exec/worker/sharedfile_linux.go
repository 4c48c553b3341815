package worker

import (
	"os"

	"golang.org/x/sys/unix"
)

// namelessFile makes a file that vanishes with its last descriptor.
func namelessFile() (*os.File, error) {
	descriptor, err := unix.MemfdCreate("position", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(descriptor), "position"), nil
}
