package worker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/internal/spec"
)

// cgroupFiles writes files as a cgroup file system would hold them.
func cgroupFiles(t *testing.T, mount string, files map[string]string) string {
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(mount, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(mount, name), []byte(text+"\n"), 0o600))
	}
	return mount
}

func TestOnlyACgroupThatIsKilledAsOneIsGuarded(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		want  bool
	}{
		"container's limit": {map[string]string{"pod/node/memory.oom.group": "1", "pod/node/memory.max": "4096"}, true},
		"pod's limit":       {map[string]string{"pod/node/memory.oom.group": "1", "pod/node/memory.max": "max", "pod/memory.max": "4096"}, true},
		"no limit":          {map[string]string{"pod/node/memory.oom.group": "1", "pod/node/memory.max": "max"}, false},
		"killed one by one": {map[string]string{"pod/node/memory.oom.group": "0", "pod/node/memory.max": "4096"}, false},
	} {
		if got := new(worker.Worker).GuardAsIn(cgroupFiles(t, t.TempDir(), test.files), "/pod/node"); got != test.want {
			t.Errorf("%s: guarded: %v, want %v", name, got, test.want)
		}
	}
}

func TestATaskIsStoppedBeforeItsContainerIsKilled(t *testing.T) {
	mount := cgroupFiles(t, t.TempDir(), map[string]string{
		"memory.oom.group": "1", "memory.max": "4294967296", "memory.stat": "anon 1000000\nfile 4290000000",
	})
	b := newBench(t, "obey", "sh sleep 0.1\n", "hang\n")
	b.Steps[0].Inputs[0].Format.FilePerMap = true
	n := b.plan()
	n.worker.GuardAsIn(mount, "/")
	n.win(spec.KindMap, 0, attempt.Hooks{}) // a cache that fills the container is no danger

	result, _ := n.worker.Run(t.Context(), n.request(spec.KindMap, 1), attempt.Hooks{Progress: func(spec.Progress) {
		cgroupFiles(t, mount, map[string]string{"memory.stat": "anon 4200000000\nfile 0"})
	}})
	if f := result.Failure; f == nil || f.Cause != spec.CauseTask || !strings.Contains(f.Message, "nearly reached its limit of 4.0GiB") {
		t.Errorf("the failure is %+v", f)
	}
}
