// Package driver connects the pure scheduler to the world, for a cluster and for a job that runs on one machine alike.
// A Leader gives the scheduler a clock, a log and links to the nodes. A Node is the other end of such a link.
//
// Read leader.go first, then node.go. Both types are safe for concurrent use.
package driver

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/scheduler"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

const (
	tick = 100 * time.Millisecond
	// maxBatch keeps an entry of the log well under Raft's suggested size.
	maxBatch = 256
)

// ErrNotLeading is returned for a request that reaches a node outside its term.
var ErrNotLeading = spec.Failf(spec.CauseUnavailable, "the cluster is electing a leader")

// Log is where facts are recorded: Raft's log on a cluster, and a function call on one machine.
type Log interface {
	// Propose returns once the entry has been applied to the Machine, with the Machine's answer.
	Propose(ctx context.Context, entry []byte) ([]byte, error)
	// VerifyLeader returns an error unless this node still leads.
	VerifyLeader(ctx context.Context) error
}

// Leader runs the scheduler while its node leads, and is idle between terms.
type Leader struct {
	// Name is the node's name.
	Name    string
	Log     Log
	Machine *state.Machine
	// Suspects, if set, tells by node ID whether gossip has seen the node die.
	Suspects func() map[string]bool
	// Survivors, if set, lists the IDs of the nodes that may still run attempts of earlier terms. It is called as a term begins.
	Survivors func() []string
	Logger    *slog.Logger

	current atomic.Pointer[term]
}

// term is the scheduler of one term of leadership, and its queues. The Machine's lock guards all fields but ctx and
// proposalDue.
type term struct {
	ctx         context.Context
	proposalDue wake.Signal

	scheduler *scheduler.Scheduler
	clock     clock
	pending   []state.Fact
	links     map[string]*mailbox
	jobEnded  wake.Broadcast
}

// mailbox holds a node's latest orders until its link sends them. Later orders make earlier ones needless.
type mailbox struct {
	orders atomic.Pointer[link.Orders]
	ready  wake.Signal
}

// clock is a time that stands still while this process is paused, so that a leader that got no CPU does not take all nodes for
// dead.
type clock struct{ read, now time.Time }

func (c *clock) advance() time.Time {
	now := time.Now()
	c.read, c.now = now, c.now.Add(min(now.Sub(c.read), 5*tick))
	return c.now
}

// Lead runs the scheduler for the term with the given number, until ctx ends. The Machine must have applied every fact of
// earlier terms.
func (l *Leader) Lead(ctx context.Context, number uint64) {
	if !l.upgradeJobs(ctx) {
		return
	}
	var survivors []string
	if l.Survivors != nil {
		survivors = l.Survivors()
	}
	now := time.Now()
	t := &term{ctx: ctx, proposalDue: wake.NewSignal(), clock: clock{now, now}, links: map[string]*mailbox{}}
	l.Machine.Observe(func(st *state.State) func(state.Batch) {
		t.scheduler = scheduler.New(st, number, now, survivors)
		if len(st.Active) > 0 {
			t.pending = []state.Fact{{Elected: l.Name}}
		}
		return func(batch state.Batch) { l.onApplied(t, st, batch) }
	})
	l.current.Store(t)
	defer l.Machine.Observe(func(*state.State) func(state.Batch) { return nil })
	defer l.current.Store(nil)

	var proposer sync.WaitGroup
	defer proposer.Wait()
	proposer.Go(func() { l.propose(t) })
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		var suspects map[string]bool
		if l.Suspects != nil {
			suspects = l.Suspects()
		}
		l.handleEvent(t, func(now time.Time) {
			for id, suspected := range suspects {
				t.scheduler.Suspect(id, suspected)
			}
			t.scheduler.Tick(now)
		})
		t.proposalDue.Notify()
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (l *Leader) onApplied(t *term, st *state.State, batch state.Batch) {
	t.scheduler.Applied(t.clock.advance(), batch.Facts)
	t.dispatch()
	for _, fact := range batch.Facts {
		if n := len(st.Finished); n > 0 && st.Job(fact.Job) == nil && st.Finished[n-1].Ended.Equal(batch.Time) {
			t.jobEnded.Notify()
			return
		}
	}
}

// inTerm calls f under the Machine's lock, unless the term has ended. After that the state changes without the term's scheduler
// being told, so the scheduler must not be used.
func (l *Leader) inTerm(t *term, f func()) (called bool) {
	l.Machine.With(func(*state.State) {
		if called = t.ctx.Err() == nil; called {
			f()
		}
	})
	return called
}

// handleEvent gives the scheduler an event, and carries out what it then decides.
func (l *Leader) handleEvent(t *term, event func(now time.Time)) {
	l.inTerm(t, func() {
		event(t.clock.advance())
		t.dispatch()
	})
}

func (t *term) dispatch() {
	decisions := t.scheduler.Decide()
	if t.pending = append(t.pending, decisions.Facts...); decisions.Urgent || len(t.pending) >= maxBatch {
		t.proposalDue.Notify()
	}
	for id, orders := range decisions.Orders {
		if box := t.links[id]; box != nil {
			box.orders.Store(&orders)
			box.ready.Notify()
		}
	}
}

// propose writes pending facts to the log, one batch at a time. Facts that gather meanwhile form the next batch, which goes at
// once if the scheduler calls it urgent, and otherwise at the next tick.
func (l *Leader) propose(t *term) {
	for {
		select {
		case <-t.proposalDue:
		case <-t.ctx.Done():
			return
		}
		var facts []state.Fact
		l.Machine.With(func(*state.State) { facts = t.pending[:min(len(t.pending), maxBatch)] })
		if len(facts) == 0 {
			continue
		}
		if _, err := l.record(t.ctx, facts...); err != nil {
			l.Logger.Debug("facts were not recorded", "error", err)
			continue // They are still pending, so the next tick rings again.
		}
		l.inTerm(t, func() {
			if t.pending = t.pending[len(facts):]; len(facts) == maxBatch {
				t.proposalDue.Notify()
			}
		})
	}
}

// record returns once the facts are applied on this node, with the state's refusal if there was one.
func (l *Leader) record(ctx context.Context, facts ...state.Fact) (refusal string, err error) {
	entry, err := state.Encode(state.Batch{Time: time.Now().UTC(), Facts: facts})
	if err != nil {
		return "", err
	}
	answer, err := l.Log.Propose(ctx, entry)
	if err != nil {
		return "", spec.Failf(spec.CauseUnavailable, "the leader could not reach a majority of the voters, or write to its data directory: %v", err)
	}
	return string(answer), nil
}

// Await waits a moment for this node's term to begin, and reports whether it has. Other nodes learn that a node has won an
// election, and send it requests, just before it is ready to lead.
func (l *Leader) Await() bool {
	for range 250 {
		if l.current.Load() != nil {
			return true
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

// Serve talks to a node until the link breaks or the term ends.
func (l *Leader) Serve(conn net.Conn) {
	l.Await()
	t := l.current.Load()
	if t == nil {
		_ = conn.Close()
		return
	}
	box, id := &mailbox{ready: wake.NewSignal()}, ""
	receive := func(report link.Report) {
		l.handleEvent(t, func(now time.Time) {
			// After a node reconnects, a late report may still come on its old link. The link that was first heard from last is
			// the one in use. If that is the old one, it soon closes, and the new one takes over with its next report.
			if id == "" || t.links[id] == nil {
				id, t.links[report.Node.ID] = report.Node.ID, box
			}
			if t.links[id] == box {
				t.scheduler.Report(now, report)
			}
		})
	}
	send := func() link.Orders {
		if orders := box.orders.Swap(nil); orders != nil {
			return *orders
		}
		return link.Orders{} // A heartbeat: nothing is older than this.
	}
	err := link.Exchange(t.ctx, conn, receive, box.ready, send)
	l.Logger.Debug("a node's link ended", "node", id, "error", err)
	l.Machine.With(func(*state.State) {
		if t.links[id] == box {
			delete(t.links, id)
		}
	})
}

// upgradeJobs restarts the unfinished jobs that a release with another protocol version began. It returns false if the term
// ends first. It runs before the term's scheduler is made, so that the scheduler never sees progress made by another version.
func (l *Leader) upgradeJobs(ctx context.Context) bool {
	for {
		var outdated bool
		if l.Machine.With(func(st *state.State) { outdated = st.Outdated() }); !outdated {
			return true
		}
		_, err := l.record(ctx, state.Fact{Upgraded: spec.Protocol})
		if err == nil {
			return true
		}
		l.Logger.Debug("the upgrade of the jobs was not recorded", "error", err)
		if !wake.Sleep(ctx, tick) {
			return false
		}
	}
}
