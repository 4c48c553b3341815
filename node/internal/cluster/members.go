package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/membership"
)

// Member is a node of the cluster. Only its ID is sure to be unique: a node that came back with an empty data directory has
// a new ID, and for a while its old ID is listed too, as dead, with the same name.
type Member struct {
	ID, Name, Addr string
	Alive, Voter   bool

	retiring, shares bool
}

// meta is the metadata that a node publishes by gossip.
type meta struct {
	Name     string `json:"name"`
	Addr     string `json:"addr"`
	Retiring bool   `json:"retiring,omitempty"`
	Shares   bool   `json:"shares,omitempty"`
}

func (c *Cluster) meta() []byte {
	text, _ := json.Marshal(meta{Name: c.name, Addr: c.addr, Retiring: c.retiring.Load(), Shares: len(c.options.Config.Shares) > 0})
	return text
}

// server is the member as the log records it. Its note is "NAME ADDR", as of its joining.
func (m Member) server() consensus.Server {
	return consensus.Server{ID: m.ID, Note: m.Name + " " + m.Addr, Voter: m.Voter}
}

func memberOf(server consensus.Server) Member {
	name, addr, _ := strings.Cut(server.Note, " ")
	return Member{ID: server.ID, Name: name, Addr: addr, Voter: server.Voter}
}

// liveMembers returns this node and those that gossip reports alive. It does not set Voter.
func (c *Cluster) liveMembers() []Member {
	members := []Member{{ID: c.nodeID, Name: c.name, Addr: c.addr, Alive: true, retiring: c.retiring.Load()}}
	gossip := c.gossip.Load()
	if gossip == nil {
		return members
	}
	live := gossip.Members()
	metas := c.metas.of(live)
	for _, m := range live {
		if said := metas[string(m.Meta)]; m.ID != c.nodeID && said != nil {
			members = append(members, Member{ID: m.ID, Name: said.Name, Addr: said.Addr, Alive: true, retiring: said.Retiring, shares: said.Shares})
		}
	}
	return members
}

// metaCache keeps the members' metadata decoded, since the members are listed for every attempt and most requests.
type metaCache struct {
	mu      sync.Mutex
	decoded map[string]*meta // by its text; nil if that is not valid. The map is replaced, never changed.
}

func (c *metaCache) of(members []membership.Member) map[string]*meta {
	c.mu.Lock()
	defer c.mu.Unlock()
	isNew := func(m membership.Member) bool { _, known := c.decoded[string(m.Meta)]; return !known }
	if slices.ContainsFunc(members, isNew) {
		c.decoded = map[string]*meta{}
		for _, m := range members {
			said := new(meta)
			if json.Unmarshal(m.Meta, said) != nil {
				said = nil
			}
			c.decoded[string(m.Meta)] = said
		}
	}
	return c.decoded
}

// Members returns the nodes that gossip or the log knows, in order of name. If several share a name, a live one comes last.
func (c *Cluster) Members() []Member {
	byID := map[string]Member{}
	for _, server := range c.log.Servers() {
		byID[server.ID] = c.book.lookUp(server)
	}
	for _, m := range c.liveMembers() {
		m.Voter = byID[m.ID].Voter
		byID[m.ID] = m
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Member) int {
		if a.Name != b.Name || a.Alive == b.Alive {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
		} else if a.Alive {
			return 1
		}
		return -1
	})
}

// Self returns this node.
func (c *Cluster) Self() Member {
	self, _ := find(c.Members(), c.nodeID)
	return self
}

// Leader returns the leader, if this node knows of one.
func (c *Cluster) Leader() (Member, bool) { return find(c.Members(), c.log.Leader()) }

// Survivors returns the IDs of the members that may have outlived the last leader. If this node saw that leader die, they are the others
// that gossip reports alive. Otherwise they are all members, since a node that has just started knows too little to rule one out.
func (c *Cluster) Survivors() (ids []string) {
	lost := c.log.LostLeader()
	for _, m := range c.Members() {
		if lost == "" || m.Alive && m.ID != lost {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// Tolerates returns the number of further voters that the cluster can lose and still have a majority.
func (c *Cluster) Tolerates() int { return max(quorumMargin(c.Members()), 0) }

// quorumMargin is the number of live voters beyond a majority. It is negative without one.
func quorumMargin(members []Member) int {
	voters := filter(members, func(m Member) bool { return m.Voter })
	return len(filter(voters, func(m Member) bool { return m.Alive })) - (len(voters)/2 + 1)
}

func find(members []Member, id string) (Member, bool) {
	if i := slices.IndexFunc(members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return members[i], true
	}
	return Member{}, false
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// Forget removes the dead members that have this name or address. It works only on the leader. A removed node that comes
// back is added again.
func (c *Cluster) Forget(ctx context.Context, name string) error {
	named := filter(c.Members(), func(m Member) bool { return m.Name == name || m.Addr == name })
	dead := filter(named, func(m Member) bool { return !m.Alive })
	if len(named) == 0 {
		return spec.Failf(spec.CauseRequest, "no node is named %q: `shuffled nodes` lists them", name)
	} else if len(dead) == 0 {
		return spec.Failf(spec.CauseRequest, "node %s is running: stop it first, with `shuffled drain %[1]s`", name)
	}
	for _, m := range dead {
		if err := c.log.Remove(ctx, m.ID); err != nil {
			return spec.Failf(spec.CauseUnavailable, "cannot forget node %s yet: %v", name, err)
		}
	}
	return nil
}

// Leadership tells who leads, and when that may have changed.
type Leadership interface {
	Leader() (Member, bool)
	Changed() <-chan struct{}
}

// WhileLeads returns a context that ends when another node becomes the leader, or the leader changes its address. A request
// to a frozen or unreachable leader then ends at the election, without waiting for a time-out.
func WhileLeads(ctx context.Context, c Leadership, leader Member) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for {
			changed := c.Changed()
			if now, known := c.Leader(); known && (now.ID != leader.ID || now.Addr != leader.Addr) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}
