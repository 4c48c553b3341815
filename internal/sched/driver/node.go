package driver

import (
	"context"
	"crypto/rand"
	"iter"
	"net"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/exec/agent"
	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

const (
	// ackDelay is how long a node waits before it acknowledges orders, so that one report can carry both the
	// acknowledgement and the result of a short attempt.
	ackDelay = 10 * time.Millisecond
	// drainTimeout is how long a draining node waits for a leader. Without one, no result could be recorded anyway.
	drainTimeout = 4 * time.Second
)

// Node is a node's end of its link to the leader. It has the agent carry out the leader's orders, and reports back.
type Node struct {
	agent       *agent.Agent
	reportDue   wake.Signal
	ackTimer    *time.Timer
	drained     context.Context
	markDrained func()

	mu      sync.Mutex      // taken before the agent's lock
	ctx     context.Context // that of Run
	tracker link.Tracker
	// jobs is the number of running jobs, as of the last orders.
	jobs        int
	lastHeard   time.Time
	ackTimerSet bool
}

// NewNode returns a node that does nothing until Run.
func NewNode(id, addr string, a *agent.Agent) *Node {
	n := &Node{agent: a, reportDue: wake.NewSignal(), lastHeard: time.Now()}
	n.ackTimer = time.AfterFunc(ackDelay, n.reportDue.Notify)
	n.drained, n.markDrained = context.WithCancel(context.Background())
	resources, _ := a.Load()
	n.tracker.Node = link.Node{ID: id, Boot: rand.Text(), Name: a.Name, Addr: addr, SpareDisks: a.Scratch.Folders() - 1, Resources: resources}
	return n
}

// Run opens the agent, and calls connect again and again until ctx ends. Connect must dial the leader and pass the
// connection to Follow. Run returns once every worker has exited.
func (n *Node) Run(ctx context.Context, connect func()) {
	var crashed []link.Crash
	n.agent.Open(ctx, func(job string, id spec.AttemptID) { crashed = append(crashed, link.Crash{Job: job, ID: id}) })
	defer n.agent.Close()
	n.mu.Lock()
	n.ctx, n.tracker.Crashed = ctx, crashed
	n.mu.Unlock()
	for ctx.Err() == nil {
		connect()
	}
}

// Follow exchanges reports and orders with one leader, until the connection breaks or ctx ends.
func (n *Node) Follow(ctx context.Context, conn net.Conn) error {
	n.mu.Lock()
	n.tracker.Reconnect()
	n.mu.Unlock()
	return link.Exchange(ctx, conn, n.apply, n.reportDue, n.report)
}

func (n *Node) report() link.Report {
	free := n.agent.Scratch.Free()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ackTimer.Stop()
	n.ackTimerSet, n.tracker.Node.ScratchFree = false, free
	return n.tracker.Report()
}

func (n *Node) apply(orders link.Orders) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lastHeard = time.Now()
	changes, fresh := n.tracker.Apply(orders)
	if !fresh {
		return
	}
	for _, id := range changes.Stop {
		n.agent.Stop(id)
	}
	n.agent.SetJobs(orders.Steps, changes.Sources, max(orders.ScratchFree, 0))
	if n.jobs = len(orders.Steps); orders.Drained {
		n.markDrained()
	}
	n.fillSlots()
	if !n.ackTimerSet {
		n.ackTimerSet = true
		n.ackTimer.Reset(ackDelay)
	}
}

// fillSlots starts waiting attempts while slots are free. The caller holds the lock.
func (n *Node) fillSlots() {
	for n.ctx.Err() == nil {
		order, ok := n.tracker.Next()
		if !ok {
			return
		}
		var completions iter.Seq[spec.Source]
		if order.Attempt.Task.Kind == spec.KindReduce {
			completions = n.tracker.Sources(order.Job)
		}
		n.agent.Start(n.ctx, order, completions, n)
	}
}

// Progress implements [agent.Listener].
func (n *Node) Progress(id spec.AttemptID, progress spec.Progress, copied bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.tracker.Advance(id, progress)
	if copied {
		n.reportDue.Notify() // From now on the reducer needs no map, and must not be preempted for one.
	}
}

// FetchFailed implements [agent.Listener].
func (n *Node) FetchFailed(id spec.AttemptID, failure spec.FetchFailure) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.tracker.ReportFetchFailure(id, failure)
	n.reportDue.Notify()
}

// Finished implements [agent.Listener].
func (n *Node) Finished(id spec.AttemptID, result spec.Result) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return // The attempt ended because the node is stopping, which must not count as a failure of its task.
	}
	n.tracker.Finish(id, result)
	n.fillSlots()
	n.reportDue.Notify()
}

// Drain asks the leader for no more work, and returns once the node's attempts have ended and no reducer needs its map output.
func (n *Node) Drain(ctx context.Context) error {
	for {
		n.mu.Lock()
		n.tracker.Node.Draining = true
		if n.jobs+n.tracker.Running() == 0 || time.Since(n.lastHeard) > drainTimeout {
			n.markDrained()
		}
		n.mu.Unlock()
		n.reportDue.Notify()
		select {
		case <-n.drained.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Draining reports whether Drain has been called.
func (n *Node) Draining() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tracker.Node.Draining
}
