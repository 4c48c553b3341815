package node

import (
	"context"
	"time"

	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/node/internal/blobs"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

const (
	housekeeping = 2 * time.Second
	// unclaimed is how long blobs wait for their job to be submitted.
	unclaimed = time.Hour
)

// inventory is what the replicated state says of the files that a node may remove.
type inventory struct {
	ended map[string]bool
	// time is that of the last fact. A job that was running before forgotten, and is now unknown, has been forgotten.
	time, forgotten time.Time
}

func (n *Node) takeInventory() inventory {
	inv := inventory{ended: map[string]bool{}}
	n.machine.With(func(st *state.State) {
		for _, status := range st.Finished {
			inv.ended[status.ID] = true
		}
		if inv.time = st.Time; len(st.Finished) == spec.MaxFinishedJobs {
			inv.forgotten = st.Finished[0].Ended
		}
	})
	return inv
}

// keepHouse makes the data directory follow the replicated state. It goes by that and not by events,
// so it also catches up with what happened while the node was down.
func (n *Node) keepHouse() {
	ticker := time.NewTicker(housekeeping)
	defer ticker.Stop()
	for {
		changed := n.peers.Changed()
		n.leader.DeadByGossip()
		select {
		case <-changed:
		case <-ticker.C:
			n.discard(n.takeInventory())
			n.replenish()
		case <-n.life.Done():
			return
		}
	}
}

// discard removes the blobs of jobs that have ended or were never accepted, and the history of forgotten jobs.
// This node's state may be far behind, so a job's absence from it proves nothing until it shows a later time.
func (n *Node) discard(inv inventory) {
	remove := func(job string, remove func(string) error) {
		if n.running(job) {
			return
		}
		if err := remove(job); err != nil {
			n.logger.Warn("could not remove a finished job's files", "job", job, "error", err)
		}
	}
	for job, changed := range n.blobs.Jobs() {
		if inv.ended[job] || min(inv.time.Sub(changed), time.Since(changed)) > unclaimed {
			remove(job, n.blobs.Remove)
		}
	}
	for job, changed := range n.history.Jobs() {
		if !inv.ended[job] && changed.Before(inv.forgotten) {
			remove(job, n.history.Remove)
		}
	}
}

// replenish gives a voter the blobs that were stored while it was away or slow.
func (n *Node) replenish() {
	leader, known := n.peers.Leader()
	if !known || !n.peers.Self().Voter {
		return
	}
	for job, hashes := range n.machine.RequiredBlobs {
		if err := n.blobs.Fetch(n.life, job, blobs.Pull{Hashes: hashes, From: leader.ID}); err != nil {
			n.logger.Debug("could not fetch a job's files", "job", job, "error", err)
			return
		}
	}
}

// equip gives a node every active job's blobs, before it may vote.
func (n *Node) equip(ctx context.Context, m cluster.Member) error {
	select {
	case <-n.assembled:
	case <-ctx.Done():
		return ctx.Err()
	}
	for job, hashes := range n.machine.RequiredBlobs {
		if err := n.blobs.Send(ctx, m, job, hashes); err != nil && n.running(job) {
			return err
		}
	}
	return nil
}
