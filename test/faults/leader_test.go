package faults

import (
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func needProc(t testing.TB) {
	if runtime.GOOS != "linux" {
		t.Skip("skipped: finding a node's workers needs /proc")
	}
}

func signal(sent syscall.Signal, pids ...int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sent)
	}
}

// crash is kill -9 of a node and its workers.
func crash(n *clustertest.Node) {
	workers := clustertest.Family(n.PID())[1:]
	n.Kill()
	signal(syscall.SIGKILL, workers...)
}

// restart crashes the nodes so that none sees another die, and starts them again.
func restart(nodes ...*clustertest.Node) {
	for _, n := range nodes {
		n.Signal(syscall.SIGSTOP)
	}
	for _, n := range nodes {
		crash(n)
	}
	for _, n := range nodes {
		n.Start()
	}
}

func others(c *clustertest.Cluster, but *clustertest.Node) []*clustertest.Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *clustertest.Node) bool { return n == but })
}

func TestKillingTheLeaderInTheMapPhaseRedoesOnlyItsMaps(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 8, 2)
	job.id = "key"
	client := c.Begin(c.Command(append([]string{"submit"}, job.args("--id", job.id, "-D", "map.attempts=1")...)...))
	job.holdInMaps(3)

	leader := c.Leader()
	crash(leader)
	status := job.finish()
	job.expectRedone(spec.KindMap, on(leader))
	if result := client(); result.Exit != 0 || len(status.Elections) == 0 {
		t.Errorf("after the elections %v, submit ended with %+v", status.Elections, result)
	}
}

func TestKillingAllNodesRedoesOnlyWhatWasRunning(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 8, 2).submit()
	job.holdInMaps(3)

	restart(c.Nodes...)
	job.finish()
	job.expectRedone(spec.KindMap, func(index int, _ string) bool { return 3 <= index && index < 6 })
}

func TestAFrozenLeaderThatWakesAfterTheEndChangesNothing(t *testing.T) {
	needProc(t)
	t.Parallel()
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 3, 3).submit()
	job.holdInReducers(3)

	leader := c.Leader()
	frozen := clustertest.Family(leader.PID())
	signal(syscall.SIGSTOP, frozen...)
	t.Cleanup(func() { signal(syscall.SIGCONT, clustertest.Family(leader.PID())...) })
	job.finish()
	before := stamps(t, c, job.output)

	// Its reducer goes first, so that it has finished before its node can learn that it is late.
	signal(syscall.SIGCONT, clustertest.Family(leader.PID())[1:]...)
	c.Until("the late reducer ends", func() bool { return clustertest.Resident(frozen[2:]...) == 0 })
	leader.Signal(syscall.SIGCONT)
	c.Until("the old leader ends its worker", func() bool { return len(clustertest.Family(leader.PID())) == 1 })
	c.Settle()
	sameFiles(t, c.Files(job.output), job.want())
	sameFiles(t, stamps(t, c, job.output), before)
}

// stamps returns when a folder, and each file in it, last changed.
func stamps(t testing.TB, c *clustertest.Cluster, dir string) map[string]string {
	files := c.Files(dir)
	files["."] = ""
	for name := range files {
		info, err := os.Stat(c.Path(dir, name))
		must(t, err)
		files[name] = info.ModTime().String()
	}
	return files
}
