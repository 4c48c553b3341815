//go:build linux

package chaos

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shuffled/shuffled/test/clustertest"
)

// kind is a kind of fault. Its inject returns nil if it found nothing to act on.
type kind struct {
	name      string
	inject    func(a *harness, j *job, victim node) *activeFault
	networked bool
}

const flipName = "flipped bytes"

var kinds = []kind{
	{name: "kill -9", inject: kill},
	{name: "restart", inject: restart},
	{name: "SIGSTOP", inject: pause},
	{name: "wiped scratch", inject: wipe},
	{name: flipName, inject: flip},
	{name: "partition", inject: partition, networked: true},
	{name: "one-way partition", inject: oneWay, networked: true},
}

// activeFault is a fault that is in effect. It ends after a time, or with the job.
type activeFault struct {
	lasts time.Duration
	// end is nil for damage to files, which the cluster must repair by itself.
	end func()
}

const (
	// permanent means that the fault lasts until the job ends, so the job must finish despite it.
	permanent = time.Duration(math.MaxInt64)
	// longest exceeds the time after which a silent node counts as dead.
	longest = 9 * time.Second
)

func (a *harness) heal(h *activeFault) {
	if h.end != nil {
		h.end()
		a.tell("healed")
	}
}

func (a *harness) anyLength() time.Duration {
	if a.chance(2) {
		return permanent
	}
	return a.upTo(longest)
}

func kill(a *harness, _ *job, victim node) *activeFault {
	return &activeFault{permanent, a.crash(a.minority(victim))}
}

func restart(a *harness, _ *job, victim node) *activeFault {
	victims := a.minority(victim)
	if a.chance(4) {
		victims = a.responsive()
	}
	return &activeFault{a.upTo(3 * time.Second), a.crash(victims)}
}

// crash kills nodes, with their workers as a power cut does, or without as the kernel does when memory runs out.
func (a *harness) crash(victims []node) (start func()) {
	whole := a.chance(2)
	for _, n := range victims {
		if whole {
			a.stop(n.PID()).signal(syscall.SIGKILL)
		}
		n.Kill()
	}
	a.tell("killed %s (workers too: %t)", names(victims), whole)
	return func() {
		for _, n := range victims {
			n.Start()
		}
	}
}

func pause(a *harness, _ *job, victim node) *activeFault {
	return &activeFault{a.anyLength(), a.freeze(a.minority(victim))}
}

func (a *harness) freeze(victims []node) (thaw func()) {
	var stopped processes
	for _, n := range victims {
		stopped, a.frozen[n] = append(stopped, a.stop(n.PID())...), true
	}
	a.tell("froze %s", names(victims))
	return func() {
		stopped.signal(syscall.SIGCONT)
		for _, n := range victims {
			delete(a.frozen, n)
		}
	}
}

// processes holds handles, which unlike IDs cannot come to mean another process.
type processes []*os.Process

func (ps processes) signal(signal syscall.Signal) {
	for _, p := range ps {
		_ = p.Signal(signal) // It may have exited.
	}
}

// stop sends SIGSTOP to a process and its descendants, even those that are born meanwhile.
func (a *harness) stop(root int) (stopped processes) {
	for known := -1; known < len(stopped); {
		known = len(stopped)
		for _, pid := range clustertest.Family(root) {
			if !slices.ContainsFunc(stopped, func(p *os.Process) bool { return p.Pid == pid }) {
				p, _ := os.FindProcess(pid) // never fails on Unix
				_ = p.Signal(syscall.SIGSTOP)
				stopped = append(stopped, p)
			}
		}
	}
	a.t.Cleanup(func() { stopped.signal(syscall.SIGKILL) })
	return stopped
}

// wipe removes a running node's whole scratch folder, or that of a node which then starts again.
func wipe(a *harness, j *job, victim node) *activeFault {
	holders := slices.DeleteFunc(a.responsive(), func(n node) bool { return len(j.scratchFiles(n, "*")) == 0 })
	if len(holders) == 0 {
		return nil
	}
	if !slices.Contains(holders, victim) {
		victim = pick(a.random, holders)
	}
	h := &activeFault{}
	if a.chance(4) {
		h.end = a.crash([]node{victim})
	}
	a.Until("the scratch folder is gone", func() bool { return os.RemoveAll(scratch(victim)) == nil })
	a.tell("wiped %s", victim.Name)
	return h
}

// flip changes a bit in each of one node's map outputs and bundles: in a segment, or in the index that ends the file.
func flip(a *harness, j *job, victim node) *activeFault {
	for _, n := range append([]node{victim}, a.Nodes...) {
		flipped, bundles := 0, j.scratchFiles(n, "bundles-*/*")
		for _, path := range append(j.mapOutputs(n), bundles...) {
			if a.flipBit(path) {
				flipped++
			}
		}
		if flipped > 0 {
			a.tell("flipped a bit in %d files on %s, with %d bundles", flipped, n.Name, len(bundles))
			return &activeFault{}
		}
	}
	return nil
}

func (a *harness) flipBit(path string) bool {
	const indexBytes = 200
	content, _ := os.ReadFile(path)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return false // The node has just removed it.
	}
	defer file.Close()
	if len(content) == 0 {
		return false
	}
	at := a.random.IntN(len(content))
	if a.chance(4) {
		at = len(content) - 1 - at%indexBytes
	}
	_, err = file.WriteAt([]byte{content[at] ^ 1<<a.random.IntN(8)}, int64(at))
	a.must(err)
	return true
}

func partition(a *harness, _ *job, victim node) *activeFault {
	near, far := a.sides(victim)
	there, back := a.cut(near, far), a.cut(far, near)
	return &activeFault{a.anyLength(), func() { there(); back() }}
}

func oneWay(a *harness, _ *job, victim node) *activeFault {
	near, far := a.sides(victim)
	if a.chance(2) {
		near, far = far, near
	}
	return &activeFault{a.anyLength(), a.cut(near, far)}
}

// sides chooses a network partition: a minority against the rest, or two nodes that lose only each other.
func (a *harness) sides(victim node) (near, far []node) {
	near = a.minority(victim)
	far = slices.DeleteFunc(slices.Clone(a.Nodes), func(n node) bool { return slices.Contains(near, n) })
	if a.chance(3) {
		return near[:1], []node{pick(a.random, far)}
	}
	return near, far
}

// localRule is the new place of the routing rule that delivers a host's own packets. Cuts come before it.
const localRule = 30000

func (a *harness) makeCuttable(n node) {
	a.ip(n, fmt.Sprintf("rule add pref %d lookup local\nrule delete pref 0\n", localRule))
}

// cut drops packets where they arrive, so their senders get no error, only silence.
func (a *harness) cut(from, to []node) (mend func()) {
	a.cuts++
	rule := a.cuts
	change := func(verb string) {
		var batch strings.Builder
		for _, sender := range from {
			ip, _, _ := strings.Cut(sender.Addr, ":")
			fmt.Fprintf(&batch, "rule %s pref %d from %s iif eth0 blackhole\n", verb, rule, ip)
		}
		for _, receiver := range to {
			a.ip(receiver, batch.String())
		}
	}
	change("add")
	a.tell("cut %s -> %s", names(from), names(to))
	return func() { change("delete") }
}

// ip runs commands in a node's own network namespace.
func (a *harness) ip(n node, batch string) {
	command := exec.Command("ip", "-netns", n.Wrap[len(n.Wrap)-1], "-batch", "-")
	command.Stdin = strings.NewReader(batch)
	if output, err := command.CombinedOutput(); err != nil {
		a.t.Fatalf("ip %s: %v\n%s", batch, err, output)
	}
}

// scratchFiles finds what matches in the job's scratch folder on a node.
func (j *job) scratchFiles(n node, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(scratch(n), "*", j.id, pattern))
	return paths
}

func (j *job) mapOutputs(n node) []string { return j.scratchFiles(n, "*-map-*/output") }
