package clustertest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Family lists a process and all its descendants. It needs Linux's /proc.
func Family(pid int) []int {
	family := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(children)) {
			if child, err := strconv.Atoi(field); err == nil {
				family = append(family, Family(child)...)
			}
		}
	}
	return family
}

var resident = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

// Resident is the bytes of memory that processes hold together. A process that has exited holds none.
func Resident(pids ...int) (bytes int64) {
	for i, pid := range pids {
		if slices.ContainsFunc(pids[:i], func(earlier int) bool { return oneAddressSpace(earlier, pid) }) {
			continue
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if found := resident.FindSubmatch(status); found != nil {
			kib, _ := strconv.ParseInt(string(found[1]), 10, 64)
			bytes += kib << 10
		}
	}
	return bytes
}
