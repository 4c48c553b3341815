package compat

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

// The recorded job has lost its input, so it can finish only by publishing the parts that it had staged.
func TestARecordedJobThatWasCommittedIsPublished(t *testing.T) {
	for _, archive := range recordings(t, "committed", recordCommitted) {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			c := startRecorded(t, archive)
			c.Job("wait", "committed")
			want := map[string]string{"_SUCCESS": "", "part-r-00000": "a\nc\ne\n", "part-r-00001": "b\nd\nf\n"}
			if files := c.Files("files/out"); !maps.Equal(files, want) {
				t.Errorf("the job wrote %q, want %q", files, want)
			}
		})
	}
}

// recordCommitted kills a node between a job's commit and its publishing, which is to replace an earlier output.
func recordCommitted(t *testing.T, archive string) {
	c, n := prepareNode(t)
	input := c.Write("files/letters", "f\nb\nc\nd\ne\na\n")
	c.Write("files/out/part-r-00002", "earlier\n")
	c.Write("files/out/_SUCCESS", "")
	n.Start()
	gate := c.Path("gate")
	id := c.Detach("stream", "-i", share+"letters", "-o", share+"out", "--overwrite", "--id", "committed", "-r", "2",
		"--mapper", "cat", "--reducer", `cat; until [ "$SHUFFLED_TASK_INDEX" = 0 -o -e `+gate+" ]; do sleep 0.1; done")
	staged := func() bool {
		parts, _ := filepath.Glob(c.Path("files/out/_temporary", id, "*.part"))
		return len(parts) == 2
	}
	c.Await(id, "only the second reducer runs", func(status spec.Status, attempts []spec.Attempt) bool {
		return status.Steps[0].Reduces.Done == 1 &&
			slices.ContainsFunc(attempts, func(a spec.Attempt) bool { return a.State == spec.Running && a.Progress.Phase == spec.PhaseReduce })
	})

	// The node gives the publishing to its first worker, which is idle by now. Frozen, it never starts on that.
	oldestChild, err := exec.Command("pgrep", "-o", "-P", strconv.Itoa(n.PID())).Output()
	must(t, err)
	worker, err := strconv.Atoi(string(bytes.TrimSpace(oldestChild)))
	must(t, err)
	must(t, syscall.Kill(worker, syscall.SIGSTOP))
	c.Write("gate", "")
	c.Until("publishing is ordered", func() bool { return bytes.Contains(factsOf(t, c, id), []byte("publish-00000")) })
	n.Kill()
	_ = syscall.Kill(worker, syscall.SIGKILL) // it may have died with its node
	if !staged() {
		t.Fatal("the parts were published")
	}
	must(t, os.Remove(input))
	pack(t, archive, c.Dir, "n1/data", "files")
}
