package worker

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/exec/children"
	"github.com/shuffled/shuffled/internal/spec"
)

// oomGuard stops the largest task before a cgroup runs out of memory, where the kernel would then kill every process
// in it. Kubernetes asks for that in each container, by memory.oom.group, and a pod cannot turn it off.
// Elsewhere the kernel kills only the largest process, and there is no guard.
type oomGuard struct {
	dir   string // of the cgroup that has the limit
	limit int64

	mu      sync.Mutex
	running map[*Worker]bool
	stop    func() // ends the polling, which goes on while any attempt runs
}

const (
	guardInterval = 10 * time.Millisecond
	// marginPerCPU is the free memory that the guard keeps for each CPU: more than one can allocate in a few intervals.
	marginPerCPU = 256 << 20
	// releaseLimit is how long a killed task gets to give back its memory before another is stopped.
	releaseLimit = time.Second
)

// processGuard is the guard of this process's cgroup, or nil.
var processGuard = sync.OnceValue(func() *oomGuard {
	table, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(table)) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok {
			return newOOMGuard("/sys/fs/cgroup", path)
		}
	}
	return nil
})

// newOOMGuard finds the lowest limit whose passing would kill the cgroup at path as a whole. It returns nil if there is none.
func newOOMGuard(mount, path string) (guard *oomGuard) {
	asOne := false
	for path = filepath.Join("/", path); ; path = filepath.Dir(path) {
		dir := filepath.Join(mount, path)
		asOne = asOne || readNumber(dir, "memory.oom.group") == 1
		if limit := readNumber(dir, "memory.max"); asOne && limit > 0 && (guard == nil || limit < guard.limit) {
			guard = &oomGuard{dir: dir, limit: limit, running: map[*Worker]bool{}}
		}
		if path == "/" {
			return guard
		}
	}
}

// readNumber returns 0 for a file that is missing, or that says "max".
func readNumber(dir, name string) int64 {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	n, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return n
}

// watch lets the guard, which may be nil, stop a worker until release is called.
func (g *oomGuard) watch(w *Worker) (release func()) {
	if g == nil {
		return func() {}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running[w] = true; len(g.running) == 1 {
		quit, done := make(chan struct{}), make(chan struct{})
		g.stop = func() { close(quit); <-done }
		go func() { defer close(done); g.poll(quit) }()
	}
	return func() {
		g.mu.Lock()
		delete(g.running, w)
		last, stop := len(g.running) == 0, g.stop
		g.mu.Unlock()
		if last {
			stop()
		}
	}
}

func (g *oomGuard) poll(quit <-chan struct{}) {
	ticks := time.NewTicker(guardInterval)
	defer ticks.Stop()
	for stopped := (time.Time{}); ; {
		select {
		case <-quit:
			return
		case <-ticks.C:
		}
		if !g.nearlyFull() {
			stopped = time.Time{}
		} else if time.Since(stopped) > releaseLimit {
			g.stopLargest()
			stopped = time.Now()
		}
	}
}

// nearlyFull reports whether the cgroup is close to its limit, not counting caches, which the kernel drops before it
// kills. It adds up memory.stat alone: memory.current, read at another moment, may include a cache that has just been
// dropped.
func (g *oomGuard) nearlyFull() bool {
	stat, _ := os.ReadFile(filepath.Join(g.dir, "memory.stat"))
	var held int64
	for line := range strings.Lines(string(stat)) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name {
		case "anon", "shmem", "sock", "kernel_stack", "pagetables", "slab_unreclaimable":
			n, _ := strconv.ParseInt(value, 10, 64)
			held += n
		}
	}
	return held > g.limit-min(g.limit/8, marginPerCPU*int64(runtime.GOMAXPROCS(0)))
}

func (g *oomGuard) stopLargest() {
	g.mu.Lock()
	defer g.mu.Unlock()
	var largest *Worker
	var most int64
	for w := range g.running {
		if held := children.ResidentBytes(append(w.commands.List(), w.process.Process.Pid)); held > most && w.Alive() {
			largest, most = w, held
		}
	}
	if largest != nil {
		largest.stopped.Store(spec.Failf(spec.CauseTask, "the task held %v of memory, the most on its node, and was stopped because "+
			"the node's container had nearly reached its limit of %v: make the job's code hold less, raise that limit, "+
			"or lower the node's --memory or --slots", spec.Size(most), spec.Size(g.limit)))
		largest.kill()
	}
}
