// Package disk handles a node's own disks: their free space, the choice of scratch folders, and files that survive a power cut. Start with
// scratch.go. Users' data belongs to package store. Everything here is safe for concurrent use.
package disk

import "golang.org/x/sys/unix"

// Space is a file system's size and the part of it that we may fill, in bytes.
type Space struct{ Size, Free int64 }

// Measure returns the space of the file system that holds dir, or zeros if that cannot be told.
func Measure(dir string) Space {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return Space{}
	}
	block := uint64(fs.Bsize)
	return Space{Size: int64(fs.Blocks * block), Free: int64(fs.Bavail * block)}
}

// Low reports whether a disk is so full that, if it holds the data directory, the rest must be reserved for the Raft log.
func (s Space) Low() bool { return s.Free < min(256<<20, s.Size/10) }

// Same reports whether two folders lie on one file system.
func Same(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}
