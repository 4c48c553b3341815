package disk

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// NodeScratch returns a node's scratch folders, which need not exist yet. If none is given, it picks one that is the same at every start:
// inside the data directory or, if that is on a tmpfs and the user's cache folder is not, inside the cache folder.
func NodeScratch(given []string, dataDir string) []string {
	if len(given) > 0 {
		return given
	}
	if cache, err := os.UserCacheDir(); err == nil && inMemory(dataDir) && !inMemory(cache) {
		sum := sha256.Sum256([]byte(dataDir))
		return []string{filepath.Join(cache, "shuffled", fmt.Sprintf("scratch-%x", sum[:6]))}
	}
	return []string{filepath.Join(dataDir, "scratch")}
}

// RunScratch returns the scratch folders of a command that has no data directory. If none is given, it picks the first usual temporary
// folder that is on a disk, because spills to a tmpfs would use the memory that they are meant to free.
func RunScratch(given []string) []string {
	if len(given) > 0 {
		return given
	}
	cache, _ := os.UserCacheDir()
	for _, dir := range []string{os.TempDir(), "/var/tmp", cache} {
		if writable(dir) && !inMemory(dir) {
			return []string{dir}
		}
	}
	return []string{os.TempDir()}
}

// Linux's magic numbers of the file systems that live in memory. No file system of macOS uses either.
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

// Spool makes a temporary file in dir, or in the system's folder if dir is "". The file has no name, so its space is
// freed when it is closed, even by a crash.
func Spool(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".shuffled-spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Folders yields the name and modification time of each folder in dir. It reads a few entries at a time, since a node has a folder for each
// queued job. It ignores errors, and may miss a folder if the caller removes others meanwhile; a later call finds it.
func Folders(dir string) iter.Seq2[string, time.Time] {
	return func(yield func(string, time.Time) bool) {
		parent, err := os.Open(dir)
		if err != nil {
			return
		}
		defer parent.Close()
		for err == nil {
			var entries []os.DirEntry
			entries, err = parent.ReadDir(256)
			for _, entry := range entries {
				if info, err := entry.Info(); err == nil && info.IsDir() && !yield(entry.Name(), info.ModTime()) {
					return
				}
			}
		}
	}
}
