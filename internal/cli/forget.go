package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/sys/printable"
)

func newForget() *cobra.Command {
	return &cobra.Command{
		Use:   "forget NODE",
		Short: "Remove a node that is gone for good",
		Long: "Remove a stopped node from the cluster. It no longer counts as a voter, and node://* no longer waits for its files.\n" +
			"If it starts again, it is taken back.",
		Args:              exactArgs(1),
		ValidArgsFunction: completeNodes(),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			if err := c.Forget(ctx, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Node %s is forgotten.\n", printable.Line(args[0]))
			return nil
		}),
	}
}
