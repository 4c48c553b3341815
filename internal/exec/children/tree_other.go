//go:build !linux

package children

import (
	"fmt"
	"os"
	"os/exec"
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
