package node

import (
	"os"
	"path/filepath"
	"time"
)

// makeCollectDir makes the folder in which the results of Python's collect() wait for their clients, a sub-folder for each.
func makeCollectDir(dataDir string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(dataDir, "collected-results"))
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// removeUncollected removes the finished results that no client has fetched and removed within orphanAge.
func (n *Node) removeUncollected() {
	results, _ := os.ReadDir(n.collectDir) // The next round tries again.
	for _, result := range results {
		dir := filepath.Join(n.collectDir, result.Name())
		if mark, err := os.Stat(filepath.Join(dir, "_SUCCESS")); err == nil && time.Since(mark.ModTime()) > orphanAge {
			if err := os.RemoveAll(dir); err != nil {
				n.logger.Warn("could not remove a result that was never collected", "error", err)
			}
		}
	}
}
