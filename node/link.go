package node

import (
	"context"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/internal/sys/wake"
	"github.com/shuffled/shuffled/node/internal/blobs"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

// serveLinks gives the leader each link that another node opens to this one.
func (n *Node) serveLinks() {
	links := n.peers.Listener(transport.Link)
	defer context.AfterFunc(n.ctx, func() { _ = links.Close() })()
	for {
		conn, err := links.Accept()
		if err != nil {
			return
		}
		n.work.Go(func() { n.leader.Serve(conn) })
	}
}

// followLeader keeps this node's link to the current leader until it breaks or another node leads, and then pauses briefly.
func (n *Node) followLeader() {
	changed := n.peers.Changed()
	if leader, known := n.peers.Leader(); known {
		term, stop := cluster.WhileLeads(n.ctx, n.peers, leader)
		conn, err := n.peers.Dial(term, leader.Addr, transport.Link)
		if err == nil {
			err = n.link.Follow(term, conn)
		}
		stop()
		n.logger.Debug("the link to the leader ended", "leader", leader.Name, "error", err)
	}
	wake.Wait(n.ctx, changed, 20*time.Millisecond)
}

// agentCluster implements agent.Cluster.
type agentCluster struct{ *Node }

func (c agentCluster) Credential(job string) ([]byte, error) {
	return c.peers.Secret().JobCredential(job)
}

func (c agentCluster) Fetch(ctx context.Context, job string, hashes ...spec.Hash) error {
	leader, _ := c.peers.Leader()
	return c.blobs.Fetch(ctx, job, blobs.Pull{Hashes: hashes, From: leader.ID})
}

func (c agentCluster) Replicate(ctx context.Context, job string, hashes ...spec.Hash) error {
	return c.blobs.Replicate(ctx, job, hashes...)
}

// Peers returns the members' addresses by name. If two members have one name, it takes the one that is alive.
func (c agentCluster) Peers() map[string]string {
	peers := map[string]string{}
	for _, member := range c.peers.Members() {
		if _, taken := peers[member.Name]; member.Addr != "" && (member.Alive || !taken) {
			peers[member.Name] = member.Addr
		}
	}
	return peers
}
