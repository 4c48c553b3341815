package cluster

import "time"

// leaderlessWarning is how long the cluster may have no leader before a warning is logged.
const leaderlessWarning = 5 * time.Second

// logChanges logs each change of the members and the leader once, in place of the libraries' many lines.
func (c *Cluster) logChanges() {
	var before []Member
	var leaderBefore string
	led := time.Now()
	c.waitUntil(c.ctx, func() bool {
		members := c.Members()
		c.logMemberChanges(before, members)
		leader, known := find(members, c.log.Leader())
		if known && leader.ID != leaderBefore {
			c.logger.Info("a node leads", "node", leader.Name)
		}
		if known || c.ID() == "" {
			led = time.Now()
		} else if time.Since(led) > leaderlessWarning {
			c.warnLeaderless(members)
		}
		before, leaderBefore = members, leader.ID
		return false
	})
}

func (c *Cluster) logMemberChanges(before, now []Member) {
	for _, m := range now {
		was, known := find(before, m.ID)
		switch {
		case m.ID == c.nodeID:
		case m.Alive && (!was.Alive || m.Addr != was.Addr):
			c.logger.Info("a node is alive", "node", m.Name, "addr", m.Addr)
		case !m.Alive && was.retiring:
			c.logger.Info("a node has left", "node", m.Name, "addr", m.Addr)
		case !m.Alive && was.Alive:
			c.logger.Warn("a node is dead", "node", m.Name, "addr", m.Addr)
		}
		if known && m.Voter != was.Voter {
			c.logger.Info("a node's vote has changed", "node", m.Name, "voter", m.Voter)
		}
	}
	for _, was := range before {
		if _, known := find(now, was.ID); !known {
			c.logger.Info("a node is forgotten", "node", was.Name, "addr", was.Addr)
		}
	}
}

// warnLeaderless includes the log's last index, which tells an operator the best node to run `shuffled recover` on.
func (c *Cluster) warnLeaderless(members []Member) {
	if c.log.LastIndex() == 0 {
		c.warnings.Warn("leader", "no leader has reached this node: either the cluster has none, or the others cannot connect to this address", "addr", c.addr)
		return
	}
	var missing []string
	for _, m := range members {
		if m.Voter && !m.Alive {
			missing = append(missing, m.Name+"@"+m.Addr)
		}
	}
	c.warnings.Warn("leader", "no leader: the cluster needs a majority of its voters", "missing", missing, "log_index", c.log.LastIndex())
}
