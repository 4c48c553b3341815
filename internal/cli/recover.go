package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/node"
)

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
		Args:  exactArgs(0),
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
