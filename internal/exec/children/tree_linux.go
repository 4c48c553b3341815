package children

import (
	"bytes"
	"os"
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

func (f Tree) search() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() && f.has(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (f Tree) has(pid int) bool {
	if f.inLimit {
		var limit unix.Rlimit
		return unix.Prlimit(pid, markedLimit, nil, &limit) == nil && limit.Cur == f.mark
	}
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(environment, []byte(f.Variable()))
}
