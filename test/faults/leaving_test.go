package faults

import (
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestDrainTakesTheMajorityOnlyByForce(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	crash(c.Node("n3")) // which gossip has yet to notice
	if said := c.Expect(2, "drain", "n2").Stderr; !strings.Contains(said, "n3 does not answer") || !strings.Contains(said, "--force") {
		t.Errorf("the refusal is %s", said)
	}

	c.Node("n3").Start()
	c.Settle()
	second, third := c.Begin(c.Command("drain", "n2")), c.Begin(c.Command("drain", "n3"))
	if a, b := second(), third(); a.Exit != 2 && b.Exit != 2 {
		t.Fatalf("two drains at once ended with %+v and %+v", a, b)
	}
	c.Expect(0, "drain", "n1", "--force")
	if exit := c.Node("n1").Wait(); exit != 0 {
		t.Errorf("the node ended with %d", exit)
	}
}

func TestEveryNodesSharesIncludeADeadOnesUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	for _, name := range []string{"a", "b"} {
		c.Write(name+"/logs/log", name+"\n")
		c.Add("--share", c.Path(name, "logs")).Start()
	}
	c.Settle()
	c.Expect(2, "forget", "n2")
	crash(c.Node("n2"))
	c.Write("c/logs/log", "c\n")
	successor := c.Add("--share", c.Path("c", "logs"))
	successor.Addr = c.Node("n2").Addr
	successor.Start()
	c.Until("gossip gives n2 up, and n3 joins", func() bool {
		log := c.Node("n1").Log()
		return strings.Contains(log, `"a node is dead" node=n2`) && strings.Contains(log, `"a node is alive" node=n3`)
	})
	c.Settle()

	job := []string{"submit", "sort", "-i", "node://*/logs", "-o", "out", "-D", "storage.wait=1s"}
	if result := c.Run(job...); result.Exit == 0 || !strings.Contains(result.Stderr, "shuffled forget n2") {
		t.Fatalf("without n2's files the job ended with %+v", result)
	}
	c.Expect(0, "forget", "n2")
	c.Until("n3 hears of it", func() bool { return strings.Contains(successor.Log(), `"a node is forgotten" node=n2`) })
	c.Job(job...)
	if got := c.Files("out")["part-r-00000"]; got != "a\nc\n" {
		t.Errorf("got %q", got)
	}
}
