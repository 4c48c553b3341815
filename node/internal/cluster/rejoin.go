package cluster

import (
	"slices"
	"sync"

	"github.com/shuffled/shuffled/internal/sys/wake"
)

// rejoin keeps trying to reach the seeds and the members that seem dead, until the Cluster closes. Gossip alone does not
// recover from a partition once each side considers the other dead.
func (c *Cluster) rejoin() {
	if c.gossip.Load() == nil {
		return
	}
	// seeds maps a seed to the node that answered there: a seed may be a name, or another address of the node.
	var seeds, calling sync.Map
	for {
		members := c.Members()
		missing := filter(c.options.Config.Join, func(seed string) bool {
			id, _ := seeds.Load(seed)
			return !slices.ContainsFunc(members, func(m Member) bool { return m.Alive && m.ID == id })
		})
		for _, m := range members {
			if !m.Alive {
				missing = append(missing, m.Addr)
			}
		}
		for _, addr := range missing {
			// Each call has a goroutine of its own, so a silent address holds up no other.
			if _, busy := calling.LoadOrStore(addr, true); !busy {
				c.running.Go(func() {
					defer calling.Delete(addr)
					if id := c.exchangeGossip(addr); slices.Contains(c.options.Config.Join, addr) {
						seeds.Store(addr, id)
					}
				})
			}
		}
		if !wake.Sleep(c.ctx, c.options.timing.rejoin) {
			return
		}
	}
}

// exchangeGossip exchanges gossip with the node at addr, and returns its ID, or "" if that failed.
func (c *Cluster) exchangeGossip(addr string) string {
	theirs, err := c.hello(c.ctx, addr)
	if needsOperator(err) {
		c.warnings.Warn(addr, "cannot join a node", "addr", addr, "reason", err)
	}
	if err != nil || theirs.Cluster == "" || theirs.Node != c.nodeID && c.gossip.Load().Join(addr) != nil {
		return ""
	}
	return theirs.Node
}
