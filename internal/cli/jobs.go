package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

var jobStates = []string{string(spec.Queued), string(spec.Running), string(spec.Succeeded), string(spec.Failed), string(spec.Cancelled)}

func newJobs() *cobra.Command {
	var states []string
	var asJSON bool
	command := &cobra.Command{
		Use:   "jobs",
		Short: "List a cluster's jobs, oldest first",
		Args:  exactArgs(0),
		PreRunE: func(*cobra.Command, []string) error {
			for _, state := range states {
				if !slices.Contains(jobStates, state) {
					return refuse("unknown state %q: %sThe states are %v", state, suggest(state, jobStates), jobStates)
				}
			}
			return nil
		},
		RunE: withCluster(func(ctx context.Context, c cluster, _ []string) error {
			all, err := c.Jobs(ctx)
			if err != nil {
				return err
			}
			jobs := []spec.Status{}
			for _, job := range all {
				if len(states) == 0 || slices.Contains(states, string(job.State)) {
					jobs = append(jobs, job)
				}
			}
			if asJSON {
				return printJSON(jobsJSON{jobs})
			}
			return printJobs(jobs)
		}),
	}
	command.Flags().StringSliceVar(&states, "state", nil, "list only jobs in `STATE,...`: queued, running, succeeded, failed or cancelled")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(jobStates, cobra.ShellCompDirectiveNoFileComp)))
	return command
}

// jobsJSON is what --json prints of the list.
type jobsJSON struct {
	Jobs []spec.Status `json:"jobs"`
}

func printJobs(jobs []spec.Status) error {
	table := newTable("ID", "NAME", "STATE", "MAPS", "REDUCES", "SUBMITTED", "TIME", "KEY")
	for _, job := range jobs {
		table.row(job.ID, job.Name, string(job.State), fraction(job.Maps), fraction(job.Reduces),
			job.Submitted.Local().Format(time.DateTime), printable.Elapsed(job.Submitted, job.Ended), job.Key)
	}
	return table.print()
}
