package disk

import (
	"iter"
	"os"
	"time"
)

// Folders yields the name of each folder in dir, and when it last changed. It holds only a few at a time, since a node
// has one for each queued job. What cannot be listed, or is missed because the loop removes others, a later call finds.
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
