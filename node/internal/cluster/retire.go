package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/consensus"
)

// HandOver hands leadership to a healthy voter. It does nothing on a node that does not lead.
func (c *Cluster) HandOver(ctx context.Context) error {
	err := errors.New("no other voter can lead")
	for _, successor := range c.Members() {
		if c.log.Leader() != c.nodeID {
			return nil
		}
		if successor.Voter && successor.Alive && !successor.retiring && successor.ID != c.nodeID {
			if err = c.log.TransferLeadership(ctx, successor.ID); err == nil {
				return nil
			}
		}
	}
	if c.log.Leader() != c.nodeID {
		return nil
	} else if errors.Is(err, consensus.ErrNotLeader) {
		return fmt.Errorf("another hand-over is under way: %w", err)
	}
	return err
}

// Retire prepares the node to leave: it hands over leadership, and its vote too if a non-voter can take it. It returns when
// nothing more can be handed over, which for a lone node is at once. Only a restart undoes it.
func (c *Cluster) Retire(ctx context.Context) error {
	c.retiring.Store(true)
	gossip := c.gossip.Load()
	if gossip == nil {
		return nil
	}
	c.changed.Notify()
	if err := gossip.SetMeta(c.meta()); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, c.options.timing.retire)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	if c.waitUntil(waiting, func() bool { return mayLeave(c.Members(), c.nodeID, c.log.Leader()) }) {
		return nil
	}
	c.waitUntil(ctx, func() bool { return c.ctx.Err() != nil || !mustStay(c.Members(), c.nodeID) })
	if ctx.Err() == nil && c.Self().Voter {
		c.logger.Warn("leaving before another node has taken this one's vote")
	}
	return ctx.Err()
}

// mustStay reports whether the majority depends on the retiring node's vote, and a spare could yet take it.
func mustStay(members []Member, selfID string) bool {
	self, _ := find(members, selfID)
	return self.Voter && quorumMargin(members) == 0 && slices.ContainsFunc(members, func(m Member) bool { return m.Alive && !m.retiring && !m.Voter })
}

// mayLeave reports whether the retiring node has nothing more to hand over, or nobody to hand it to.
func mayLeave(members []Member, selfID, leaderID string) bool {
	self, _ := find(members, selfID)
	healthy := filter(members, func(m Member) bool { return m.Alive && !m.retiring })
	spares := filter(healthy, func(m Member) bool { return !m.Voter })
	voters := filter(members, func(m Member) bool { return m.Voter })
	switch {
	case !self.Voter || quorumMargin(members) < 0:
		return true
	case len(voters)%2 == 0: // a replacement is half done
		return false
	case len(healthy) == 0:
		return true
	}
	// Until the next leader has won its election, it may need this node's vote.
	return len(spares) == 0 && leaderID != selfID && leaderID != ""
}
