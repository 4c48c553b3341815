//go:build !linux

package task

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// namelessFile makes a file that vanishes with its last descriptor.
func namelessFile() (*os.File, error) {
	file, err := os.CreateTemp("", "shuffled-position-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// residentBytes measures the memory of all processes in those groups, except this one.
func residentBytes(groups []int) (total int64) {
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
