package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

var tinyCounts = map[string]string{
	"_SUCCESS":     "",
	"part-r-00000": "Company\t2\nEMC\t1\nLisa\t1\nname\t2\npivotal\t1\n",
	"part-r-00001": "My\t4\nTony\t1\nis\t4\n",
}

func writeTiny(c *clustertest.Cluster) {
	c.Write("in/1.txt", "My name is Tony\nMy Company is pivotal\n")
	c.Write("in/2.txt", "My name is Lisa\nMy Company is EMC\n")
}

func TestTheTinyJobGivesHadoopsParts(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	writeTiny(c)
	for _, verb := range []string{"run", "submit"} {
		c.Job(verb, "wordcount", "-i", "in", "-o", verb, "-r", "2")
		sameFiles(t, c.Files(verb), tinyCounts)
	}
}

func TestTheNodesConfigFileSetsDefaultsForJobs(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	writeTiny(c)
	c.Add("--config", c.Write("node.yaml", "job:\n  mapred.reduce.tasks: 2\n")).Start()
	c.Settle()
	c.Job("submit", "wordcount", "-i", "in", "-o", "out")
	sameFiles(t, c.Files("out"), tinyCounts)
	if status := c.Job("submit", "wordcount", "-i", "in", "-o", "three", "-r", "3"); status.Reduces.Total != 3 {
		t.Fatalf("-r 3 gave %d reducers", status.Reduces.Total)
	}
}

func TestSmallBuffersExerciseEveryMergerAndChangeNoByte(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	lines := randomLines(300_000)
	c.Write("lines", lines)
	c.Job("run", "sort", "-i", "lines", "-o", "plain", "-r", "2")
	if joined(c.Files("plain")) != sortedLines(lines) {
		t.Fatal("the parts are not the sorted lines")
	}

	status := c.Job("submit", "sort", "-i", "lines", "-o", "tight", "--split-size", "1MiB", "-r", "2",
		"-D", "mapreduce.task.io.sort.mb=1", "-D", "mapreduce.task.io.sort.factor=3", "-D", "mapreduce.reduce.memory.totalbytes=3000000")
	sameFiles(t, c.Files("tight"), c.Files("plain"))
	for id, floor := range map[string]int64{
		spec.MapSpills: int64(status.Maps.Total), spec.MemoryToDiskMerges: 0, spec.DiskToDiskMerges: 0, spec.RemoteShuffleBytes: 0,
	} {
		if status.Counters[id] <= floor {
			t.Errorf("%s is %d, and should be above %d", id, status.Counters[id], floor)
		}
	}
}

func TestAnEmptyInputGivesEmptyParts(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	c.Write("empty", "")
	for _, job := range []string{"wordcount", "sort"} {
		c.Job("submit", job, "-i", "empty", "-o", job, "-r", "2")
		sameFiles(t, c.Files(job), map[string]string{"_SUCCESS": "", "part-r-00000": "", "part-r-00001": ""})
	}
}

func TestNodesInTheirOwnNetworksJoinByAddress(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	network := c.Network()
	for range 3 {
		network.Add().Start()
	}
	c.Settle()
	for _, node := range c.Members().Nodes {
		if want := c.Node(node.Name).Addr; node.Addr != want {
			t.Errorf("node %s advertises %s, not %s", node.Name, node.Addr, want)
		}
	}
	lines := randomLines(20_000)
	c.Write("lines", lines)
	status := c.Job("submit", "sort", "-i", "lines", "-o", "out", "--split-size", "100KiB", "-r", "3")
	if joined(c.Files("out")) != sortedLines(lines) || status.Counters[spec.RemoteShuffleBytes] == 0 {
		t.Fatalf("wrong parts %v, or no byte crossed the network", slices.Collect(maps.Keys(c.Files("out"))))
	}
}
