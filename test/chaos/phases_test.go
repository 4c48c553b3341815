//go:build linux

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shuffled/shuffled/test/clustertest"
)

type phase string

const (
	// In mapping a mapper waits at a gate. Earlier maps have left their output.
	mapping phase = "map"
	// In copying a reducer runs, and lacks the output of a map that waits at a gate. Further reducers wait for slots.
	copying phase = "copy"
	// In reducing a reducer's command has passed on its first line, and waits at a gate.
	reducing phase = "reduce"
	// In publishing the job is committed, and the worker that publishes it is held at some point of that.
	publishing phase = "publish"
)

// A table job has no commands. Its gate is a SIGSTOP to a worker, which may be at any point of its map or reducer.

var phases = []phase{mapping, copying, reducing, publishing}

// target is a job that is held in a phase.
type target struct {
	// involved are the nodes that are at work in the phase.
	involved []node
	// holds reports whether the job is still in it.
	holds func() bool
	// release undoes whatever holds the job, other than its gates.
	release func()
}

// holdInPhase waits until the job is in the phase. It returns nil if the job has already passed it.
func (a *harness) holdInPhase(o order, j *job) *target {
	var involved []node
	a.Until(fmt.Sprint("job ", j.name, " comes to its gate"), func() bool {
		if involved = j.atGate(); o.phase == copying && len(involved) > 0 {
			copiers := slices.DeleteFunc(a.responsive(), func(n node) bool { return len(j.scratchFiles(n, "*-reduce-*")) == 0 })
			involved = append(copiers, involved[:min(1, len(copiers))]...)
		}
		return len(involved) > 0 || !j.running()
	})
	switch {
	case !j.running():
		return nil
	case o.phase == publishing:
		return a.holdInPublishing(o, j)
	}
	a.tell("%s on %s", o.phase, names(involved))
	return &target{involved: involved, holds: j.running, release: func() {}}
}

// holdInPublishing takes a job whose last reducer waits at the gate. Publishing runs none of the job's code, so no gate can
// hold it. But it begins by reading the claim file, and a lease on that file makes the kernel block whoever opens it.
func (a *harness) holdInPublishing(o order, j *job) *target {
	claim, err := os.Open(filepath.Join(j.staging(), "owner"))
	a.must(err)
	defer claim.Close()
	a.Until("the claim is leased", func() bool {
		_, err := unix.FcntlInt(claim.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
		return err == nil
	})

	// Nodes remove their map output as soon as they hear that publishing begins. One that is frozen keeps it.
	thaw := func() {}
	if holders := slices.DeleteFunc(a.responsive(), func(n node) bool { return len(j.mapOutputs(n)) == 0 }); o.kind.name == flipName && len(holders) > 0 {
		thaw = a.freeze([]node{pick(a.random, holders)})
	}
	j.openGates()

	var publisher node
	var worker int
	a.Until(fmt.Sprint("job ", j.name, " begins to publish"), func() bool {
		publisher, worker = a.heldByLease()
		return publisher != nil || !j.running()
	})
	if publisher == nil {
		thaw()
		return nil
	}
	held := a.stop(worker)
	_, err = unix.FcntlInt(claim.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	a.must(err)
	j.stepPublisher(held, a.random.IntN(5))
	a.tell("publish on %s, at %s", publisher.Name, j.published())
	return &target{involved: []node{publisher}, holds: j.staged, release: func() {
		if !a.frozen[publisher] {
			held.signal(syscall.SIGCONT)
		}
		thaw()
	}}
}

var breaker = regexp.MustCompile(`BREAKER +\w+ +(\d+)`)

// heldByLease finds a worker of this cluster that waits for a lease.
func (a *harness) heldByLease() (node, int) {
	locks, err := os.ReadFile("/proc/locks")
	a.must(err)
	for _, match := range breaker.FindAllStringSubmatch(string(locks), -1) {
		pid, _ := strconv.Atoi(match[1])
		for _, n := range a.responsive() {
			if slices.Contains(clustertest.Family(n.PID()), pid) {
				return n, pid
			}
		}
	}
	return nil, 0
}

// stepPublisher resumes a stopped publisher in short bursts, until it has changed the output that many times.
func (j *job) stepPublisher(worker processes, changes int) {
	const moments = 2000
	last := j.published()
	for moment := 0; changes > 0 && moment < moments && j.staged() && !j.complete(); moment++ {
		worker.signal(syscall.SIGCONT)
		time.Sleep(50 * time.Microsecond)
		worker.signal(syscall.SIGSTOP)
		if now := j.published(); now != last {
			last, changes = now, changes-1
		}
	}
}

func (j *job) staging() string { return filepath.Join(j.out(), "_temporary", j.id) }

func (j *job) staged() bool {
	_, err := os.Stat(j.staging())
	return err == nil
}

func count(dir, pattern string) int {
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	return len(paths)
}

// complete reports whether the new _SUCCESS is in place, after which publishing only tidies up.
func (j *job) complete() bool { return count(j.staging(), "*.success") == 0 }

// published says how far publishing has come.
func (j *job) published() string {
	words := []string{fmt.Sprint(len(j.parts()), " parts")}
	for _, sign := range [][3]string{{j.staging(), "*.committed", "committed"}, {j.out(), "*.gate", "clearing"}, {j.out(), "_SUCCESS", "_SUCCESS"}} {
		if count(sign[0], sign[1]) > 0 {
			words = append(words, sign[2])
		}
	}
	return strings.Join(words, ", ")
}
