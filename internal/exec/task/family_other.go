//go:build !linux

package task

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// markLimit does nothing: only Linux lets a process read another's limits.
func (*processTree) markLimit(int) {}

func (f processTree) search() (pids []int) {
	ps := exec.Command("ps", "-A", "-E", "-ww", "-o", "pid=,command=")
	ps.Env = []string{} // or it would find itself
	table, _ := ps.Output()
	for line := range strings.Lines(string(table)) {
		var pid int
		if _, err := fmt.Sscan(line, &pid); err == nil && pid != os.Getpid() && strings.Contains(line, f.variable()) {
			pids = append(pids, pid)
		}
	}
	return pids
}
