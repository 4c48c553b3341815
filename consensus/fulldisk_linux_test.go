package consensus

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// refuseWrites makes every write to a file fail, in the whole process, until the returned function is called.
func refuseWrites(t *testing.T) (allow func()) {
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	allow = func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit)) }
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 0, Max: limit.Max}))
	t.Cleanup(allow)
	return allow
}

func TestServerOutlastsADiskThatTakesNothing(t *testing.T) {
	g := &group{t: t, timeout: 50 * time.Millisecond}
	a := g.found("a", t.TempDir())
	allow := refuseWrites(t)
	if _, err := a.Propose(t.Context(), nil); err == nil || !strings.Contains(err.Error(), a.dir) {
		t.Fatalf("got %v", err)
	}
	awaitElection(t, a)
	allow()
	g.commit(a)
	if a.count.Load() != 2 || a.DiskError() != nil {
		t.Errorf("%d commands, and %v", a.count.Load(), a.DiskError())
	}

	allow = refuseWrites(t)
	if _, err := a.Propose(t.Context(), nil); err == nil {
		t.Fatal("committed without a disk")
	}
	awaitElection(t, a)
	must(t, a.close())
	allow()
	a = g.open("a", a.dir)
	g.commit(a)
	if a.count.Load() != 3 {
		t.Errorf("%d commands after a restart", a.count.Load())
	}
}

// awaitElection waits until the server has tried to save a new term.
func awaitElection(t *testing.T, m member) {
	eventually(t, "the server steps down", func() bool { return m.Leader() == "" })
	first := m.DiskError()
	eventually(t, "another write has failed", func() bool { return m.DiskError() != first }) //nolint:errorlint // each failure is a new value
}

func TestLogGoesOnWhenOtherFilesFillItsDisk(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"); err != nil {
		t.Skipf("needs root to mount a small tmpfs: %v", err)
	}
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	g := &group{t: t, timeout: 50 * time.Millisecond}
	a := g.found("a", dir)
	filler := filepath.Join(dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 16<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	a.proposeMany(t, 512, 500)

	eventually(t, "the headroom is used up", func() bool {
		_, err := a.Propose(t.Context(), make([]byte, 256<<10))
		return err != nil && errors.Is(a.DiskError(), unix.ENOSPC)
	})
	committed := a.count.Load()
	must(t, os.Remove(filler))
	g.commit(a)
	must(t, a.close())
	a = g.open("a", dir)
	g.commit(a)
	if got := a.count.Load(); got != committed+2 {
		t.Errorf("%d commands, want %d", got, committed+2)
	}
}
