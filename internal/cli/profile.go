package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/client/progress"
)

func newProfile() *cobra.Command {
	kinds := []string{"cpu", "heap", "allocs", "goroutine"}
	var kind string
	var over time.Duration
	command := &cobra.Command{
		Use:               "profile NODE",
		Short:             "Print a profile of a node's own process, for go tool pprof",
		Example:           "  shuffled profile n1 --for 30s > n1.pprof\n  shuffled profile n1 --kind heap > n1.pprof",
		Args:              exactArgs(1),
		ValidArgsFunction: completeNodes(),
		PreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains(kinds, kind) {
				return refuse("unknown profile %q: %sThe kinds are %s", kind, suggest(kind, kinds), strings.Join(kinds, ", "))
			}
			if progress.IsTerminal(os.Stdout) {
				return refuse("a profile is binary: send it to a file, as with > node.pprof")
			}
			if kind == "cpu" && over <= 0 {
				over = 10 * time.Second
			}
			return nil
		},
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			profile, err := c.Profile(ctx, args[0], kind, over)
			if err == nil {
				_, err = os.Stdout.Write(profile)
			}
			return err
		}),
	}
	command.Flags().StringVar(&kind, "kind", "cpu", "take this `KIND` of profile: "+strings.Join(kinds, ", "))
	command.Flags().DurationVar(&over, "for", 0, "measure for `TIME` (default: 10s for cpu; the others tell of the node's whole life)")
	return command
}
