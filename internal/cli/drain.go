package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/sys/printable"
)

func newDrain() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:   "drain NODE",
		Short: "Stop a node once no job needs it",
		Long: "Stop a node without losing work: it takes no new task, hands over leadership, and exits once no job needs its map output.\n" +
			"It is refused if the cluster would lose its majority. SIGTERM drains a node too, and is never refused.",
		Args:              exactArgs(1),
		ValidArgsFunction: completeNodes(),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			if err := c.Drain(ctx, args[0], force); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Node %s is drained, and stops.\n", printable.Line(args[0]))
			return nil
		}),
	}
	command.Flags().BoolVar(&force, "force", false, "stop the node even if the cluster loses its majority, and jobs wait")
	return command
}
