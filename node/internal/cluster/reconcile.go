package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

// The leader runs reconcileMembers and reconcileVoters in separate goroutines. Preparing a voter may take minutes, and must
// not delay adding a new node, which learns who leads only once it is added.

func (c *Cluster) reconcileMembers(ctx context.Context, _ uint64) {
	deaths := deathTimes{}
	c.reconcile(ctx, func() (step, bool) { return nextMemberStep(c.memberStates(deaths), c.options.timing), false })
}

func (c *Cluster) reconcileVoters(ctx context.Context, _ uint64) {
	deaths := deathTimes{}
	c.reconcile(ctx, func() (step, bool) {
		all := c.memberStates(deaths)
		// First assume that all non-voters have caught up, and ask them only if one would then be promoted.
		for i, s := range all {
			all[i].caughtUp = !s.Voter && s.healthy()
		}
		if next := nextVoterStep(all, c.options.timing); next.action != promote {
			return next, false
		}
		c.checkCaughtUp(ctx, all)
		return nextVoterStep(all, c.options.timing), true
	})
}

// reconcile carries out the steps that decide returns. It calls decide after every change of membership, and also
// periodically, with a shorter period if decide returned retrySoon.
func (c *Cluster) reconcile(ctx context.Context, decide func() (next step, retrySoon bool)) {
	for ctx.Err() == nil {
		changed := c.Changed()
		next, retrySoon := decide()
		pause := c.options.timing.rejoin
		if next.action != noAction {
			err := c.execute(ctx, next)
			if err == nil {
				continue
			} else if ctx.Err() == nil && !errors.Is(err, consensus.ErrNotLeader) {
				c.warnings.Warn("reconcile", "cannot change the members yet", "node", next.members[0].Name, "error", err)
			}
		} else if retrySoon {
			pause = c.options.timing.retry
		}
		wake.Wait(ctx, changed, pause)
	}
}

// A deathTimes holds, by ID, when each dead member was first seen dead.
type deathTimes map[string]time.Time

func (c *Cluster) memberStates(deaths deathTimes) []memberState {
	inLog := map[string]bool{}
	for _, server := range c.log.Servers() {
		inLog[server.ID] = true
	}
	members := c.Members()
	for id := range deaths {
		if m, known := find(members, id); !known || m.Alive {
			delete(deaths, id)
		}
	}
	all := make([]memberState, len(members))
	for i, m := range members {
		_, withoutShares := c.book.withoutShares.Load(m.ID)
		all[i] = memberState{Member: m, leader: m.ID == c.nodeID, inLog: inLog[m.ID], mayShare: !withoutShares}
		if !m.Alive {
			if deaths[m.ID].IsZero() {
				deaths[m.ID] = time.Now()
			}
			all[i].deadFor = time.Since(deaths[m.ID])
		}
	}
	return all
}

// checkCaughtUp asks each member marked caughtUp for its applied index, and clears the mark if it is behind. A small lag is
// allowed, because under load a follower always trails the leader.
func (c *Cluster) checkCaughtUp(ctx context.Context, all []memberState) {
	const lag = 128
	applied := c.log.Applied()
	var asking sync.WaitGroup
	for i, s := range all {
		if all[i].caughtUp = s.caughtUp && s.inLog; all[i].caughtUp {
			asking.Go(func() {
				theirs, err := c.hello(ctx, s.Addr)
				all[i].caughtUp = err == nil && theirs.Node == s.ID && theirs.Applied > 0 && theirs.Applied+lag >= applied
			})
		}
	}
	asking.Wait()
}

func (c *Cluster) execute(ctx context.Context, next step) error {
	first := next.members[0].Member
	switch next.action {
	case addMember:
		return c.log.Add(ctx, first.server())
	case forget:
		return c.log.Remove(ctx, first.ID)
	case demote:
		return c.log.Demote(ctx, first.ID)
	case transferLeadership:
		return c.HandOver(ctx)
	default:
		return c.promote(ctx, next.members)
	}
}

// promote prepares all the spares before it promotes any, so that the number of voters is even only briefly.
func (c *Cluster) promote(ctx context.Context, spares []memberState) error {
	if err := c.prepare(ctx, spares); err != nil {
		return err
	}
	// Preparing may have taken long, and a sole voter that promotes a dead node has lost its majority.
	if c.checkCaughtUp(ctx, spares); len(filter(spares, func(s memberState) bool { return s.caughtUp })) < len(spares) {
		return errors.New("a node fell behind while it was prepared to vote")
	}
	for _, spare := range spares {
		spare.Voter = true
		if err := c.log.Add(ctx, spare.server()); err != nil {
			return err
		}
	}
	return c.prepare(ctx, spares)
}

func (c *Cluster) prepare(ctx context.Context, spares []memberState) error {
	for _, spare := range spares {
		if err := c.prepareWhileAlive(ctx, spare.Member); err != nil {
			return fmt.Errorf("prepare %s to vote: %w", spare.Name, err)
		}
	}
	return nil
}

func (c *Cluster) prepareWhileAlive(ctx context.Context, m Member) error {
	if c.options.Prepare == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.running.Go(func() {
		defer cancel()
		c.waitUntil(ctx, func() bool { now, _ := find(c.Members(), m.ID); return !now.Alive })
	})
	return c.options.Prepare(ctx, m)
}

// waitUntil returns false if ctx ends before the condition holds.
func (c *Cluster) waitUntil(ctx context.Context, condition func() bool) bool {
	for changed := c.Changed(); !condition(); changed = c.Changed() {
		if !wake.Wait(ctx, changed, c.options.timing.rejoin) {
			return false
		}
	}
	return true
}
