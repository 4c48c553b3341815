// Package leader holds what only the leader of a real cluster does: it checks a submitted job against the members,
// replicates the job's files, and lists the nodes. Scheduling itself is in internal/sched/driver.
//
// Read submit.go first. A Leader is safe for concurrent use.
package leader

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shuffled/shuffled/internal/sched/driver"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/node/internal/blobs"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

// Leader does the work of the cluster's leader. Every node has one, which is idle unless that node leads.
type Leader struct {
	driver.Leader
	Cluster *cluster.Cluster
	Blobs   *blobs.Store
	// Defaults are the settings for jobs that do not give them.
	Defaults spec.Settings
	// CheckPaths asks every node whether it sees the same files as the client. It returns the difference, or "", by the ID of
	// each node that answers.
	CheckPaths func(context.Context, []spec.PathCheck) map[string]string

	lastHandOver atomic.Pointer[time.Time]
	// seen holds the members that gossip has shown alive, so that one which is merely slow to start is not suspected.
	seen sync.Map
}

// DeadByGossip tells, by member ID, whether gossip has shown the member alive and now shows it dead. Every node calls it when
// the members change, so that a new leader knows of deaths from before its term.
func (l *Leader) DeadByGossip() map[string]bool {
	suspects := map[string]bool{}
	for _, member := range l.Cluster.Members() {
		if member.Alive {
			l.seen.Store(member.ID, true)
		}
		_, seen := l.seen.Load(member.ID)
		suspects[member.ID] = seen && !member.Alive
	}
	return suspects
}

// Unlinked counts the voters that gossip holds alive, but that have no link to this leader. Gossip takes seconds to
// notice a crash, and an operator who replaces one voter after another must not be told that the last is back.
func (l *Leader) Unlinked() (voters int) {
	for _, member := range l.Cluster.Members() {
		if member.Voter && member.Alive && !l.Linked(member.ID) {
			voters++
		}
	}
	return voters
}

// Nodes lists the members by name. Outside a term it knows only what gossip and Raft say of them.
func (l *Leader) Nodes() []spec.Node {
	reported, leading := l.Reported(), l.Leading()
	var nodes []spec.Node
	for _, member := range l.Cluster.Members() {
		node, known := reported[member.ID]
		if !known {
			node = spec.Node{Name: member.Name, Addr: member.Addr, State: spec.Alive}
		}
		if !member.Alive {
			node.State, node.Running = spec.Dead, 0
		}
		node.Voter, node.Leader = member.Voter, leading && member.ID == l.Cluster.Self().ID
		nodes = append(nodes, node)
	}
	slices.SortStableFunc(nodes, func(a, b spec.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}
