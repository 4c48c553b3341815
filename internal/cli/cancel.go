package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/spec"
)

func newCancel() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel ID",
		Short:             "Stop a job, and leave its output as it was",
		Args:              exactArgs(1),
		ValidArgsFunction: completeJobs(true),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			status, err := c.Cancel(ctx, args[0])
			if err != nil {
				return err
			}
			return awaitCancel(ctx, c, status)
		}),
	}
}

// awaitCancel waits a few seconds for the job to end, and reports its state. The job's clean-up may hang on an unresponsive store.
func awaitCancel(ctx context.Context, c cluster, status spec.Status) error {
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	if ended, err := c.Watch(ctx, status.ID, func(spec.Status) {}); err == nil {
		status = ended
	}
	switch status.State {
	case spec.Cancelled:
		fmt.Fprintf(os.Stderr, "Job %s is cancelled.\n", status.ID)
	case spec.Succeeded, spec.Failed:
		fmt.Fprintf(os.Stderr, "Job %s has %s already, so nothing was cancelled.\n", status.ID, status.State)
	default:
		fmt.Fprintf(os.Stderr, "Job %s is ending: `shuffled wait %[1]s` returns once it has.\n", status.ID)
	}
	return nil
}
