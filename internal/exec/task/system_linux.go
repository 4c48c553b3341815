package task

import (
	"bytes"
	"os"
	"slices"
	"strconv"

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

// residentBytes measures the memory of all processes in those groups, except this one.
func residentBytes(groups []int) (total int64) {
	// In /proc/PID/stat, counted from the field after the name, which may hold spaces.
	const groupField, pagesField = 2, 21
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) <= pagesField {
			continue // the process has just ended
		}
		group, _ := strconv.Atoi(string(fields[groupField]))
		pages, _ := strconv.ParseInt(string(fields[pagesField]), 10, 64)
		if slices.Contains(groups, group) {
			total += pages * int64(os.Getpagesize())
		}
	}
	return total
}
