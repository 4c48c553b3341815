package leader

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// Leading reports whether this node is in a term.
func (l *Leader) Leading() bool { return l.current.Load() != nil }

// Status finds a job by its ID or key. It waits up to patience for a job that has not ended to do so.
func (l *Leader) Status(ctx context.Context, name string, patience time.Duration) (spec.Status, error) {
	t := l.current.Load()
	if t == nil {
		return spec.Status{}, ErrNotLeading
	}
	waiting, stop := context.WithTimeout(ctx, patience)
	defer stop()
	for {
		var status spec.Status
		var found bool
		var ended <-chan struct{}
		leads := l.during(t, func() {
			status, found = t.scheduler.Status(name)
			ended = t.ended
		})
		switch {
		// A leader that was frozen or cut off may not know yet that another has accepted the job.
		case !leads || !found && l.Cluster.VerifyLeader(ctx) != nil:
			return spec.Status{}, ErrNotLeading
		case !found:
			return status, spec.Failf(spec.CauseRequest, "no job has the ID %q: `shuffled jobs` lists them, and the cluster remembers the last %d", name, spec.MaxFinishedJobs)
		case status.State.Ended() || waiting.Err() != nil:
			return status, nil
		}
		select {
		case <-ended:
		case <-t.ctx.Done():
		case <-waiting.Done():
		}
	}
}

// Cancel stops a job, unless it has committed or ended.
func (l *Leader) Cancel(ctx context.Context, name string) (spec.Status, error) {
	status, err := l.Status(ctx, name, 0)
	if err != nil || status.State.Ended() {
		return status, err
	}
	if _, err := l.record(ctx, state.Fact{Job: status.ID, Stopped: &state.Stop{}}); err != nil {
		return status, err
	}
	return l.Status(ctx, status.ID, 0)
}

// Unlinked counts the voters that gossip holds alive, but that have no link to this leader. Gossip takes seconds to
// notice a crash, and an operator who replaces one voter after another must not be told that the last is back.
func (l *Leader) Unlinked() (voters int) {
	t, members := l.current.Load(), l.Cluster.Members()
	l.Machine.With(func(*state.State) {
		for _, member := range members {
			if member.Voter && member.Alive && (t == nil || t.links[member.ID] == nil) {
				voters++
			}
		}
	})
	return voters
}

// Nodes lists the members by name. Outside a term it knows only what gossip and Raft say of them.
func (l *Leader) Nodes() []spec.Node {
	var reported map[string]spec.Node
	t := l.current.Load()
	if t != nil {
		l.during(t, func() { reported = t.scheduler.Nodes() })
	}
	var nodes []spec.Node
	for _, member := range l.Cluster.Members() {
		node, known := reported[member.ID]
		if !known {
			node = spec.Node{Name: member.Name, Addr: member.Addr, State: spec.Alive}
		}
		if !member.Alive {
			node.State, node.Running = spec.Dead, 0
		}
		node.Voter, node.Leader = member.Voter, t != nil && member.ID == l.Cluster.Self().ID
		nodes = append(nodes, node)
	}
	slices.SortStableFunc(nodes, func(a, b spec.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}
