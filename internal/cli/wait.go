package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/client/progress"
)

func newWait() *cobra.Command {
	var view view
	command := &cobra.Command{
		Use:               "wait ID",
		Short:             "Wait for a job to end, and exit as submit would; this never cancels it",
		Args:              exactArgs(1),
		ValidArgsFunction: completeJobs(false),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			display := progress.New(os.Stderr, view.quiet)
			status, err := c.Watch(ctx, args[0], display.Update)
			display.Close()
			if err != nil {
				return err
			}
			return view.showResult(ctx, c, status)
		}),
	}
	view.addFlags(command.Flags())
	return command
}
