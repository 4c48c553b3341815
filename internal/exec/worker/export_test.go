package worker

import (
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/shuffle"
)

// Orphan does to a worker what its node's death would.
func (w *Worker) Orphan() { w.toWorker.Close() }

// GuardAsIn guards a worker's memory as if its node were in the cgroup at path. It reports whether that needs a guard.
func (w *Worker) GuardAsIn(mount, path string) bool {
	w.guard = newOOMGuard(mount, path)
	return w.guard != nil
}

// ServeOn is Serve with the engine's files on another file system.
func ServeOn(program task.Program, scratch shuffle.FS) {
	s, err := newServer(program)
	if err != nil {
		panic(err)
	}
	s.runner.Scratch = scratch
	s.serve()
}
