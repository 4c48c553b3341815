package node

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyFinishedResultsThatWereLeftForLongAreRemoved(t *testing.T) {
	n, old := &Node{collectDir: t.TempDir()}, time.Now().Add(-2*orphanAge)
	files := []struct {
		name    string
		changed time.Time
		stays   bool
	}{{"left/_SUCCESS", old, false}, {"fresh/_SUCCESS", time.Now(), true}, {"running/_temporary", old, true}}
	for _, file := range files {
		path := filepath.Join(n.collectDir, file.name)
		for _, err := range []error{os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600), os.Chtimes(path, file.changed, file.changed)} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	n.removeUncollected()
	for _, file := range files {
		if _, err := os.Stat(filepath.Dir(filepath.Join(n.collectDir, file.name))); (err == nil) != file.stays {
			t.Errorf("the folder of %s should stay: %v, but got %v", file.name, file.stays, err)
		}
	}
}
