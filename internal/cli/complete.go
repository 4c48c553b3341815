package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// completionTimeout is how long a shell may hang on a cluster that does not answer.
const completionTimeout = 2 * time.Second

// completeFromCluster completes a command's one argument from the cluster. It offers nothing if the cluster cannot be reached.
func completeFromCluster(list func(context.Context, cluster) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		c, err := connect(cmd)
		if err != nil || len(args) > 0 {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
		defer cancel()
		return list(ctx, c), directive
	}
}

// completeJobs offers the newest job first.
func completeJobs(onlyUnfinished bool) cobra.CompletionFunc {
	return completeFromCluster(func(ctx context.Context, c cluster) (ids []cobra.Completion) {
		jobs, _ := c.Jobs(ctx)
		for _, job := range slices.Backward(jobs) {
			if !onlyUnfinished || !job.State.Ended() {
				ids = append(ids, cobra.CompletionWithDesc(job.ID, printable.Line(job.Name)+", "+string(job.State)))
			}
		}
		return ids
	})
}

func completeNodes() cobra.CompletionFunc {
	return completeFromCluster(func(ctx context.Context, c cluster) (names []cobra.Completion) {
		members, _ := c.Nodes(ctx)
		for _, node := range members.Nodes {
			if node.State == spec.Alive {
				names = append(names, cobra.CompletionWithDesc(node.Name, node.Addr))
			}
		}
		return names
	})
}
