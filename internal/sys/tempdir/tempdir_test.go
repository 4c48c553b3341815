package tempdir

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAbandonedFoldersAreRemoved(t *testing.T) {
	parent := t.TempDir()
	makeOne := func() *Dir {
		dir, err := Make(parent)
		if err != nil {
			t.Fatal(err)
		}
		return dir
	}
	held, abandoned, foreign := makeOne(), makeOne(), filepath.Join(parent, prefix+"notes")
	if err := os.Mkdir(foreign, 0o700); err != nil {
		t.Fatal(err)
	}
	_ = abandoned.lock.Close() // as its process's death would
	removed := makeOne()
	if err := removed.Remove(); err != nil {
		t.Fatal(err)
	}
	for path, stays := range map[string]bool{held.Path: true, foreign: true, abandoned.Path: false, removed.Path: false} {
		if _, err := os.Stat(path); (err == nil) != stays {
			t.Errorf("%s should stay: %v; but %v", path, stays, err)
		}
	}
	_ = held.Remove()
}
