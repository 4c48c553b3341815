package faults

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// writeOld gives a job's output folder the result of an earlier job, and returns that.
func (j *gated) writeOld(parts int) map[string]string {
	for part := range parts {
		j.c.Write(fmt.Sprintf("%s/part-r-%05d", j.output, part), "old\n")
	}
	j.c.Write(j.output+"/_SUCCESS", "")
	return j.c.Files(j.output)
}

// killRun starts the job under `run --overwrite`, and kills it with its worker and commands once the moment has come.
func (j *gated) killRun(moment func()) {
	run := j.c.Command(append([]string{"run"}, j.args("--overwrite", "--slots", "1")...)...)
	ended := j.c.Begin(run)
	j.open(spec.KindMap, j.maps)
	j.awaitBegun(spec.KindReduce, 1)
	doomed := clustertest.Family(run.Process.Pid)[:2]
	moment()
	signal(syscall.SIGSTOP, doomed...)
	signal(syscall.SIGKILL, clustertest.Family(run.Process.Pid)...)
	ended()
	j.c.Until("the worker is gone", func() bool { return clustertest.Resident(doomed...) == 0 })
}

func TestTheNextCommandUndoesAKilledOverwriteBeforeItsCommit(t *testing.T) {
	needProc(t)
	t.Parallel()
	c := clustertest.New(t)
	job := newGated(t, c, "job", 2, 2)
	old := job.writeOld(3)
	job.killRun(func() {
		job.open(spec.KindReduce, 1)
		job.awaitBegun(spec.KindReduce, 2)
	})
	mentions(t, c.Expect(2, "run", "sort", "-i", job.name+"/in", "-o", job.output).Stderr, "--overwrite")
	sameFiles(t, c.Files(job.output), old)
}

func TestTheNextCommandFinishesAnOverwriteThatWasKilledWhilePublishing(t *testing.T) {
	needProc(t)
	t.Parallel()
	c := clustertest.New(t)
	// Many old parts take long enough to set aside for a kill to land among them. If it comes too late, there are more next time.
	for parts := 1000; parts <= 32000; parts *= 2 {
		job := newGated(t, c, fmt.Sprint("job", parts), 2, 2)
		job.writeOld(parts)
		holds := func(name string) bool { _, err := os.Stat(c.Path(job.output, name)); return err == nil }
		job.killRun(func() {
			job.openAll()
			for limit := time.Now().Add(time.Minute); holds("_SUCCESS") && holds("part-r-00002") && time.Now().Before(limit); {
				time.Sleep(time.Millisecond)
			}
		})
		hit := !holds("_SUCCESS")
		mentions(t, c.Expect(2, "run", "sort", "-i", job.name+"/in", "-o", job.output).Stderr, "--overwrite")
		sameFiles(t, c.Files(job.output), job.want())
		if hit {
			return
		}
	}
	t.Fatal("no kill came while the job was publishing")
}
