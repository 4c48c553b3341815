package faults

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func follower(c *clustertest.Cluster) *clustertest.Node { return others(c, c.Leader())[0] }

// filesIn lists the files below a folder of a node's data directory.
func filesIn(n *clustertest.Node, dir string) (files []string) {
	_ = filepath.WalkDir(filepath.Join(n.Dir, "data", dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func TestARandomMapperLosesAndDoublesNothingWhenANodeDiesMidReduce(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 6, 6)
	job.mapper = `awk -v seed=$$ 'BEGIN { srand(seed) } { for (i = 0; i < 10; i++) print rand() "\t" $0 }'`
	job.submit().holdInReducers(3)
	job.open(spec.KindReduce, 2)
	job.awaitDone(6, 2)
	job.awaitBegun(spec.KindReduce, 5)

	crash(follower(c))
	job.openAll()
	c.Job("wait", job.id)
	var values []string
	for _, part := range c.Files(job.output) {
		for line := range strings.Lines(part) {
			_, value, _ := strings.Cut(line, "\t")
			values = append(values, value)
		}
	}
	slices.Sort(values)
	if want := slices.Sorted(strings.Lines(strings.Repeat(job.input(), 10))); !slices.Equal(values, want) {
		t.Errorf("the output has %d records, which are not the %d of the input", len(values), len(want))
	}
	if runs := job.runs(spec.KindReduce); len(runs[0]) < 2 || len(runs[1]) < 2 {
		t.Errorf("the finished reducers did not run again: %v", runs)
	}
}

func TestTornMapOutputRunsAgain(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	node := c.Nodes[0]
	job := newGated(t, c, "job", 6, 2).submit("-D", "map.attempts=1", "-D", "reduce.attempts=1")
	job.open(spec.KindMap, 5)
	job.awaitDone(5, 0)
	job.awaitBegun(spec.KindMap, 6)
	crash(node)

	// What a power cut may leave of a file that was never synced: nothing, no bytes, its start, or its size.
	outputs := slices.DeleteFunc(filesIn(node, "scratch"), func(path string) bool { return filepath.Base(path) != "output" })
	whole, err := os.ReadFile(outputs[3])
	must(t, err)
	clear(whole[:len(whole)/2])
	must(t, os.Remove(outputs[0]))
	must(t, os.Truncate(outputs[1], 0))
	must(t, os.Truncate(outputs[2], int64(len(whole)/2)))
	must(t, os.WriteFile(outputs[3], whole, 0o600))

	node.Start()
	job.finish()
	job.expectRedone(spec.KindMap, func(index int, _ string) bool { return index != 4 })
}

// After a restart, a folder without map output counts as an attempt under which the node died.
func TestAFinishedMapOfAMapOnlyJobLeavesNoFolder(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	c.Write("in", "a\nb\nc\n")
	id := c.Detach("stream", "--mapper", "grep -v c || sleep 600", "-i", "in", "-o", "out", "-r", "0", "--split-size", "2B",
		"-D", "mapreduce.map.speculative=false")
	c.Await(id, "two maps are done", func(status spec.Status, _ []spec.Attempt) bool { return status.Maps.Done == 2 })
	folders, err := filepath.Glob(filepath.Join(c.Nodes[0].Dir, "data", "scratch", "*", id, "0-map-0000[01]-*"))
	if must(t, err); len(folders) > 0 {
		t.Errorf("the node keeps %v", folders)
	}
}

func TestWorkersDieWithTheirNodeWhichTidiesUpOnItsReturn(t *testing.T) {
	needProc(t)
	t.Parallel()
	c := clustertest.Start(t, 3)
	c.Write("side", "a side file")
	job := newGated(t, c, "job", 6, 1).submit("--file", "side")
	job.holdInMaps(3)

	node := follower(c)
	workers := clustertest.Family(node.PID())[1:]
	if len(workers) < 2 {
		t.Fatalf("a node that runs a command has only the processes %v", workers)
	}
	node.Kill()
	c.Until("its worker and command are gone", func() bool { return clustertest.Resident(workers...) == 0 })
	job.finish()
	job.expectRedone(spec.KindMap, on(node))
	if filesIn(node, "scratch") == nil || filesIn(node, "blobs") == nil {
		t.Fatal("the dead node has nothing to tidy up")
	}

	node.Start()
	for _, n := range c.Nodes {
		c.Until(n.Name+" removes the job's files", func() bool { return filesIn(n, "scratch") == nil && filesIn(n, "blobs") == nil })
	}
}

func TestDrainAndSIGTERMLoseNoWork(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 8, 2).submit()
	job.holdInMaps(3)

	leader := c.Leader()
	drained := c.Begin(c.Command("drain", leader.Name))
	c.Until("another node leads", func() bool { return c.Leader() != leader })
	job.finish()
	job.expectRedone(spec.KindMap, none)
	if result := drained(); result.Exit != 0 || leader.Wait() != 0 {
		t.Fatalf("drain ended with %+v, and its node with %d", result, leader.Wait())
	}

	leader.Start()
	c.Settle()
	job = newGated(t, c, "second", 8, 2).submit()
	job.holdInMaps(3)
	node := follower(c)
	node.Signal(syscall.SIGTERM)
	c.Until("the node drains", func() bool {
		return slices.ContainsFunc(c.Members().Nodes, func(n spec.Node) bool { return n.Name == node.Name && n.State == spec.Draining })
	})
	job.finish()
	job.expectRedone(spec.KindMap, none)
	maps, reducers := job.runs(spec.KindMap), job.runs(spec.KindReduce)
	if late := slices.Concat(maps[6], maps[7], reducers[0], reducers[1]); slices.Contains(late, node.Name) || node.Wait() != 0 {
		t.Errorf("after SIGTERM to %s, tasks started on %v, and it ended with %d", node.Name, late, node.Wait())
	}
}

func TestANodeThatJoinsMidJobGetsWork(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	job := newGated(t, c, "job", 2, 2).submit()
	job.awaitBegun(spec.KindMap, 1)
	c.Add().Start()
	job.awaitBegun(spec.KindMap, 2)
	job.finish()
	if runs := job.runs(spec.KindMap); !slices.Equal(runs[1], []string{"n2"}) {
		t.Errorf("the maps ran on %v", runs)
	}
}

func TestANodeComesBackOnAnotherAddressWithItsMapOutput(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 9, 3).submit()
	job.holdInMaps(3)

	node := follower(c)
	crash(node)
	node.Addr = clustertest.FreeAddr()
	node.Start()
	c.Until("the node works at its new address", func() bool {
		members := c.Members()
		return members.Tolerates == 1 && len(members.Nodes) == 3 && slices.ContainsFunc(members.Nodes, func(n spec.Node) bool {
			return n.Addr == node.Addr && n.State == spec.Alive && n.Running == 1
		})
	})
	job.finish()
	job.expectRedone(spec.KindMap, func(index int, first string) bool { return index >= 3 && index < 6 && first == node.Name })
}

func TestAStragglerIsDoubledUnderHadoopsSettings(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 2)
	job := newGated(t, c, "job", 2, 2)
	job.mapper = "[ $SHUFFLED_TASK_INDEX$SHUFFLED_TRY != 10 ] || sleep 1000; cat"
	job.reducer = job.mapper
	job.submit("-D", "mapreduce.map.speculative=true", "-D", "mapreduce.reduce.speculative=true").finish()
	for _, kind := range []spec.Kind{spec.KindMap, spec.KindReduce} {
		if nodes := job.runs(kind)[1]; len(nodes) != 2 || nodes[0] == nodes[1] {
			t.Errorf("the straggling %s ran on %v", kind, nodes)
		}
	}
}

func TestATaskWithoutProgressTimesOutUnderHadoopsSettings(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	for _, setting := range []string{"mapreduce.task.timeout", "mapred.task.timeout"} {
		job := newGated(t, c, setting, 1, 1).submit("-D", setting+"=1500", "-D", "mapreduce.map.maxattempts=1")
		mentions(t, c.Expect(1, "wait", job.id).Stderr, "no progress", "1.5s", "task.timeout")
	}
}

func TestATaskUnderWhichNodesKeepDyingEndsItsJob(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	job := newGated(t, c, "job", 1, 1).submit("-D", "map.attempts=1")
	for runs := range 10 {
		c.Until("the map runs", func() bool { return len(job.runs(spec.KindMap)[0]) > runs })
		crash(c.Nodes[0])
		c.Nodes[0].Start()
	}
	mentions(t, c.Expect(1, "wait", job.id).Stderr, "a node has died 10 times while it ran task 0-map-00000")
}
