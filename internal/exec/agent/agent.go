// Package agent runs attempts on one machine. It owns the slots, their workers and the scratch space, and keeps
// map output until its step has ended. It decides nothing: its caller says which attempts to start and to stop.
//
// Read agent.go first, then run.go, which follows an attempt from its start to its result.
// An Agent is safe for concurrent use.
package agent

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"runtime"
	"sync"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/history"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

// Cluster is what an agent needs from the other nodes.
type Cluster interface {
	// Credential returns the certificate with which a job's workers reach other nodes.
	Credential(job string) ([]byte, error)
	// Peers returns the nodes' addresses by name.
	Peers() map[string]string
	// Fetch returns once the blobs are on this node.
	Fetch(ctx context.Context, job string, hashes ...spec.Hash) error
	// Replicate returns once blobs that an attempt has written are on a majority of the voters.
	Replicate(ctx context.Context, job string, hashes ...spec.Hash) error
}

type Options struct {
	// Name is the node's name.
	Name string
	// Cluster is nil if there are no other nodes. All of a job's blobs must then be in its BlobDir already.
	Cluster Cluster
	BlobDir func(job string) string
	History history.History
	Scratch *Scratch
	Workers Workers
	// Slots is lowered until each slot has enough of Memory.
	Slots  int
	Memory int64
	Shares []store.Share
	// Pythons is as in spec.Resources.
	Pythons []string
	Logger  *slog.Logger
	// Ended, if set, is called for each attempt that has ended.
	Ended func(spec.Attempt)
}

// Agent runs one node's attempts.
type Agent struct {
	Options
	// cleanupDue wakes the goroutine that removes what finished jobs have left.
	cleanupDue wake.Signal
	work       sync.WaitGroup

	mu      sync.Mutex
	pool    pool
	running map[spec.AttemptID]*runningAttempt
	// steps and scratchFree are the arguments of the last call of SetJobs.
	steps       map[string]int
	scratchFree int64
	claims      map[string]*claim
}

// New returns an agent that does nothing until Open.
func New(options Options) *Agent {
	a := &Agent{Options: options, cleanupDue: wake.NewSignal(), running: map[spec.AttemptID]*runningAttempt{}, claims: map[string]*claim{}}
	a.Slots = slotsWithin(options.Memory, options.Slots)
	a.pool = make(pool, a.Slots)
	return a
}

// Open recovers what an earlier process left in the scratch space, and calls crashed for each attempt that was
// running when that process died. It then starts the agent's background work, which lasts until ctx ends.
func (a *Agent) Open(ctx context.Context, crashed func(job string, id spec.AttemptID)) {
	if err := a.History.RecordLost(); err != nil {
		a.Logger.Warn("the attempts that were lost when this node last died could not be recorded", "error", err)
	}
	a.Scratch.recover(ctx, crashed)
	a.work.Go(func() { a.cleanUp(ctx) })
	a.work.Go(func() { a.watchDiskSpace(ctx) })
}

// Close returns once every worker has exited. The contexts given to Open and Start must have ended.
func (a *Agent) Close() {
	a.work.Wait()
	closeAll(a.pool.release(nil))
	a.Scratch.stop()
}

// SetJobs tells the agent which jobs are running. Steps gives each job's current step: the files of earlier steps, and
// the files and workers of all other jobs, are removed. Completions holds, by job, the maps that have finished since
// the last call. ScratchFree is the free scratch space of the whole cluster.
func (a *Agent) SetJobs(steps map[string]int, completions map[string]iter.Seq[spec.Source], scratchFree int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.steps, a.scratchFree = steps, scratchFree
	for _, r := range a.running {
		if r.Attempt.Task.Kind == spec.KindReduce && steps[r.Job] == r.Attempt.Task.Step {
			a.sendCompletions(r, completions[r.Job])
		}
	}
	a.forgetTimelyClaims()
	a.cleanupDue.Notify()
}

// UsesJob reports whether a job is running, as far as this node knows, or the node still has an attempt or a claim of it.
func (a *Agent) UsesJob(job string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, running := a.steps[job]
	return running || a.claims[job] != nil || a.busyWith(job)
}

func (a *Agent) busyWith(job string) bool {
	for _, r := range a.running {
		if r.Job == job {
			return true
		}
	}
	return false
}

// CopyAttempts writes a job's attempts on this node, ended or running, as JSON lines.
func (a *Agent) CopyAttempts(w io.Writer, job string) error {
	// An attempt is recorded before it stops counting as running, so none falls between the two lists.
	return a.History.CopyAttempts(w, job, a.runningAttempts(job))
}

// Summary sums up a job's attempts on this node, ended or running. One that ends during the call may count as both.
func (a *Agent) Summary(job string) (spec.Summary, error) {
	return a.History.Summary(job, a.runningAttempts(job))
}

func (a *Agent) runningAttempts(job string) (running []spec.Attempt) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.running {
		if r.Job == job {
			running = append(running, r.record)
		}
	}
	return running
}

// Load returns what the node offers, and how many slots are in use.
func (a *Agent) Load() (resources spec.Resources, running int) {
	resources = spec.Resources{Platform: platform, Slots: a.Slots, Memory: a.Memory, ScratchFree: a.Scratch.Free(), Pythons: a.Pythons}
	for _, share := range a.Shares {
		if share.ForCollect {
			resources.CollectDir = share.Dir
		} else {
			resources.Shares = append(resources.Shares, share.Dir)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return resources, len(a.running)
}

const platform = runtime.GOOS + "/" + runtime.GOARCH
