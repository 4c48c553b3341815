// Package agent is a node's working side. It obeys the leader's orders, runs their attempts in a pool of worker
// processes, keeps the map output, and reports. An Agent is safe for concurrent use.
package agent

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/history"
	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/node/internal/blobs"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

// receiptDelay lets the result of a short attempt answer the orders that started it.
const receiptDelay = 10 * time.Millisecond

// Cluster is what an agent needs of the other nodes.
type Cluster interface {
	blobs.Peers
	cluster.Leadership
	DialLink(ctx context.Context, addr string) (net.Conn, error)
	JobCredential(job string) ([]byte, error)
}

// Options are an agent's means.
type Options struct {
	Cluster Cluster
	Blobs   *blobs.Store
	History history.History
	Scratch *Scratch
	// Worker is the command line that starts a worker, less the built-in job's name.
	Worker []string
	// Slots is lowered until each has enough of Memory.
	Slots  int
	Memory int64
	Shares []store.Share
	Logger *slog.Logger
	// Ended is told of each attempt that has ended.
	Ended func(spec.Attempt)
}

// Agent runs one node's attempts.
type Agent struct {
	Options
	attemptMemory int64
	news, litter  link.Signal
	// receipt rings for a report of the orders that were obeyed, unless another report comes first.
	receipt *time.Timer
	name    string
	drained chan struct{}
	work    sync.WaitGroup

	mu      sync.Mutex
	tracker link.Tracker
	pool    pool
	running map[spec.AttemptID]*run
	// steps is that of the last orders, and nil before the first.
	steps       map[string]int
	scratchFree int64
	claims      map[string]*claim
	// heard is when the leader last spoke.
	heard       time.Time
	owesReceipt bool
}

// New returns an agent that does nothing until Run.
func New(options Options) *Agent {
	slots, each := divide(options.Memory, options.Slots)
	resources := spec.Resources{Platform: runtime.GOOS + "/" + runtime.GOARCH, Slots: slots, Memory: options.Memory}
	for _, share := range options.Shares {
		resources.Shares = append(resources.Shares, share.Dir)
	}
	self, news := options.Cluster.Self(), link.NewSignal()
	node := link.Node{ID: self.ID, Boot: rand.Text(), Name: self.Name, Addr: self.Addr, SpareDisks: len(options.Scratch.volumes) - 1, Resources: resources}
	return &Agent{
		Options: options, attemptMemory: each, name: self.Name, news: news, receipt: time.AfterFunc(receiptDelay, news.Notify), litter: link.NewSignal(), drained: make(chan struct{}),
		tracker: link.Tracker{Node: node},
		pool:    make(pool, slots), running: map[spec.AttemptID]*run{}, claims: map[string]*claim{}, heard: time.Now(),
	}
}

// Run follows the leaders until ctx ends. It returns once every worker has exited.
func (a *Agent) Run(ctx context.Context) {
	if err := a.History.RecordLost(); err != nil {
		a.Logger.Warn("the attempts that were lost when this node last died could not be recorded", "error", err)
	}
	crashed := a.Scratch.recover(ctx)
	a.mu.Lock()
	a.tracker.Crashed = crashed
	a.mu.Unlock()
	a.work.Go(func() { a.keepHouse(ctx) })
	a.work.Go(func() { a.guardDisks(ctx) })
	for ctx.Err() == nil {
		changed := a.Cluster.Changed()
		if leader, known := a.Cluster.Leader(); known {
			a.follow(ctx, leader)
		}
		select {
		case <-changed:
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
		}
	}
	a.work.Wait()
	closeAll(a.pool.release(nil))
}

// follow talks to one leader, until the link breaks or another node leads.
func (a *Agent) follow(ctx context.Context, leader cluster.Member) {
	term, stop := cluster.WhileLeads(ctx, a.Cluster, leader)
	defer stop()
	conn, err := a.Cluster.DialLink(term, leader.Addr)
	if err == nil {
		a.mu.Lock()
		a.tracker.Reconnect()
		a.mu.Unlock()
		err = link.Exchange(term, conn, func(orders link.Orders) { a.obey(ctx, orders) }, a.news, a.report)
	}
	a.Logger.Debug("the link to the leader ended", "leader", leader.Name, "error", err)
}

func (a *Agent) report() link.Report {
	free := a.Scratch.Free()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.receipt.Stop()
	a.owesReceipt = false
	a.tracker.Node.ScratchFree = free
	return a.tracker.Report()
}

func (a *Agent) obey(ctx context.Context, orders link.Orders) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if ctx.Err() != nil {
		return // The node is stopping, and the ledger still lists the attempts that this has ended.
	}
	a.heard = time.Now()
	changes, fresh := a.tracker.Apply(orders)
	if !fresh {
		return
	}
	a.steps, a.scratchFree = orders.Steps, max(orders.ScratchFree, 0)
	if a.steps == nil {
		a.steps = map[string]int{}
	}
	for _, id := range changes.Stop {
		a.running[id].cancel(nil)
	}
	for _, r := range a.running {
		if r.Attempt.Task.Kind == spec.KindReduce && a.steps[r.Job] == r.Attempt.Task.Step {
			a.offer(r, changes.Sources[r.Job])
		}
	}
	a.settleClaims()
	if orders.Drained {
		a.markDrained()
	}
	a.begin(ctx)
	if !a.owesReceipt {
		a.owesReceipt = true
		a.receipt.Reset(receiptDelay)
	}
	a.litter.Notify()
}

// Needs reports whether a job is running, as far as this node knows, or the node still works for it.
func (a *Agent) Needs(job string) bool {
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
	var running []spec.Attempt
	a.mu.Lock()
	for _, r := range a.running {
		if r.Job == job {
			running = append(running, r.record)
		}
	}
	a.mu.Unlock()
	// An attempt is recorded before it stops counting as running, so none falls between the two lists.
	return a.History.CopyAttempts(w, job, running)
}

// Load returns what the node offers, and how many slots are in use.
func (a *Agent) Load() (resources spec.Resources, running int) {
	free := a.Scratch.Free()
	a.mu.Lock()
	defer a.mu.Unlock()
	resources = a.tracker.Node.Resources
	resources.ScratchFree = free
	return resources, len(a.running)
}
