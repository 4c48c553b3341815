package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func wipe(t testing.TB, n *clustertest.Node) {
	crash(n)
	must(t, os.RemoveAll(filepath.Join(n.Dir, "data")))
}

// submitShipped submits a job whose reducer is a file that only the cluster has afterwards.
func submitShipped(t testing.TB, c *clustertest.Cluster) *gated {
	job := newGated(t, c, "job", 6, 2)
	script := c.Write("copy.sh", "#!/bin/sh\ncat\n")
	job.reducer = "./copy.sh"
	job.submit("--file", script, "-D", "storage.wait=20s")
	must(t, os.Remove(script))
	return job
}

func TestAJobOutlivesItsClientAndTheNodeThatTookIt(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	for _, sent := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		leader := c.Leader()
		job := newGated(t, c, sent.String(), 4, 2)
		job.id = job.name
		args := job.args("--id", job.id, "--cluster", leader.Addr)
		args[slices.Index(args, "-i")+1] = "-"
		client := c.Command(append([]string{"submit"}, args...)...)
		client.Stdin = strings.NewReader(job.input())
		ended := c.Begin(client)
		job.awaitBegun(spec.KindMap, 1)

		must(t, client.Process.Signal(sent))
		crash(leader)
		job.finish()
		ended()
		leader.Start()
		c.Settle()
	}
}

func TestAWipedVoterLosesNoJob(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := submitShipped(t, c)
	job.holdInMaps(3)

	// Each in turn, so that in the end no node that accepted the job is left.
	for _, n := range slices.Backward(c.Nodes) {
		wipe(t, n)
		n.Join = []string{others(c, n)[0].Addr}
		joins := strings.Count(n.Log(), "joined a cluster")
		n.Start()
		c.Until(n.Name+" joins anew", func() bool { return strings.Count(n.Log(), "joined a cluster") > joins })
		c.Until("a further loss is tolerated", func() bool { return c.Members().Tolerates == 1 })
	}
	job.finish()
}

func TestBlobsThatWereDamagedOnANodeThatWasDownAreFetchedAnew(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 6, 2).submit("-D", "map.attempts=1")
	job.holdInMaps(3)

	node := follower(c)
	crash(node)
	for _, blob := range filesIn(node, "blobs") {
		must(t, os.Truncate(blob, 0))
	}
	node.Start()
	c.Until("it runs a map again", func() bool {
		runs := 0
		for _, nodes := range job.runs(spec.KindMap) {
			runs += strings.Count(strings.Join(nodes, " "), node.Name)
		}
		return runs > 2
	})
	job.finish()
}

func TestAWipedFounderWithoutJoinLosesNoJobAndIsToldApart(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := submitShipped(t, c)
	client := c.Begin(c.Command("wait", job.id))
	job.holdInMaps(3)

	founder, rest := c.Nodes[0], c.Nodes[1].Addr+","+c.Nodes[2].Addr
	wipe(t, founder)
	founder.Start()
	c.Until("it founds a cluster of its own", func() bool { return c.Run("jobs", "--cluster", founder.Addr).Exit == 0 })
	mentions(t, c.Expect(2, "status", job.id).Stderr, "two different clusters", founder.Addr)
	job.openAll()
	c.Job("wait", job.id, "--cluster", rest)
	sameFiles(t, c.Files(job.output), job.want())
	if result := client(); result.Exit != 0 {
		t.Errorf("a client that knew all three addresses ended with %+v", result)
	}
}

func TestWithoutAMajoritySubmitSaysSoAndAcceptedJobsWait(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 6, 2)
	job.id = "key"
	client := c.Begin(c.Command(append([]string{"submit"}, job.args("--id", job.id)...)...))
	job.holdInMaps(3)

	lost := others(c, c.Leader())
	crash(lost[0])
	crash(lost[1])
	mentions(t, c.Expect(3, "submit", "sort", "-i", "job/in", "-o", "refused").Stderr, "no majority", lost[0].Name, lost[1].Name)

	lost[0].Start()
	job.finish()
	if result := client(); result.Exit != 0 {
		t.Errorf("the client of the accepted job ended with %+v", result)
	}
	if jobs, err := c.Client().Jobs(t.Context()); err != nil || len(jobs) != 1 {
		t.Errorf("the cluster knows the jobs %v (%v)", jobs, err)
	}
}

func TestRecoverRevivesAClusterFromOneNode(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := submitShipped(t, c)
	job.holdInMaps(3)

	survivor := follower(c)
	data := filepath.Join(survivor.Dir, "data")
	mentions(t, c.Expect(2, "recover", "--data-dir", data, "--yes").Stderr, "in use")
	for _, n := range others(c, survivor) {
		wipe(t, n)
	}
	crash(survivor)
	mentions(t, c.Expect(2, "recover", "--data-dir", data).Stderr, "is lost", "--yes")
	mentions(t, c.Expect(0, "recover", "--data-dir", data, "--yes").Stdout, "may be lost")

	survivor.Join = nil
	survivor.Start()
	for _, n := range others(c, survivor) {
		n.Join = []string{survivor.Addr}
		n.Start()
	}
	job.finish()
	c.Settle()
}
