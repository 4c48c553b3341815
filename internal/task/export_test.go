package task

import "github.com/shuffled/shuffled/shuffle"

// Orphan does to a worker what its node's death would.
func (w *Worker) Orphan() { w.orders.Close() }

// ServeOn is Serve with the engine's files on another file system.
func ServeOn(program Program, scratch shuffle.FS) {
	s, err := newServer(program)
	if err != nil {
		panic(err)
	}
	s.runner.scratch = scratch
	s.serve()
}
