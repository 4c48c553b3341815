package disk

import (
	"os"
	"time"
)

// Folders returns when each folder in dir last changed, by name.
func Folders(dir string) map[string]time.Time {
	entries, _ := os.ReadDir(dir) // What cannot be listed now is listed at a later sweep.
	folders := make(map[string]time.Time, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			folders[entry.Name()] = info.ModTime()
		}
	}
	return folders
}
