package faults

import (
	"flag"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

var (
	long       = flag.Bool("long", false, "run the tests that take minutes")
	burnerNice = flag.Int("burner-nice", 0, "the niceness of the processes that saturate the cores")
)

func needLong(t *testing.T) {
	if !*long || runtime.GOOS != "linux" {
		t.Skip("skipped: needs -long, and Linux")
	}
}

// watchPeace returns a check that no node has won an election or seen a death since this call.
// A starved follower may lose sight of the leader and find it again, which is neither.
func watchPeace(t testing.TB, c *clustertest.Cluster) (check func()) {
	leader, seen := c.Leader(), map[*clustertest.Node]int{}
	for _, n := range c.Nodes {
		c.Until(n.Name+" knows the leader", func() bool { return strings.Contains(n.Log(), `"a node leads" node=`+leader.Name) })
		seen[n] = len(n.Log())
	}
	return func() {
		t.Helper()
		for n, from := range seen {
			if log := n.Log()[from:]; !n.Running() || strings.Contains(log, `"a node leads" node=`+n.Name) || strings.Contains(log, "a node is dead") {
				t.Fatalf("node %s has stopped, or won an election or seen a death:\n%s", n.Name, log)
			}
		}
	}
}

func TestLongSaturatedCoresCauseNoElectionAndNoFalseDeath(t *testing.T) {
	needLong(t)
	c := clustertest.Start(t, 3, "--slots", "2")
	check := watchPeace(t, c)
	// The leader's own verdict on a node is in no log, but it would cost that node its held map.
	held := newGated(t, c, "held", 3, 1)
	held.mapper = "sleep 600; cat" // A gate would poll.
	held.submit("-D", "task.timeout=0").awaitBegun(spec.KindMap, 3)
	held.openAll()
	for range 4 * runtime.NumCPU() {
		c.Begin(exec.Command("nice", "-n", fmt.Sprint(*burnerNice), "sh", "-c", "while :; do :; done"))
	}

	jobs := 0
	for start := time.Now(); time.Since(start) < 10*time.Minute; time.Sleep(10 * time.Second) {
		jobs++
		newGated(t, c, fmt.Sprint("job", jobs), 3, 2).submit().finish()
		check()
	}
	if status := held.finish(); len(status.Elections) > 0 {
		t.Errorf("elections: %v", status.Elections)
	}
	held.expectRedone(spec.KindMap, none)
	check()
	t.Logf("%d jobs ran meanwhile", jobs)
}
