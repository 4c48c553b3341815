package cli

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/node"
)

func newStartNode() *cobra.Command {
	command := &cobra.Command{
		Use:   "start-node",
		Short: "Run a node, which founds a cluster or joins one",
		Long: "Run a node. With an empty data directory and no --join, it founds a cluster.\n" +
			"SIGTERM drains the node and then stops it; Ctrl-C stops it at once, and the cluster redoes its work.\n" +
			"Each flag is also a key of the config file, and a variable such as SHUFFLED_DATA_DIR.",
		Example: `  shuffled start-node --bind 0.0.0.0
  shuffled start-node --bind 0.0.0.0 --join 10.0.0.5`,
		Args: exactArgs(0),
		RunE: startNode,
	}
	addConfigFlags(command.Flags(), "name", "bind", "advertise", "join", "bootstrap-expect", "data-dir", "scratch-dir",
		"slots", "memory", "share", "metrics", "log-format", "log-level")
	return command
}

func startNode(cmd *cobra.Command, _ []string) error {
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	worker, err := workerArgv()
	if err != nil {
		return err
	}
	ctx, release := trapSignals(cmd.Context())
	defer release()
	tuneGC(maxNodeGCPercent)
	n, err := node.Start(ctx, config, node.Options{Worker: worker, Logger: newLogger(config)})
	if err != nil {
		return err
	}
	select {
	case <-n.Done():
	case <-ctx.Done():
		if endedBy(ctx, syscall.SIGTERM) {
			err = n.Drain(context.WithoutCancel(ctx))
		}
	}
	return errors.Join(err, n.Close())
}

const (
	minHeap = 16 << 20
	// Go's own minimum heap is 4 MiB for each 100 percent, so a higher percentage would exceed minHeap.
	maxNodeGCPercent = 100 * minHeap / (4 << 20)
	goGCPercent      = 100
)

// tuneGC sets the garbage collector's percentage from the size of the live heap, and does so again after each collection. A large heap may
// grow by an eighth, so that a node with a full queue of jobs or very many maps stays within its allowance above --memory. A small heap may
// grow to minHeap, within maxPercent, or it would be collected all the time.
func tuneGC(maxPercent int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(12, min(maxPercent, 100*minHeap/int(live[0].Value.Uint64()+1)-100)))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneGC(maxPercent) }, struct{}{}) // after the next collection
}
