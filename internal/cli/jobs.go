package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/client/progress"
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

func newWait() *cobra.Command {
	var view view
	command := &cobra.Command{
		Use:               "wait ID",
		Short:             "Wait for a job to end, and exit as submit would; this never cancels it",
		Args:              exactArgs(1),
		ValidArgsFunction: completeJobs(false),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			display := progress.New(os.Stderr, view.quiet)
			status, err := c.Watch(ctx, args[0], view.observer(display))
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
