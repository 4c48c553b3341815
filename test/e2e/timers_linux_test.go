package e2e

import (
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestANodesTasksInheritItsTimerSlack(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	c.Write("in", "a\n")
	c.Job("submit", "stream", "-i", "in", "-o", "out", "-r", "0", "--mapper", "cat - /proc/self/timerslack_ns; env | grep TIMERS_RELAXED || true")
	if got := joined(c.Files("out")); got != "a\n1000000\n" {
		t.Errorf("the mapper wrote %q", got)
	}
}
