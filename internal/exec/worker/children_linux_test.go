package worker_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/internal/spec"
)

// The child has left its session, its parent and its environment. It holds a fifo open, which ends when the child does.
func TestNoChildOutlivesItsWorker(t *testing.T) {
	for name, test := range map[string]struct {
		next string
		stop func(*worker.Worker)
	}{
		"job ends":       {"", (*worker.Worker).Close},
		"node dies":      {"", (*worker.Worker).Orphan},
		"worker crashes": {"exit 3\n", func(*worker.Worker) {}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fifo := filepath.Join(t.TempDir(), "fifo")
			must(t, syscall.Mkfifo(fifo, 0o600))
			held, err := os.OpenFile(fifo, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			must(t, err)
			defer held.Close()
			escape := `sh exec 3>'` + fifo + `'; setsid env -i /bin/sh -c 'echo left >&3; exec sleep 100 >/dev/null' 2>/dev/null &` + "\n"
			n := newBench(t, "obey", escape+test.next).plan()
			n.worker.Run(t.Context(), n.request(spec.KindMap, 0), attempt.Hooks{})

			test.stop(n.worker)
			must(t, held.SetDeadline(time.Now().Add(time.Minute)))
			if text, err := io.ReadAll(held); err != nil || string(text) != "left\n" {
				t.Errorf("the fifo gave %q and %v, want the child's line and then its end", text, err)
			}
		})
	}
}
