package children

import (
	"bytes"
	"os"
	"slices"
	"strconv"
)

// ResidentBytes measures the memory of all processes in those groups, except this one.
func ResidentBytes(groups []int) (total int64) {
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
