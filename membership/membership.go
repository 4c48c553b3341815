// Package membership tracks which members of a group are alive, by gossip. Its answers are hints: a listed member may have
// just died, and an unlisted one may only be cut off. Read membership.go first. A Group is safe for concurrent use.
package membership

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

const maxMeta = memberlist.MetaMaxSize

// Member is one process of the group.
type Member struct {
	// ID is unique in the group. A member may come back with its ID at another address.
	ID   string
	Addr netip.AddrPort
	// Meta is the metadata that the member publishes, at most 512 bytes. It must not be changed in place.
	Meta []byte
}

// Options configure a Group. Logger, ProbeInterval and OnChange are optional.
type Options struct {
	Self Member
	// Label keeps groups apart: messages with another label are dropped.
	Label string
	// Key encrypts and authenticates every message. It has 16, 24 or 32 bytes.
	Key []byte
	// Packets and Listener are what others reach at Self.Addr. The Group closes them.
	Packets  net.PacketConn
	Listener net.Listener
	// Dial connects to another member's Listener.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// Logger is slog's default if it is nil. It gets only debug records.
	Logger *slog.Logger
	// ProbeInterval is the time between probes, 500 ms by default. In a small group a silent member counts as dead after
	// about six intervals.
	ProbeInterval time.Duration
	// OnChange is called after a member has come, gone or changed. It must neither block nor call the Group.
	OnChange func()
}

// Group is one member's view of the others.
type Group struct {
	list     *memberlist.Memberlist
	table    *table
	interval time.Duration

	mu     sync.Mutex // keeps announcements from running after Close, when memberlist would panic
	closed bool
}

// Start returns a group of one, which grows by Join.
func Start(options Options) (*Group, error) {
	g := &Group{
		table:    &table{meta: options.Self.Meta, members: map[string]Member{}, onChange: options.OnChange},
		interval: cmp.Or(options.ProbeInterval, 500*time.Millisecond),
	}
	transport := newTransport(options)
	err := checkMeta(options.Self.Meta)
	if err == nil {
		g.list, err = memberlist.Create(g.config(options, transport))
	}
	if err != nil {
		_ = transport.Shutdown() // err is the one to report
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	return g, nil
}

func (g *Group) config(options Options, transport *transport) *memberlist.Config {
	config := memberlist.DefaultLANConfig()
	config.Name, config.Label, config.SecretKey = options.Self.ID, options.Label, options.Key
	config.Transport, config.Delegate, config.Events = transport, g.table, g.table
	// The library reports every probe of a dead member as an error, so all its lines are logged at debug level.
	config.Logger = slog.NewLogLogger(cmp.Or(options.Logger, slog.Default()).With("library", "memberlist").Handler(), slog.LevelDebug)
	config.ProbeInterval, config.ProbeTimeout, config.GossipInterval = g.interval, g.interval/2, g.interval/5
	// A full exchange of state makes up for lost messages, and spreads a member's new address.
	config.PushPullInterval = 4 * g.interval
	config.TCPTimeout = 5 * time.Second
	config.DeadNodeReclaimTime = time.Nanosecond // zero would mean that no member may ever move
	config.EnableCompression = false
	return config
}

func checkMeta(meta []byte) error {
	if len(meta) > maxMeta {
		return fmt.Errorf("a member's meta has %d bytes, and the limit is %d", len(meta), maxMeta)
	}
	return nil
}

// Join exchanges member lists with the member at addr. It is also needed after a network partition, since members that
// consider each other dead never make contact again by themselves.
func (g *Group) Join(addr string) error {
	_, err := g.list.Join([]string{addr})
	return err
}

// Members returns those that are not known to be dead, this one included, in order of ID.
func (g *Group) Members() []Member {
	g.table.mu.Lock()
	defer g.table.mu.Unlock()
	return slices.SortedFunc(maps.Values(g.table.members), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
}

// SetMeta changes this member's Meta, and waits up to half a probe interval for the change to spread.
func (g *Group) SetMeta(meta []byte) error {
	if err := checkMeta(meta); err != nil {
		return err
	}
	g.table.mu.Lock()
	g.table.meta = bytes.Clone(meta)
	g.table.mu.Unlock()
	g.announce(g.list.UpdateNode)
	return nil
}

// Leave tells the others that this member is leaving, so that they need not detect it. Only Close may follow.
func (g *Group) Leave() { g.announce(g.list.Leave) }

func (g *Group) announce(broadcast func(time.Duration) error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		_ = broadcast(g.interval / 2) // the only error is a time-out, and the message still spreads
	}
}

// Close stops gossiping.
func (g *Group) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	return g.list.Shutdown()
}

// table keeps copies of the live members, since the library changes its own in place. The library calls these
// methods under its lock, so they only copy, signal and return.
type table struct {
	onChange func()
	mu       sync.Mutex
	meta     []byte
	members  map[string]Member
}

func (t *table) NotifyJoin(node *memberlist.Node) { t.NotifyUpdate(node) }

func (t *table) NotifyUpdate(node *memberlist.Node) {
	ip, _ := netip.AddrFromSlice(node.Addr)
	member := Member{ID: node.Name, Addr: netip.AddrPortFrom(ip.Unmap(), node.Port), Meta: bytes.Clone(node.Meta)}
	t.change(func() { t.members[member.ID] = member })
}

func (t *table) NotifyLeave(node *memberlist.Node) {
	t.change(func() { delete(t.members, node.Name) })
}

func (t *table) change(edit func()) {
	t.mu.Lock()
	edit()
	t.mu.Unlock()
	if t.onChange != nil {
		t.onChange()
	}
}

func (t *table) NodeMeta(int) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.meta
}

// Gossip carries nothing but the members.
func (*table) NotifyMsg([]byte)                {}
func (*table) GetBroadcasts(int, int) [][]byte { return nil }
func (*table) LocalState(bool) []byte          { return nil }
func (*table) MergeRemoteState([]byte, bool)   {}
