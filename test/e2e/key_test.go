package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestAnIDStandsForOneJob(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	c.Write("in", "b\na\n")
	c.Write("lib/helper", "one")
	script := "test -e " + c.Path("mended") + " && cat"
	c.Write("m.sh", script)
	submit := func(exit int, stdin string, more ...string) clustertest.Result {
		t.Helper()
		command := c.Command(slices.Concat([]string{"submit", "stream", "--mapper", "sh m.sh", "--file", "m.sh", "--file", "lib",
			"-i", "in", "-i", "-", "-o", "out", "-r", "1", "--id", "nightly", "-D", "map.attempts=1"}, more)...)
		command.Stdin = strings.NewReader(stdin)
		result := c.Begin(command)()
		if result.Exit != exit {
			t.Fatalf("with %q the exit status is %d, want %d\n%s", more, result.Exit, exit, result.Stderr)
		}
		return result
	}

	submit(1, "c\n")
	failed := c.Job("status", "nightly").ID
	c.Write("mended", "")
	if retry := submit(0, "c\n"); strings.Contains(retry.Stderr, "Attached") {
		t.Errorf("the retry of a failed job says:\n%s", retry.Stderr)
	}
	id := c.Job("status", "nightly").ID
	if id == failed {
		t.Fatal("the key still leads to the job that failed")
	}
	sameFiles(t, c.Files("out"), map[string]string{"_SUCCESS": "", "part-r-00000": "a\nb\nc\n"})

	refused := func(result clustertest.Result) { t.Helper(); mentions(t, result.Stderr, "belongs to job "+id) }
	refused(submit(2, "another\n"))
	for _, flags := range [][]string{{"--reducer", "uniq"}, {"-r", "2"}, {"--param", "day=2"}, {"--env", "A=1"}, {"-o", "elsewhere"}, {"--overwrite"}} {
		refused(submit(2, "c\n", flags...))
	}
	for name, content := range map[string]string{"m.sh": script, "lib/helper": "one"} {
		c.Write(name, content+" ")
		refused(submit(2, "c\n"))
		c.Write(name, content)
	}

	// The shipped files have new times by now, and the input is gone. Neither makes it another job.
	if err := os.Remove(c.Path("in")); err != nil {
		t.Fatal(err)
	}
	mentions(t, submit(0, "c\n", "--quiet").Stderr, "Attached to job "+id)
}
