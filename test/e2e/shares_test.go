package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// ownDisks returns a command line under which each of the folders is a small, empty disk that no other process sees.
func ownDisks(t *testing.T, c *clustertest.Cluster, folders ...string) []string {
	if exec.Command("unshare", "--mount", "true").Run() != nil {
		t.Skip("skipped: mount namespaces need root and unshare")
	}
	script := ""
	for _, folder := range folders {
		if err := os.MkdirAll(c.Path(folder), 0o755); err != nil {
			t.Fatal(err)
		}
		script += fmt.Sprintf("mount -t tmpfs -o size=32m none '%s'; ", c.Path(folder))
	}
	return []string{"unshare", "--mount", "sh", "-ec", script + `exec "$@"`, "sh"}
}

// apart starts three nodes that see neither the folder "client" nor each other's share, "disk".
func apart(t *testing.T) *clustertest.Cluster {
	c := clustertest.New(t)
	for range 3 {
		node := c.Add("--share", c.Path("disk"))
		node.Wrap = ownDisks(t, c, "client", "disk")
		node.Start()
	}
	c.Settle()
	return c
}

func TestNodesThatShareNoFolderWorkThroughShares(t *testing.T) {
	t.Parallel()
	c := apart(t)
	for i, node := range c.Nodes {
		c.Expect(0, "fs", "-put", c.Write(fmt.Sprint("client/in/", i), fmt.Sprintf("common own%d\n", i)), "node://"+node.Name+"/disk/log.txt")
	}
	mentions(t, c.Expect(2, "submit", "wordcount", "-i", "client/in", "-o", "client/out").Stderr, "node n1", "node n3", "--share", "s3://")
	absent(t, c.Path("client", "out"))

	status := c.Job("submit", "wordcount", "-i", "node://*/disk/*.txt", "-o", "node://n2/disk/out", "-r", "2")
	if status.Maps.Total != 3 || status.Counters[spec.DataLocalMaps] != 3 {
		t.Errorf("of %d maps, %d ran by their input", status.Maps.Total, status.Counters[spec.DataLocalMaps])
	}
	c.Expect(0, "fs", "-get", "node://n2/disk/out", "client/got")
	c.Job("run", "wordcount", "-i", "client/in", "-o", "client/want", "-r", "2")
	sameFiles(t, c.Files("client/got"), c.Files("client/want"))

	id := c.Detach("stream", "--mapper", "cat", "--reducer", "touch "+c.Path("begun")+"; "+gated(c), "-i", "node://n1/disk/log.txt",
		"-o", "node://n3/disk/late", "-D", "storage.wait=1s")
	c.Until("the reducer runs", func() bool { found, _ := filepath.Glob(c.Path("begun")); return found != nil })
	c.Node("n3").Kill()
	c.Write("open", "")
	mentions(t, c.Expect(1, "wait", id).Stderr, "n3", "waited 1s")
}

func TestANodeThatCannotSeeAPathGetsNoTaskOfTheJob(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	c.Add().Start()
	blind := c.Add()
	blind.Wrap = ownDisks(t, c, "in")
	blind.Start()
	c.Settle()
	writeTiny(c)
	status := c.Job("submit", "wordcount", "-i", "in", "-o", "out", "-r", "2", "--split-size", "10")
	sameFiles(t, c.Files("out"), tinyCounts)
	mentions(t, strings.Join(status.Warnings, "\n"), "node n2 cannot see "+c.Path("in"), "node://")
	if status.Counters[spec.NumFailedMaps] > 0 {
		t.Errorf("it was found out by %d failed maps", status.Counters[spec.NumFailedMaps])
	}
}

func TestMrjobRunsOnNodesThatShareNoFolder(t *testing.T) {
	python := os.Getenv("TEST_MRJOB_PYTHON")
	if python == "" {
		t.Skip("skipped: needs TEST_MRJOB_PYTHON, the path of a Python that has mrjob")
	}
	t.Parallel()
	c := apart(t)
	c.Write("client/in.txt", "the quick brown fox\njumps over the lazy dog\nthe fox\n")
	c.Write("client/hadoop-streaming.jar", "")
	if err := os.Symlink(clustertest.Binary(t), c.Path("client", "hadoop")); err != nil {
		t.Fatal(err)
	}
	results := map[string]string{}
	for _, runner := range []string{"inline", "hadoop"} {
		job := exec.Command(python, "-B", filepath.Join(clustertest.Root(), "internal/cli/hadoop/testdata/mrjob/two_steps.py"), "--no-conf", "-r", runner,
			"--python-bin", python, "--hadoop-bin", "./hadoop", "--hadoop-streaming-jar", "hadoop-streaming.jar", "in.txt")
		job.Dir = c.Path("client")
		job.Env = append(c.Command().Env, "SHUFFLED_HDFS_ROOT=node://n1/disk/hdfs", "TMPDIR="+job.Dir)
		result := c.Begin(job)()
		if results[runner] = sortedLines(result.Stdout); result.Exit != 0 || result.Stdout == "" {
			t.Fatalf("-r %s: %+v", runner, result)
		}
	}
	if results["hadoop"] != results["inline"] {
		t.Fatalf("the results differ: %q", results)
	}
}
