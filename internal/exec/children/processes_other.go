//go:build !linux

package children

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// MarkLimit does nothing: only Linux lets a process read another's limits.
func (*Tree) MarkLimit(int) {}

func (f Tree) search() (pids []int) {
	ps := exec.Command("ps", "-A", "-E", "-ww", "-o", "pid=,command=")
	ps.Env = []string{} // or it would find itself
	table, _ := ps.Output()
	for line := range strings.Lines(string(table)) {
		var pid int
		if _, err := fmt.Sscan(line, &pid); err == nil && pid != os.Getpid() && strings.Contains(line, f.Variable()) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// ResidentBytes measures the memory of all processes in those groups, except this one.
func ResidentBytes(groups []int) (total int64) {
	table, _ := exec.Command("ps", "-A", "-o", "pid=,pgid=,rss=").Output()
	for line := range strings.Lines(string(table)) {
		var pid, group int
		var kibibytes int64
		if _, err := fmt.Sscan(line, &pid, &group, &kibibytes); err == nil && pid != os.Getpid() && slices.Contains(groups, group) {
			total += kibibytes << 10
		}
	}
	return total
}
