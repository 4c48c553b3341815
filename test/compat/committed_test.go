package compat

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/shuffled/shuffled/internal/clustertest"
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
	binary, err := os.ReadFile(clustertest.Binary(t))
	must(t, err)
	c.Use(c.Write("shuffled", string(binary)))
	n.Start()
	c.Use(clustertest.Binary(t))
	c.Settle()
	gate := c.Path("gate")
	id := c.Detach("stream", "-i", share+"letters", "-o", share+"out", "--overwrite", "--id", "committed", "-r", "2",
		"--mapper", "cat", "--reducer", "cat; until [ -e "+gate+" ]; do sleep 0.1; done")
	c.Until("both reducers are writing", func() bool {
		parts, _ := filepath.Glob(c.Path("files/out/_temporary", id, "*.part"))
		return len(parts) == 2
	})

	// The node starts a new worker from its own file to publish, and that worker now does nothing.
	must(t, os.Rename(c.Write("idle", "#!/bin/sh\n: >"+c.Path("publishing")+"\nexec cat <&3\n"), c.Path("shuffled")))
	c.Write("gate", "")
	c.Until("publishing begins", func() bool {
		_, err := os.Stat(c.Path("publishing"))
		return err == nil
	})
	n.Kill()
	must(t, os.Remove(input))
	pack(t, archive, c.Dir, "n1/data", "files")
}
