package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// ownModule sets testdata/myjob up outside the repository, as the manual says, but from the module cache alone.
func ownModule(t *testing.T, c *clustertest.Cluster) {
	code, err := os.ReadFile("testdata/myjob/main.go")
	if err != nil {
		t.Fatal(err)
	}
	c.Write("myjob/main.go", string(code))
	setUp := exec.Command("sh", "-ec", `go mod init myjob; go mod edit -replace github.com/shuffled/shuffled="$0"
		`+clustertest.OfflineTidy()+`; GOPROXY=off CGO_ENABLED=0 go build -o ../built`, clustertest.Root())
	setUp.Dir = c.Path("myjob")
	if output, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	c.Write("in", "a b b\ntrouble\nc c c a\n")
}

const grouped = "1\ttrouble\n2\ta b\n3\tc\n"

func TestAGoJobOnThreeNodes(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	ownModule(t, c)

	t.Run("is built and shipped, and what it prints is only its log", func(t *testing.T) {
		status := c.Job("submit", "./myjob", "-i", "in", "-o", "out", "--split-size", "6")
		sameFiles(t, c.Files("out"), map[string]string{"_SUCCESS": "", "part-r-00000": grouped})
		mentions(t, c.Expect(0, "logs", status.ID).Stdout, "a debug print")
	})

	t.Run("fails by itself, and takes no node with it", func(t *testing.T) {
		for trouble, why := range map[string][]string{
			"panic": {"my own panic", "main.go"}, "exit": {"status 9", "a debug print"}, "loop": {"progress", "task.timeout"},
		} {
			args := []string{"submit", "./built", "-i", "in", "-o", "failed", "--param", "trouble=" + trouble}
			if trouble == "loop" {
				args = append(args, "-D", "mapred.task.timeout=3000", "-D", "map.attempts=1")
			}
			mentions(t, c.Expect(1, args...).Stderr, append(why, "0-map-00000", c.Path("in"), "line 2", "text: trouble")...)
			absent(t, c.Path("failed"))
		}
		c.Settle()
		if slices.ContainsFunc(c.Nodes, func(n *clustertest.Node) bool { return !n.Running() }) {
			t.Fatal("a node has died")
		}
	})
}

func TestTheLeadersDeathBetweenAndWithinStepsChangesNoByte(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	ownModule(t, c)
	c.Write("job.yaml", fmt.Sprintf("steps:\n  - {name: first, mapper: %q, reducer: cat}\n  - {name: second, job: ./built}\n", gated(c)))
	flags := []string{"-i", "in", "-r", "2", "--split-size", "6"}
	id := c.Detach(append([]string{"job.yaml", "-o", "out", "--param", "gate=" + c.Path("last")}, flags...)...)
	restartLeader := func() {
		leader := c.Leader()
		leader.Kill()
		c.Leader()
		leader.Start()
		c.Settle()
	}

	c.Write("open", "")
	c.Await(id, "the first step is published", func(status spec.Status, _ []spec.Attempt) bool { return status.Steps[0].State == spec.Succeeded })
	restartLeader()
	c.Await(id, "the last step reduces", func(_ spec.Status, attempts []spec.Attempt) bool {
		return slices.ContainsFunc(attempts, func(a spec.Attempt) bool {
			return a.ID.Task.Step == 2 && a.Progress.Phase == spec.PhaseReduce && a.State == spec.Running
		})
	})
	restartLeader()
	c.Write("last", "")

	status := c.Job("wait", id)
	if first := status.Steps[0]; len(status.Elections) < 2 || first.Counters[spec.TotalLaunchedMaps]-first.Counters[spec.NumKilledMaps] != int64(first.Maps.Total) {
		t.Errorf("through the elections %v, the first step's counters became %v", status.Elections, first.Counters)
	}
	c.Job(append([]string{"run", "job.yaml", "-o", "calm"}, flags...)...)
	sameFiles(t, c.Files("out"), c.Files("calm"))
	if got := sortedLines(joined(c.Files("out"))); strings.Count(got, "\n") != 3 || !strings.HasSuffix(got, "3\tc\n") {
		t.Fatalf("the result is %q", got)
	}
}

func TestAJobThatEmitsWithoutEndFailsAndTheNodeLives(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	node := c.Add("--scratch-dir", c.Path("small"), "--memory", "48MiB")
	node.Wrap = ownDisks(t, c, "small")
	node.Start()
	c.Settle()
	ownModule(t, c)
	mentions(t, c.Expect(1, "submit", "./built", "-i", "in", "-o", "out", "--param", "trouble=flood").Stderr, "no space", c.Path("small"))
	c.Job("submit", "./built", "-i", "in", "-o", "out")
	sameFiles(t, c.Files("out"), map[string]string{"_SUCCESS": "", "part-r-00000": grouped})
}
