//go:build !linux

package commit

import "golang.org/x/sys/unix"

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

// onLocalDisk reports whether path is in a file system that only one running kernel can mount.
func onLocalDisk(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.MNT_LOCAL != 0
}
