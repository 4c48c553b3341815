package e2e

import (
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestDetachIDWaitAndCancel(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	c.Write("in", "b\na\n")
	job := []string{"stream", "--mapper", gated(c), "--reducer", "cat", "-i", "in"}

	id := c.Detach(append(job, "-o", "out", "--id", "nightly")...)
	if again := c.Detach(append(job, "-o", "out", "--id", "nightly")...); again != id || strings.ContainsAny(id, " \n") {
		t.Fatalf("one --id gave the jobs %q and %q", id, again)
	}
	mentions(t, c.Expect(2, append([]string{"submit"}, append(job, "-o", "out")...)...).Stderr, id)

	doomed := c.Detach(append(job, "-o", "doomed")...)
	c.Await(doomed, "its map runs", running(spec.KindMap))
	c.Expect(0, "cancel", doomed)
	mentions(t, c.Expect(1, "wait", doomed, "--json").Stdout, `"cancelled"`)
	absent(t, c.Path("doomed"))

	waiting := c.Command("wait", id)
	interrupted := c.Begin(waiting)
	c.Await(id, "its map runs", running(spec.KindMap))
	_ = waiting.Process.Signal(syscall.SIGINT)
	interrupted()
	c.Write("open", "")
	c.Job("wait", id)
	sameFiles(t, c.Files("out"), map[string]string{"_SUCCESS": "", "part-r-00000": "a\nb\n"})
	if status := c.Job(append([]string{"submit"}, append(job, "-o", "out", "--id", "nightly")...)...); status.ID != id {
		t.Fatalf("after the job's end, its --id gave the job %s", status.ID)
	}
}

func TestAFailedAttemptIsRetriedAsOftenAsTheSettingsSay(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1)
	c.Write("in", "a\n")
	for setting, want := range map[string]int{
		"--mapper:map.speculative=true": 4, "--mapper:mapreduce.map.maxattempts=2": 2, "--mapper:mapred.map.max.attempts=1": 1,
		"--reducer:map.attempts=1": 4, "--reducer:mapreduce.reduce.maxattempts=3": 3, "--reducer:mapred.reduce.max.attempts=5": 5,
	} {
		side, setting, _ := strings.Cut(setting, ":")
		tries := c.Write("tries/count", "")
		result := c.Expect(1, "submit", "stream", "--mapper", "cat", "--reducer", "cat", "-i", "in", "-o", "out", "-D", setting,
			side, "echo $SHUFFLED_ATTEMPT_ID >> "+tries+"; echo my own words >&2; exit 7")
		mentions(t, result.Stderr, "my own words", "7")
		// The last attempt runs the command again, to find the line that it fails on.
		if got := len(slices.Compact(strings.Fields(c.Files("tries")["count"]))); got != want {
			t.Errorf("%s with %s had %d attempts, not %d", side, setting, got, want)
		}
		absent(t, c.Path("out"))
	}
}

func TestCtrlCLeavesNothingBehind(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("skipped: finding the workers needs /proc")
	}
	t.Parallel()
	c := clustertest.New(t)
	c.Add("--scratch-dir", c.Path("submit")).Start()
	c.Settle()
	c.Write("in", randomLines(1000))
	for verb, flags := range map[string][]string{"run": {"--scratch-dir", c.Path("run")}, "submit": nil} {
		begun := verb + ".begun"
		client := c.Command(append([]string{verb, "stream", "--mapper", "cat", "--reducer", "touch " + c.Path(begun) + "; " + gated(c), "-i", "in", "-o", "out"}, flags...)...)
		wait := c.Begin(client)
		c.Until("the reducer runs", func() bool { found, _ := filepath.Glob(c.Path(begun)); return found != nil })
		workers := append(clustertest.Family(client.Process.Pid)[1:], clustertest.Family(c.Nodes[0].PID())[1:]...)
		if len(workers) < 2 || countFiles(c.Path(verb)) == 0 {
			t.Fatalf("%s: a running job has the processes %v, and %d scratch files", verb, workers, countFiles(c.Path(verb)))
		}

		_ = client.Process.Signal(syscall.SIGINT)
		if result := wait(); result.Exit == 0 {
			t.Fatalf("%s succeeded after Ctrl-C", verb)
		}
		absent(t, c.Path("out"))
		c.Until("the workers and scratch files are gone", func() bool {
			return clustertest.Resident(workers...) == 0 && countFiles(c.Path(verb)) == 0
		})
	}
}

func countFiles(dir string) (files int) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files++
		}
		return nil
	})
	return files
}

func TestFoundersFormOneClusterTogether(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	var founders []string
	for range 3 {
		founders = append(founders, c.Add("--bootstrap-expect", "3").Addr)
	}
	for _, n := range c.Nodes {
		n.Join = founders
		n.Start()
	}
	c.Settle()
	if members := c.Members(); members.Tolerates != 1 {
		t.Fatalf("three voters tolerate %d losses", members.Tolerates)
	}
	writeTiny(c)
	c.Job("submit", "wordcount", "-i", "in", "-o", "out", "-r", "2")
	sameFiles(t, c.Files("out"), tinyCounts)
}
