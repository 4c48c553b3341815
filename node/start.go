package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/node/internal/cluster"
	"github.com/shuffled/shuffled/node/internal/metrics"
)

// Start starts a node that founds a cluster or joins one, as config says, which must come from [configs.Load].
// A node that joins does so in the background. Ctx bounds only the start.
func Start(ctx context.Context, config configs.Config, options Options) (_ *Node, err error) {
	n := &Node{
		logger: cmp.Or(options.Logger, slog.Default()), machine: state.NewMachine(),
		assembled: make(chan struct{}), drained: make(chan struct{}),
	}
	if config.Metrics != "" { // First, so that a node which cannot have the port founds no cluster.
		port, refused := net.Listen("tcp", config.Metrics)
		if refused != nil {
			return nil, spec.Failf(spec.CauseRequest, "cannot use --metrics %s: %v; stop what holds it, or choose another", config.Metrics, refused)
		}
		n.metrics = metrics.New(n.readMetrics)
		defer func() {
			if err != nil {
				_ = port.Close()
				return
			}
			n.work.Go(func() { n.serveMetrics(port) })
		}()
	}
	n.peers, err = cluster.Start(ctx, cluster.Options{Config: config, Logger: n.logger, Machine: n.machine, Prepare: n.sendActiveBlobs})
	if err != nil {
		return nil, err
	}
	if err := n.assemble(config, options); err != nil {
		return nil, errors.Join(err, n.peers.Close())
	}
	return n, nil
}

// Recover makes a stopped node the only voter of a cluster that has lost its majority for good.
// The report tells the operator what was kept, and what may be lost.
func Recover(config configs.Config) (report string, err error) {
	return cluster.Recover(config, state.NewMachine())
}
