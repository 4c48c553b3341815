package configs

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Linux's numbers for the file systems that live in memory. No file system of macOS has either.
const (
	tmpfsMagic = 0x01021994
	ramfsMagic = 0x858458f6
)

// inMemory reports whether path is, or would be made, on a file system that lives in memory.
func inMemory(path string) bool {
	var stat unix.Statfs_t
	for unix.Statfs(path, &stat) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return stat.Type == tmpfsMagic || stat.Type == ramfsMagic
}

func writable(dir string) bool { return unix.Access(dir, unix.W_OK|unix.X_OK) == nil }
