package e2e

import (
	"maps"
	"os/exec"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestAJobAddsRoundsAndRestartsAMiscutStep(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	if output, err := exec.Command("go", "build", "-o", c.Path("rounds"), "./testdata/rounds").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	c.Write("in/a", "28\n5\n")
	c.Write("in/b", "6\n4\n")

	for _, command := range []string{"submit", "run"} {
		status := c.Job(command, "./rounds", "-i", "in", "-o", command, "--split-size", "3", "-D", "reduce.attempts=1")
		sameFiles(t, c.Files(command), map[string]string{"_SUCCESS": "", "part-r-00000": "1\n3\n5\n7\n"})
		var names []string
		for _, step := range status.Steps {
			names = append(names, step.Name)
		}
		if !slices.Equal(names, []string{"halve", "halve", "halve", "step-1"}) || status.Steps[3].Restarts != 1 {
			t.Errorf("%s shows the steps %+v", command, status.Steps)
		}
		if !maps.Equal(status.UserCounters["rounds"], spec.Counters{"halved": 5}) || !slices.Equal(status.Warnings, []string{"planned on 2 files"}) {
			t.Errorf("%s has the counters %v and the warnings %q", command, status.UserCounters, status.Warnings)
		}
	}
}
