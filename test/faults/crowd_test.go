package faults

import (
	"strings"
	"sync"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestWaitingClientsLeaveTasksTheirFileDescriptors(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	n := c.Add()
	n.Wrap = []string{"sh", "-c", `ulimit -n 128 && exec "$@"`, "sh"}
	n.Start()
	c.Settle()
	job := newGated(t, c, "job", 4, 2).submit()

	var ended sync.WaitGroup
	for range 150 {
		begun := make(chan struct{})
		begin := sync.OnceFunc(func() { close(begun) })
		ended.Go(func() {
			defer begin()
			status, err := c.Client().Watch(t.Context(), job.id, func(spec.Status) { begin() })
			if err != nil || status.State != spec.Succeeded {
				t.Errorf("a client saw the job as %s, with %q and %v", status.State, status.Error, err)
			}
		})
		if <-begun; t.Failed() {
			break
		}
	}
	job.openAll()
	ended.Wait()
	job.finish()
	job.expectRedone(spec.KindMap, none)
	if strings.Contains(n.Log(), "too many open files") {
		t.Error("the node ran out of file descriptors")
	}
}
