package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shuffled/shuffled/consensus"
)

// The leader runs keepMembers and keepVoters apart, since preparing a voter may take minutes
// and a newcomer learns who leads only once it is recorded.

func (c *Cluster) keepMembers(ctx context.Context, _ uint64) {
	deaths := deathWatch{}
	c.reconcile(ctx, func() (step, bool) { return nextMemberStep(c.standings(deaths), c.options.pace), false })
}

func (c *Cluster) keepVoters(ctx context.Context, _ uint64) {
	deaths := deathWatch{}
	c.reconcile(ctx, func() (step, bool) {
		all := c.standings(deaths)
		// Non-voters are asked how far they are only if the answer could matter.
		for i, s := range all {
			all[i].caughtUp = !s.Voter && s.healthy()
		}
		if next := nextVoterStep(all, c.options.pace); next.verb != promote {
			return next, false
		}
		c.checkCaughtUp(ctx, all)
		return nextVoterStep(all, c.options.pace), true
	})
}

// reconcile takes the steps that decide names. Events only hasten it: it also looks when nothing has happened,
// and soon, if decide says that it is impatient.
func (c *Cluster) reconcile(ctx context.Context, decide func() (next step, impatient bool)) {
	for ctx.Err() == nil {
		changed := c.Changed()
		next, impatient := decide()
		pause := c.options.pace.rejoin
		if next.verb != rest {
			err := c.take(ctx, next)
			if err == nil {
				continue
			} else if ctx.Err() == nil && !errors.Is(err, consensus.ErrNotLeader) {
				c.warnings.Warn("reconcile", "cannot change the members yet", "node", next.members[0].Name, "error", err)
			}
		} else if impatient {
			pause = c.options.pace.retry
		}
		wait(ctx, changed, pause)
	}
}

// A deathWatch holds, by ID, when each dead member was first seen dead.
type deathWatch map[string]time.Time

func (c *Cluster) standings(deaths deathWatch) []standing {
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
	all := make([]standing, len(members))
	for i, m := range members {
		_, unshared := c.book.unshared.Load(m.ID)
		all[i] = standing{Member: m, leader: m.ID == c.nodeID, recorded: inLog[m.ID], mayShare: !unshared}
		if !m.Alive {
			if deaths[m.ID].IsZero() {
				deaths[m.ID] = time.Now()
			}
			all[i].deadFor = time.Since(deaths[m.ID])
		}
	}
	return all
}

// checkCaughtUp asks those marked caughtUp whether they are. A follower hears of a commit a moment after the leader,
// so under load it is never quite level.
func (c *Cluster) checkCaughtUp(ctx context.Context, all []standing) {
	const lag = 128
	applied := c.log.Applied()
	var asking sync.WaitGroup
	for i, s := range all {
		if all[i].caughtUp = s.caughtUp && s.recorded; all[i].caughtUp {
			asking.Go(func() {
				theirs, err := c.hello(ctx, s.Addr)
				all[i].caughtUp = err == nil && theirs.Node == s.ID && theirs.Applied > 0 && theirs.Applied+lag >= applied
			})
		}
	}
	asking.Wait()
}

func (c *Cluster) take(ctx context.Context, next step) error {
	first := next.members[0].Member
	switch next.verb {
	case record:
		return c.log.Add(ctx, first.server())
	case forget:
		return c.log.Remove(ctx, first.ID)
	case demote:
		return c.log.Demote(ctx, first.ID)
	case handOver:
		return c.HandOver(ctx)
	default:
		return c.promote(ctx, next.members)
	}
}

// promote prepares all before it promotes any, so that an even count of voters lasts only a moment.
func (c *Cluster) promote(ctx context.Context, spares []standing) error {
	if err := c.prepare(ctx, spares); err != nil {
		return err
	}
	// Preparing may have taken long, and a sole voter that promotes a dead node has lost its majority.
	if c.checkCaughtUp(ctx, spares); len(filter(spares, func(s standing) bool { return s.caughtUp })) < len(spares) {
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

func (c *Cluster) prepare(ctx context.Context, spares []standing) error {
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
		if !wait(ctx, changed, c.options.pace.rejoin) {
			return false
		}
	}
	return true
}
