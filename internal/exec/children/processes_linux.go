package children

import (
	"bytes"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// markedLimit is the limit on file locks, which Linux keeps for each process but does not enforce.
const markedLimit = unix.RLIMIT_LOCKS

// MarkLimit stores the mark in a resource limit of the tree's first process, if the system allows it. Children inherit the
// limit.
func (f *Tree) MarkLimit(pid int) {
	f.inLimit = unix.Prlimit(pid, markedLimit, &unix.Rlimit{Cur: f.mark, Max: unix.RLIM_INFINITY}, nil) == nil
}

// otherProcesses lists the IDs of all processes but this one.
func otherProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (f Tree) search() []int {
	return slices.DeleteFunc(otherProcesses(), func(pid int) bool { return !f.has(pid) })
}

func (f Tree) has(pid int) bool {
	if f.inLimit {
		var limit unix.Rlimit
		return unix.Prlimit(pid, markedLimit, nil, &limit) == nil && limit.Cur == f.mark
	}
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(environment, []byte(f.Variable()))
}

// ResidentBytes measures the memory of all processes in those groups, except this one.
func ResidentBytes(groups []int) (total int64) {
	// In /proc/PID/stat, counted from the field after the name, which may hold spaces.
	const groupField, pagesField = 2, 21
	for _, pid := range otherProcesses() {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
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
