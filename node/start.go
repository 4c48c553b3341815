package node

import (
	"context"
	"errors"
	"net"
	"net/http"
	"path/filepath"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/node/internal/cluster"
	"github.com/shuffled/shuffled/node/internal/metrics"
)

// Start starts a node that founds a cluster or joins one, as config says, which must come from [configs.Load].
// A node that joins does so in the background. Ctx bounds only the start.
func Start(ctx context.Context, config configs.Config, options Options) (_ *Node, err error) {
	n := newNode(options)
	if config.Metrics != "" { // First, so that a node which cannot have the port founds no cluster.
		port, refused := net.Listen("tcp", config.Metrics)
		if refused != nil {
			return nil, spec.Failf(spec.CauseRequest, "cannot use --metrics %s: %v; stop what holds it, or choose another", config.Metrics, refused)
		}
		n.metrics = metrics.New(n.reading)
		defer func() {
			if err != nil {
				_ = port.Close()
				return
			}
			n.work.Go(func() { n.serveMetrics(port) })
		}()
	}
	joined, err := cluster.Start(ctx, cluster.Options{Config: config, Logger: n.logger, Machine: n.machine, Prepare: n.equip})
	if err != nil {
		return nil, err
	}
	n.peers = member{joined}

	// Nodes may be given the same scratch folder, and a node removes all that it finds in its own.
	at := places{data: config.DataDir, raft: config.DataDir}
	for _, dir := range disk.NodeScratch(config.ScratchDirs, config.DataDir) {
		at.scratch = append(at.scratch, filepath.Join(dir, "node-"+joined.Self().ID))
	}
	if err := n.assemble(config, options, at); err != nil {
		return nil, errors.Join(err, joined.Close())
	}
	return n, nil
}

// Recover makes a stopped node the only voter of a cluster that has lost its majority for good.
// The report tells the operator what was kept, and what may be lost.
func Recover(config configs.Config) (report string, err error) {
	return cluster.Recover(config, state.NewMachine())
}

// member is a node's place in a real cluster.
type member struct{ *cluster.Cluster }

func (m member) Requests() net.Listener          { return m.Listener(transport.HTTP) }
func (m member) Links() net.Listener             { return m.Listener(transport.Link) }
func (m member) RoundTripper() http.RoundTripper { return m.Secret().PeerRoundTripper() }

func (m member) DialLink(ctx context.Context, addr string) (net.Conn, error) {
	return m.Dial(ctx, addr, transport.Link)
}

func (m member) JobCredential(job string) ([]byte, error) { return m.Secret().JobCredential(job) }
