// Package cluster makes a node a member of a cluster. It owns the node's identity and port, founds or joins a cluster, keeps
// gossip and Raft in step, and chooses the voters. It knows nothing of jobs. Read cluster.go first, then join.go and
// policy.go. A Cluster is safe for concurrent use.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/internal/sys/wake"
	"github.com/shuffled/shuffled/membership"
)

type Options struct {
	Config  configs.Config
	Logger  *slog.Logger
	Machine consensus.Machine
	// Prepare copies to a member whatever a voter must hold besides the log. The leader calls it before it promotes the
	// member, and again afterwards to copy what arrived in between. Its context ends if the member dies.
	Prepare func(ctx context.Context, m Member) error

	timing timing
}

// timing holds the cluster's intervals, which tests shorten. If election or probe is zero, the default of package consensus
// or membership applies.
type timing struct {
	election, probe time.Duration
	retry           time.Duration // between attempts to join, or to promote a node
	rejoin          time.Duration // between attempts to reach members that seem dead
	replace         time.Duration // from a voter's death until a non-voter replaces it
	forget          time.Duration // from a non-voter's death until it is removed, if it had no share
	// retire is how long a retiring voter waits for a replacement; after that it is replaced like a dead one. If the
	// majority depends on its vote, it waits for as long as there is a non-voter that could replace it.
	retire time.Duration
}

var defaultTiming = timing{retry: 100 * time.Millisecond, rejoin: time.Second, replace: 5 * time.Second, forget: time.Hour, retire: 5 * time.Second}

// Cluster is one node's membership of a cluster.
type Cluster struct {
	options    Options
	logger     *slog.Logger
	warnings   *transport.Throttle
	dir        *dataDir
	secret     *transport.Secret
	port       *transport.Port
	log        *consensus.Log
	book       addressBook
	metas      metaCache
	nodeID     string
	name, addr string
	gossipAddr netip.AddrPort

	id       atomic.Pointer[string]           // nil until the node has founded or joined
	gossip   atomic.Pointer[membership.Group] // nil until gossip starts, just after id is set
	joined   chan struct{}                    // closed once both are set
	retiring atomic.Bool
	changed  wake.Broadcast

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	close   func() error
}

// Start locks the data directory, loads or creates the secret, and binds the port. A node that founds a cluster alone, or
// was a member before, is a member when Start returns. Any other joins in the background, and logs why it cannot yet. ctx
// bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options.timing = cmp.Or(options.timing, defaultTiming)
	c := &Cluster{
		options: options,
		logger:  cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		joined:  make(chan struct{}),
	}
	c.warnings = transport.NewThrottle(c.logger)
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.close = sync.OnceValue(c.release)
	if err := c.open(ctx); err != nil {
		c.Close()
		return nil, err
	}
	c.port.Serve(c.secret, c.logger, c.admit)
	c.running.Go(c.stayJoined)
	c.running.Go(c.updateAddressBook)
	c.running.Go(c.logChanges)
	c.running.Go(func() { c.Lead(c.ctx, c.reconcileMembers) })
	c.running.Go(func() { c.Lead(c.ctx, c.reconcileVoters) })
	return c, nil
}

// ID returns the cluster's ID, or "" until the node has joined.
func (c *Cluster) ID() string {
	if id := c.id.Load(); id != nil {
		return *id
	}
	return ""
}

func (c *Cluster) Secret() *transport.Secret { return c.secret }

// Listener yields the port's connections for transport.HTTP, or for transport.Link,
// which come from members of this cluster only.
func (c *Cluster) Listener(protocol transport.Protocol) net.Listener {
	return c.port.Listener(protocol)
}

// Lead calls lead each time that this node wins an election, once the Machine is up to date. The context that lead gets
// ends with the term. Lead returns when ctx ends or the Cluster closes.
func (c *Cluster) Lead(ctx context.Context, lead func(ctx context.Context, term uint64)) {
	select {
	case <-c.joined:
		c.log.Lead(ctx, lead)
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
}

// Propose commits a command and returns the Machine's answer.
// After any error but consensus.ErrNotLeader the command may still take effect.
func (c *Cluster) Propose(ctx context.Context, command []byte) ([]byte, error) {
	if c.ID() == "" {
		return nil, consensus.ErrNotLeader
	}
	return c.log.Propose(ctx, command)
}

// VerifyLeader returns nil if a majority of the voters still follows this node.
func (c *Cluster) VerifyLeader(ctx context.Context) error { return c.log.VerifyLeader(ctx) }

// DiskError says why this node cannot write the replicated log, and is nil while it can.
func (c *Cluster) DiskError() error { return c.log.DiskError() }

// Changed returns a channel that is closed at the next change of the members or the leader. Call it before reading them, or
// a change may be missed. The channel may also be closed when nothing has changed.
func (c *Cluster) Changed() <-chan struct{} { return c.changed.Next() }

// Close stops gossip and Raft. Unless Retire was called first, the other nodes see a crash.
func (c *Cluster) Close() error { return c.close() }

// release closes whatever open has opened, even if open failed part-way.
func (c *Cluster) release() error {
	c.stop()
	c.running.Wait()
	var errs []error
	if gossip := c.gossip.Load(); gossip != nil {
		if c.retiring.Load() {
			gossip.Leave()
		}
		errs = append(errs, gossip.Close())
	}
	if c.log != nil {
		errs = append(errs, c.log.Close())
	}
	if c.port != nil {
		errs = append(errs, c.port.Close())
	}
	if c.dir != nil {
		errs = append(errs, c.dir.lock.Unlock())
	}
	return errors.Join(errs...)
}
