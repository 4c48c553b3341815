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
	cleanupInterval = 2 * time.Second
	// orphanAge is how long blobs wait for their job to be submitted.
	orphanAge = time.Hour
)

// finishedJobs is what the replicated state says of the files that a node may remove.
type finishedJobs struct {
	ended map[string]bool
	// time is that of the last fact. A job that was running before forgotten, and is now unknown, has been forgotten.
	time, forgotten time.Time
}

func (n *Node) listFinishedJobs() finishedJobs {
	finished := finishedJobs{ended: map[string]bool{}}
	n.machine.With(func(st *state.State) {
		for _, status := range st.Finished {
			finished.ended[status.ID] = true
		}
		if finished.time = st.Time; len(st.Finished) == spec.MaxFinishedJobs {
			finished.forgotten = st.Finished[0].Ended
		}
	})
	return finished
}

// cleanUp makes the data directory follow the replicated state. It goes by that and not by events,
// so it also catches up with what happened while the node was down.
func (n *Node) cleanUp() {
	ticker := time.NewTicker(cleanupInterval)
	defer ticker.Stop()
	for {
		changed := n.peers.Changed()
		n.leader.DeadByGossip()
		select {
		case <-changed:
		case <-ticker.C:
			n.removeOldFiles(n.listFinishedJobs())
			n.fetchMissingBlobs()
		case <-n.ctx.Done():
			return
		}
	}
}

// removeOldFiles removes the blobs of jobs that have ended or were never accepted, and the history of forgotten jobs.
// This node's state may be far behind, so a job's absence from it proves nothing until it shows a later time.
func (n *Node) removeOldFiles(finished finishedJobs) {
	remove := func(job string, remove func(string) error) {
		if n.running(job) {
			return
		}
		if err := remove(job); err != nil {
			n.logger.Warn("could not remove a finished job's files", "job", job, "error", err)
		}
	}
	for job, changed := range n.blobs.Jobs() {
		if finished.ended[job] || min(finished.time.Sub(changed), time.Since(changed)) > orphanAge {
			remove(job, n.blobs.Remove)
		}
	}
	for job, changed := range n.history.Jobs() {
		if !finished.ended[job] && changed.Before(finished.forgotten) {
			remove(job, n.history.Remove)
		}
	}
}

// fetchMissingBlobs gives a voter the blobs that were stored while it was away or slow.
func (n *Node) fetchMissingBlobs() {
	leader, known := n.peers.Leader()
	if !known || !n.peers.Self().Voter {
		return
	}
	for job, hashes := range n.machine.RequiredBlobs {
		if err := n.blobs.Fetch(n.ctx, job, blobs.Pull{Hashes: hashes, From: leader.ID}); err != nil {
			n.logger.Debug("could not fetch a job's files", "job", job, "error", err)
			return
		}
	}
}

// sendActiveBlobs gives a node every active job's blobs, before it may vote.
func (n *Node) sendActiveBlobs(ctx context.Context, m cluster.Member) error {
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
