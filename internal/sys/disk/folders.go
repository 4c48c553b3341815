package disk

import (
	"iter"
	"os"
	"time"
)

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
