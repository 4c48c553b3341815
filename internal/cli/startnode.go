package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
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
		Args: takes(0),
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
	// A node's own heap must fit its allowance beside --memory, also with a full queue. Go's default would double it.
	debug.SetGCPercent(20)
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

const recoveryRisk = `This makes a stopped node the only voter of its cluster. It is for a cluster whose majority is gone for good.
What the lost voters had recorded and this node had not is lost: a job that was accepted shortly before may be
unknown, one that had ended may run again, and one that was refused may start.
Stop every node, recover the one with the newest data, start it, and join the others with empty data directories.`

func newRecover() *cobra.Command {
	var confirmed bool
	command := &cobra.Command{
		Use:   "recover",
		Short: "Revive a cluster that has lost its majority for good, from one stopped node",
		Long:  recoveryRisk,
		Args:  takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if !confirmed {
				return refuse("%s\nTo go ahead with %s, add --yes", recoveryRisk, config.DataDir)
			}
			outcome, err := node.Recover(config)
			if err == nil {
				fmt.Fprintln(os.Stdout, outcome)
			}
			return err
		},
	}
	addConfigFlags(command.Flags(), "data-dir", "bind", "advertise")
	command.Flags().BoolVar(&confirmed, "yes", false, "accept what may be lost")
	return command
}
