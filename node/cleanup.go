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
	// orphanAge is how long uploaded blobs are kept if their job is never submitted.
	orphanAge = time.Hour
)

// finishedJobs is what the replicated state says of finished jobs, from which a node decides which files to remove.
type finishedJobs struct {
	ended map[string]bool
	// time is that of the last fact in the log. forgotten is when the oldest job that is still remembered ended, or zero if
	// none has been forgotten yet.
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

// cleanUp removes the files of finished jobs and fetches those of active ones, until the node stops. It compares the data
// directory with the replicated state rather than reacting to events, so it also catches up with what happened while the node
// was down.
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
			n.removeUncollected()
			n.fetchMissingBlobs()
		case <-n.ctx.Done():
			return
		}
	}
}

// removeOldFiles removes the blobs of jobs that have ended or were never accepted, and the history of forgotten jobs. This
// node's copy of the state may be far behind, so a job that is missing from it counts as gone only if the state is newer than
// the job's files.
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

// fetchMissingBlobs fetches, on a voter, the blobs of active jobs that were replicated while it was down or slow.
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

// sendActiveBlobs copies the blobs of all active jobs to a node. The cluster calls it before it makes that node a voter.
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
