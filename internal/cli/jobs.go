package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/printable"
	"github.com/shuffled/shuffled/internal/progress"
)

var jobStates = []string{string(api.Queued), string(api.Running), string(api.Succeeded), string(api.Failed), string(api.Cancelled)}

func newJobs() *cobra.Command {
	var states []string
	var asJSON bool
	command := &cobra.Command{
		Use:   "jobs",
		Short: "List a cluster's jobs, oldest first",
		Args:  takes(0),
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
			jobs := []api.Status{}
			for _, job := range all {
				if len(states) == 0 || slices.Contains(states, string(job.State)) {
					jobs = append(jobs, job)
				}
			}
			if asJSON {
				return printJSON(map[string][]api.Status{"jobs": jobs})
			}
			return printJobs(jobs)
		}),
	}
	command.Flags().StringSliceVar(&states, "state", nil, "list only jobs that are queued, running, succeeded, failed or cancelled (`STATE,...`)")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(jobStates, cobra.ShellCompDirectiveNoFileComp)))
	return command
}

func printJobs(jobs []api.Status) error {
	table := newTable("ID", "NAME", "STATE", "MAPS", "REDUCES", "SUBMITTED", "TIME", "KEY")
	for _, job := range jobs {
		table.row(job.ID, job.Name, string(job.State), fraction(job.Maps), fraction(job.Reduces),
			job.Submitted.Local().Format(time.DateTime), elapsed(job.Submitted, job.Ended), job.Key)
	}
	return table.print()
}

func fraction(tasks api.Tasks) string { return fmt.Sprintf("%d/%d", tasks.Done, tasks.Total) }

func elapsed(start, end time.Time) string {
	if end.IsZero() {
		end = time.Now()
	}
	return printable.Duration(max(0, end.Sub(start)))
}

func newWait() *cobra.Command {
	var view view
	command := &cobra.Command{
		Use:               "wait ID",
		Short:             "Wait for a job to end, and exit as submit would; this never cancels it",
		Args:              takes(1),
		ValidArgsFunction: completeJobs(false),
		RunE: withCluster(func(ctx context.Context, c cluster, args []string) error {
			display := progress.New(os.Stderr, view.quiet)
			status, err := c.Watch(ctx, args[0], display.Update)
			display.Close()
			if err != nil {
				return err
			}
			return view.conclude(ctx, c, status)
		}),
	}
	view.addFlags(command.Flags())
	return command
}

func newCancel() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel ID",
		Short:             "Stop a job, and leave its output as it was",
		Args:              takes(1),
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

// awaitCancel sees the job end, but does not hang with a store that hangs.
func awaitCancel(ctx context.Context, c cluster, status api.Status) error {
	ctx, cancel := context.WithTimeout(ctx, detailPatience)
	defer cancel()
	if ended, err := c.Watch(ctx, status.ID, func(api.Status) {}); err == nil {
		status = ended
	}
	switch status.State {
	case api.Cancelled:
		fmt.Fprintf(os.Stderr, "Job %s is cancelled.\n", status.ID)
	case api.Succeeded, api.Failed:
		fmt.Fprintf(os.Stderr, "Job %s has %s already, so nothing was cancelled.\n", status.ID, status.State)
	default:
		fmt.Fprintf(os.Stderr, "Job %s is ending: `shuffled wait %[1]s` returns once it has.\n", status.ID)
	}
	return nil
}
