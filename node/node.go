// Package node is one daemon of a cluster: it votes, may lead, runs tasks in worker processes, and serves their output. It
// wires these parts together, and knows nothing of what jobs do.
//
// Read start.go first, then node.go. A Node is safe for concurrent use, and many can run in one process.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/agent"
	"github.com/shuffled/shuffled/internal/exec/history"
	"github.com/shuffled/shuffled/internal/exec/python"
	"github.com/shuffled/shuffled/internal/sched/driver"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/node/internal/blobs"
	"github.com/shuffled/shuffled/node/internal/cluster"
	"github.com/shuffled/shuffled/node/internal/leader"
	"github.com/shuffled/shuffled/node/internal/metrics"
	"github.com/shuffled/shuffled/node/internal/server"
)

// Options are what a node gets from the program that runs it.
type Options struct {
	// Worker is the command line that starts a worker for built-in jobs and for publishing: the path of a shuffled
	// binary, and "worker".
	Worker []string
	// Logger is slog's default if it is nil.
	Logger *slog.Logger
}

// Node is a running node.
type Node struct {
	logger  *slog.Logger
	machine *state.Machine
	peers   *cluster.Cluster
	client  *http.Client
	blobs   *blobs.Store
	history history.History
	agent   *agent.Agent
	link    *driver.Node
	leader  *leader.Leader
	server  *http.Server
	metrics *metrics.Metrics // nil without a port for them

	// assembled is closed once all the fields above are set.
	assembled chan struct{}
	ctx       context.Context
	stop      context.CancelFunc
	work      sync.WaitGroup
	drain     func()
	drained   chan struct{}
	close     func() error

	collectDir string // see spec.Resources
}

// assemble builds the node's parts from the bottom up, and sets them going.
func (n *Node) assemble(config configs.Config, options Options) (err error) {
	n.client = &http.Client{Transport: n.peers.Secret().PeerRoundTripper()}
	n.history = history.History{Root: filepath.Join(config.DataDir, "logs")}
	if n.blobs, err = blobs.Open(filepath.Join(config.DataDir, "blobs"), n.peers, n.client); err != nil {
		return err
	}
	// Nodes may be given the same scratch folder, and a node removes all that it finds in its own.
	self := n.peers.Self()
	var scratchDirs []string
	for _, dir := range disk.NodeScratch(config.ScratchDirs, config.DataDir) {
		scratchDirs = append(scratchDirs, filepath.Join(dir, "node-"+self.ID))
	}
	scratch, err := agent.NewScratch(scratchDirs, config.DataDir)
	if err != nil {
		return err
	}
	if n.collectDir, err = makeCollectDir(config.DataDir); err != nil {
		return err
	}
	shares := []store.Share{{Dir: n.collectDir, ForCollect: true}}
	for _, share := range config.Shares {
		shares = append(shares, store.Share{Dir: share.Dir, ReadOnly: share.ReadOnly})
	}

	n.agent = agent.New(agent.Options{
		Name: self.Name, Cluster: agentCluster{n}, BlobDir: n.blobs.Dir, History: n.history, Scratch: scratch,
		Workers: agent.Workers{Command: options.Worker},
		Slots:   config.Slots, Memory: config.Memory, Shares: shares, Logger: n.logger, Ended: n.ended,
		Pythons: python.Versions(python.Installed(os.Environ())),
	})
	n.link = driver.NewNode(self.ID, self.Addr, n.agent)
	n.leader = &leader.Leader{Cluster: n.peers, Blobs: n.blobs, Defaults: config.Job}
	n.leader.Leader = driver.Leader{
		Name: self.Name, Log: n.peers, Machine: n.machine, Suspects: n.leader.DeadByGossip, Survivors: n.peers.Survivors, Logger: n.logger,
	}
	routes := &server.Server{
		Cluster: n.peers, Leader: n.leader, Agent: n.agent, Link: n.link, Blobs: n.blobs, Shares: store.ShareHandler(shares),
		Client: n.client, Drain: n.Drain, Running: n.running,
	}
	n.leader.CheckPaths = routes.CheckPaths
	n.server = &http.Server{
		Handler: routes.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ConnState: routes.CountConnection,
		ErrorLog: slog.NewLogLogger(n.logger.Handler(), slog.LevelDebug),
	}

	n.ctx, n.stop = context.WithCancel(context.Background())
	n.drain, n.close = sync.OnceFunc(func() { n.work.Go(n.runDrain) }), sync.OnceValue(n.shutDown)
	close(n.assembled)
	n.work.Go(func() { n.peers.Lead(n.ctx, n.leader.Lead) })
	n.work.Go(n.serveLinks)
	n.work.Go(func() { _ = n.server.Serve(n.peers.Listener(transport.HTTP)) })
	n.work.Go(func() { n.link.Run(n.ctx, n.followLeader) })
	n.work.Go(n.cleanUp)
	return nil
}

func (n *Node) running(job string) (running bool) {
	n.machine.With(func(st *state.State) { running = st.Job(job) != nil })
	return running || n.agent.UsesJob(job)
}

// Addr is the address at which other nodes and clients reach the node.
func (n *Node) Addr() string { return n.peers.Self().Addr }

// Transport sends requests of the HTTP API, authenticated by the cluster's secret, to https://ADDR/v1/…, where ADDR is the
// address of this node or another.
func (n *Node) Transport() http.RoundTripper { return n.client.Transport }

// Drain makes the node hand over leadership and take no more work. It returns once the node's tasks have ended and
// no reducer needs its map output. If ctx ends first, the draining goes on.
func (n *Node) Drain(ctx context.Context) error {
	n.drain()
	select {
	case <-n.drained:
		return nil
	case <-n.ctx.Done():
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) runDrain() {
	n.logger.Info("draining")
	var handOver sync.WaitGroup
	handOver.Go(func() {
		if err := n.peers.Retire(n.ctx); err != nil {
			n.logger.Warn("could not hand over to another node", "error", err)
		}
	})
	err := n.link.Drain(n.ctx)
	handOver.Wait()
	if err == nil {
		close(n.drained)
	}
}

// Done is closed once the node is drained, whether by Drain or at a client's request. It should then be closed.
func (n *Node) Done() <-chan struct{} { return n.drained }

// Close stops the node and its workers at once. Unless it was drained, the cluster does their work again.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	select {
	case <-n.drained: // Whoever asked for that is still to get the answer.
		ctx, cancel := context.WithTimeout(n.ctx, 500*time.Millisecond)
		defer cancel()
		_ = n.server.Shutdown(ctx)
	default:
	}
	n.stop()
	err := n.server.Close()
	n.work.Wait()
	n.client.CloseIdleConnections()
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	return errors.Join(err, n.peers.Close())
}
