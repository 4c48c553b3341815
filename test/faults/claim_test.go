package faults

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestAFailedPublishLeavesTheOldOutputAndNoClaim(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	job := newGated(t, c, "job", 1, 2)
	old := job.writeOld(1)
	job.submit("--overwrite").awaitBegun(spec.KindMap, 1)
	must(t, os.Mkdir(c.Path(job.output, "part-r-00001"), 0o777))
	job.openAll()
	stderr := c.Expect(1, "wait", job.id).Stderr
	if mentions(t, stderr, "part-r-00001"); strings.Contains(stderr, "parts are complete") {
		t.Errorf("the parts are gone, but the message is %q", stderr)
	}
	must(t, os.Remove(c.Path(job.output, "part-r-00001")))
	sameFiles(t, c.Files(job.output), old)
	c.Expect(0, "run", "sort", "-i", job.name+"/in", "-o", job.output, "--overwrite")
}

func TestASubmitFreesTheClaimOfItsClustersEndedOrUnknownJob(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	job := newGated(t, c, "job", 1, 1).submit()
	job.awaitBegun(spec.KindMap, 1)
	mentions(t, c.Expect(2, "submit", "sort", "-i", job.name+"/in", "-o", job.output, "--overwrite").Stderr, job.id)
	owner, err := os.ReadFile(c.Path(job.output, "_temporary", job.id, "owner"))
	must(t, err)
	var running spec.Output
	must(t, json.Unmarshal(owner, &running))
	job.finish()

	for output, holder := range map[string]struct {
		job, cluster string
		exit         int
	}{
		"ended":   {job.id, "", 0},
		"unknown": {spec.NewJobID(), running.Cluster, 0},
		"foreign": {spec.NewJobID(), "another", 2},
	} {
		left := &spec.Job{ID: holder.job, Output: spec.Output{Path: c.Path(output), Cluster: holder.cluster}}
		must(t, commit.New(store.New(store.Options{}), left).Claim(t.Context()))
		c.Expect(holder.exit, "submit", "sort", "-i", job.name+"/in", "-o", output)
	}
}
