package agent

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/shuffle"
)

// failedDiskPenalty is how long a disk is avoided after an attempt has failed because of it.
const failedDiskPenalty = time.Minute

// Scratch is a node's scratch folders, which attempts use in turn. Each holds JOB/ATTEMPT, JOB/bundles-STEP, and
// JOB/shared for side files. A map's folder stays, with its output, until its step has ended.
type Scratch struct {
	volumes []*volume
	// bundleWriter is a semaphore: one bundle is written at a time.
	bundleWriter chan struct{}

	mu   sync.Mutex
	turn int
	// running holds the folders in which attempts write, and steps the finished maps' outputs.
	running map[dirKey]bool
	steps   map[stepKey]*stepOutputs
}

// dirKey names an attempt's folder, on whichever disk.
type dirKey struct {
	job string
	id  spec.AttemptID
}

type volume struct {
	root string
	// holdsDataDir is set if the disk holds the data directory too.
	holdsDataDir bool
	failed       time.Time
}

type attemptDir struct {
	volume *volume
	dirKey
	dir, shared string
}

// NewScratch takes over the folders in roots, and everything in them. On the disk that holds dataDir, it leaves space free for
// the Raft log. DataDir is "" if there is no such log.
func NewScratch(roots []string, dataDir string) (*Scratch, error) {
	s := &Scratch{bundleWriter: make(chan struct{}, 1), running: map[dirKey]bool{}, steps: map[stepKey]*stepOutputs{}}
	for _, root := range roots {
		if err := os.MkdirAll(root, 0o700); err != nil {
			return nil, spec.Failf(spec.CauseRequest, "cannot use the scratch folder: %v; choose another with --scratch-dir", err)
		}
		s.volumes = append(s.volumes, &volume{root: root, holdsDataDir: disk.Same(root, dataDir)})
	}
	return s, nil
}

// recover keeps the complete map outputs that an earlier process left, and removes everything else. That includes side files,
// which may be damaged since nothing in scratch space is synced. It calls crashed for each attempt that never finished.
func (s *Scratch) recover(ctx context.Context, crashed func(job string, id spec.AttemptID)) {
	for _, v := range s.volumes {
		for job := range disk.Folders(v.root) {
			for name := range disk.Folders(filepath.Join(v.root, job)) {
				if ctx.Err() != nil {
					return
				}
				p := &attemptDir{volume: v, dirKey: dirKey{job: job}, dir: filepath.Join(v.root, job, name)}
				if p.id.UnmarshalText([]byte(name)) == nil {
					if _, err := shuffle.Verify(p.dir); err == nil {
						s.keep(p, 0, 0)
						continue
					}
					crashed(job, p.id)
				}
				_ = os.RemoveAll(p.dir)
			}
		}
	}
}

func (s *Scratch) Folders() int { return len(s.volumes) }

// Free is the free space of all disks.
func (s *Scratch) Free() int64 {
	var free int64
	for i, v := range s.volumes {
		if !slices.ContainsFunc(s.volumes[:i], func(earlier *volume) bool { return disk.Same(earlier.root, v.root) }) {
			free += disk.Measure(v.root).Free
		}
	}
	return free
}

func (v *volume) checkSpace() *spec.Failure {
	if v.holdsDataDir && disk.Measure(v.root).Low() {
		return spec.Failf(spec.CauseDisk, "no space is left on the disk of the scratch folder %s, but for what the node's own files need: "+
			"free some, or add a disk with --scratch-dir", v.root)
	}
	return nil
}

// open makes an attempt's folder on the next disk that works. A publish or abort task writes no scratch file, so no folder is
// made for it.
func (s *Scratch) open(job string, id spec.AttemptID) (*attemptDir, error) {
	var failure error
	for _, v := range s.roundRobin() {
		p := &attemptDir{volume: v, dirKey: dirKey{job, id}, dir: filepath.Join(v.root, job, id.String()), shared: filepath.Join(v.root, job, "shared")}
		if isPublishOrAbort(id) {
			return p, nil
		}
		if full := v.checkSpace(); full != nil {
			failure = full
			continue
		}
		s.mu.Lock()
		s.running[p.dirKey] = true
		s.mu.Unlock()
		err := os.MkdirAll(p.shared, 0o700)
		if err == nil {
			err = os.Mkdir(p.dir, 0o700)
		}
		if err == nil {
			return p, nil
		}
		broken := spec.Failf(spec.CauseDisk, "cannot write in the scratch folder: %v", err)
		s.discard(p, broken)
		failure = broken
	}
	return nil, failure
}

func (s *Scratch) roundRobin() []*volume {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = (s.turn + 1) % len(s.volumes)
	order := slices.Concat(s.volumes[s.turn:], s.volumes[:s.turn])
	penalty := func(v *volume) time.Duration {
		return max(0, failedDiskPenalty-time.Since(v.failed).Round(time.Second))
	}
	slices.SortStableFunc(order, func(a, b *volume) int { return int(penalty(a) - penalty(b)) })
	return order
}

// discard removes the folder of an attempt that leaves no map output.
func (s *Scratch) discard(p *attemptDir, failure *spec.Failure) {
	_ = os.RemoveAll(p.dir) // What stays goes with the job's folder.
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure != nil && failure.Cause == spec.CauseDisk {
		p.volume.failed = time.Now()
	}
	delete(s.running, p.dirKey)
}

// stop forgets all map outputs, and returns once no bundle is being written. Their files stay for the next process.
func (s *Scratch) stop() {
	s.mu.Lock()
	steps := s.steps
	s.steps = map[stepKey]*stepOutputs{}
	s.mu.Unlock()
	for _, o := range steps {
		o.stopBundling()
	}
}

// removeFinished removes the files of steps and jobs that have ended. It returns false if an attempt still uses some of them.
func (s *Scratch) removeFinished(firstStep func(job string) (int, bool)) (clean bool) {
	s.mu.Lock()
	attempts, steps := slices.Collect(maps.Keys(s.running)), slices.Collect(maps.Values(s.steps))
	s.mu.Unlock()
	hasEnded := func(job string, step int) bool {
		first, running := firstStep(job)
		return !running || step < first
	}

	inUse := map[string]bool{}
	for _, p := range attempts {
		if hasEnded(p.job, p.id.Task.Step) {
			inUse[p.job] = true
		}
	}
	// Freeing the cached pages of a large file takes a core some time, and a local run ends only afterwards.
	var removals errgroup.Group
	removals.SetLimit(runtime.GOMAXPROCS(0))
	for _, o := range steps {
		if !hasEnded(o.job, o.step) {
			continue
		}
		s.mu.Lock()
		delete(s.steps, o.stepKey)
		s.mu.Unlock()
		o.stopBundling()
		for dir := range o.folderPaths {
			removals.Go(func() error { return os.RemoveAll(dir) })
		}
	}
	_ = removals.Wait() // What stays goes with the job's folder.
	for _, v := range s.volumes {
		for job := range disk.Folders(v.root) {
			if _, running := firstStep(job); !running && !inUse[job] {
				_ = os.RemoveAll(filepath.Join(v.root, job))
			}
		}
	}
	return len(inUse) == 0
}
