package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/printable"
)

func newDrain() *cobra.Command {
	return &cobra.Command{
		Use:               "drain NODE",
		Short:             "Stop a node once no job needs it",
		Long:              "Stop a node without losing work: it takes no new task, hands over leadership, and exits once no job needs its map output.\nSIGTERM does the same.",
		Args:              takes(1),
		ValidArgsFunction: completeNodes(),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			if err := c.Drain(ctx, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Node %s is drained, and stops.\n", printable.Line(args[0]))
			return nil
		}),
	}
}
