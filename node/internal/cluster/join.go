package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/internal/sys/wake"
	"github.com/shuffled/shuffled/membership"
)

// stayJoined joins a cluster if this node has none, and then keeps reconnecting to missing members.
func (c *Cluster) stayJoined() {
	began := time.Now()
	for c.ID() == "" {
		// Nodes that are started together miss each other at first. That is not worth a warning.
		if err := c.tryToJoin(); err != nil && c.ctx.Err() == nil && (!errors.Is(err, errWaiting) || time.Since(began) > time.Second) {
			c.warnings.Warn("join", "cannot join yet, and will keep trying", "reason", err)
		}
		if c.ID() == "" && !wake.Sleep(c.ctx, min(c.options.timing.retry+time.Since(began)/10, c.options.timing.rejoin)) {
			return
		}
	}
	c.rejoin()
}

var errWaiting = errors.New("waiting")

// An answer is the greeting or the error from one seed, which is an address in --join.
type answer struct {
	seed string
	greeting
	err error
}

func (c *Cluster) tryToJoin() error {
	answers := c.greetSeeds()
	id, founders, err := decideJoin(c.greeting(), answers)
	switch {
	case err != nil:
		return err
	case founders != nil:
		return c.found(founders)
	}
	if err := c.dir.setCluster(id); err != nil {
		return err
	}
	c.logger.Info("joined a cluster", "cluster", id, "name", c.name, "addr", c.addr)
	return c.startGossip(id)
}

// greetSeeds greets all seeds at once. When a member of a cluster has answered, it waits only briefly for the rest.
func (c *Cluster) greetSeeds() []answer {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	answers := make([]answer, len(c.options.Config.Join))
	var asking sync.WaitGroup
	for i, seed := range c.options.Config.Join {
		asking.Go(func() {
			theirs, err := c.hello(ctx, seed)
			answers[i] = answer{seed, theirs, err}
			if theirs.Cluster != "" {
				time.AfterFunc(c.options.timing.rejoin/2, cancel)
			}
		})
	}
	asking.Wait()
	return answers
}

// decideJoin tells a new node which cluster to join, or with whom to found one, or why it can do neither yet.
func decideJoin(self greeting, answers []answer) (cluster string, founders []greeting, err error) {
	members := filter(answers, func(a answer) bool { return a.Cluster != "" })
	for _, member := range members {
		if member.Cluster != members[0].Cluster {
			return "", nil, fmt.Errorf("--join spans two clusters: %s belongs to %s and %s to %s",
				members[0].seed, members[0].Cluster, member.seed, member.Cluster)
		}
	}
	if len(members) > 0 {
		return members[0].Cluster, nil, nil
	}
	var silent []string
	for _, a := range answers {
		if needsOperator(a.err) {
			return "", nil, a.err
		} else if a.err != nil {
			silent = append(silent, fmt.Sprintf("%s (%v)", a.seed, a.err))
		}
	}
	if len(silent) > 0 {
		return "", nil, fmt.Errorf("%w for %s", errWaiting, strings.Join(silent, ", "))
	}
	if self.Founders == nil {
		return "", nil, fmt.Errorf("%w: no node in --join belongs to a cluster; start the first without --join, or all with --bootstrap-expect", errWaiting)
	}
	founders, err = agreeOnFounders(self, answers)
	return "", founders, err
}

func needsOperator(err error) bool {
	return errors.Is(err, errRefused) || errors.Is(err, transport.ErrAnotherSecret)
}

// agreeOnFounders checks that all founders have the same list. Only the one with the lowest ID founds the cluster, and the
// others then join it, so that there is exactly one cluster.
func agreeOnFounders(self greeting, answers []answer) ([]greeting, error) {
	founders := make([]greeting, len(answers))
	for i, a := range answers {
		if !slices.Equal(a.Founders, self.Founders) {
			return nil, fmt.Errorf("%s expects the founders %q, and this node %q: give all the same --join and --bootstrap-expect", a.seed, a.Founders, self.Founders)
		}
		for _, earlier := range answers[:i] {
			if earlier.Node == a.Node {
				return nil, fmt.Errorf("%s and %s in --join are one node", earlier.seed, a.seed)
			} else if earlier.Name == a.Name {
				return nil, fmt.Errorf("%s and %s both have the name %s: give one another --name", earlier.seed, a.seed, a.Name)
			}
		}
		founders[i] = a.greeting
	}
	slices.SortFunc(founders, func(a, b greeting) int { return strings.Compare(a.Node, b.Node) })
	if founders[0].Node != self.Node {
		return nil, fmt.Errorf("%w for %s to found the cluster", errWaiting, founders[0].Addr)
	}
	return founders, nil
}

// found creates a cluster whose first founder is this node. The cluster's ID is saved last. After a crash before that, the
// node starts as a new one, which is safe because it has not yet talked to others as a member.
func (c *Cluster) found(founders []greeting) error {
	servers := make([]consensus.Server, len(founders))
	for i, founder := range founders {
		servers[i] = Member{ID: founder.Node, Name: founder.Name, Addr: founder.Addr, Voter: i < votersAmong(len(founders))}.server()
	}
	if len(c.log.Servers()) == 0 { // an earlier try may have bootstrapped, and then failed to save the ID
		if err := c.log.Bootstrap(servers); err != nil {
			return err
		}
	}
	id := newID()
	if err := c.dir.setCluster(id); err != nil {
		return err
	}
	c.logger.Info("founded a cluster", "cluster", id, "name", c.name, "addr", c.addr)
	if len(founders) == 1 {
		c.logger.Info(c.howToAddANode(), "secret", c.options.Config.SecretFile)
	}
	return c.startGossip(id)
}

func (c *Cluster) howToAddANode() string {
	if c.gossipAddr.Addr().IsLoopback() {
		return fmt.Sprintf("to add a node on this machine, run `shuffled start-node --bind 127.0.0.1:%d --join %s` with the same secret; other machines need this node bound to 0.0.0.0",
			c.gossipAddr.Port()+1, c.addr)
	}
	return fmt.Sprintf("to add a node, copy the secret to its machine and run `shuffled start-node --bind 0.0.0.0 --join %s`", c.addr)
}

// startGossip sets the cluster's ID, after which other members may connect, and starts gossip.
func (c *Cluster) startGossip(id string) error {
	c.id.Store(&id)
	gossip, err := membership.Start(membership.Options{
		Self:     membership.Member{ID: c.nodeID, Addr: c.gossipAddr, Meta: c.meta()},
		Label:    fmt.Sprintf("%s/%d", id, spec.Protocol),
		Key:      c.secret.GossipKey(),
		Packets:  c.port.Packets(),
		Listener: c.port.Listener(transport.Gossip),
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			return c.Dial(ctx, addr, transport.Gossip)
		},
		Logger:        c.logger,
		ProbeInterval: c.options.timing.probe,
		OnChange:      c.changed.Notify,
	})
	if err != nil {
		return err
	}
	c.gossip.Store(gossip)
	close(c.joined)
	c.changed.Notify()
	return nil
}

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
