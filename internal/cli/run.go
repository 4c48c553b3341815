package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/cli/jobfile"
	"github.com/shuffled/shuffled/internal/client/progress"
	"github.com/shuffled/shuffled/internal/spec"
)

func newRun() *cobra.Command {
	var view view
	command := &cobra.Command{
		Use:   "run JOB [INPUT...]",
		Short: "Run a job on this machine alone",
		Long:  "Run a job on this machine, with no cluster. Without -o, the result is printed once the job has succeeded.",
		Example: `  shuffled run wordcount book.txt
  shuffled run sort -i 'logs/*.gz' -o sorted --memory 1GiB
  shuffled run ./myjob -i orders=orders.csv -i users=users.csv -o joined`,
	}
	jobCommand(command, view.run)
	addConfigFlags(command.PersistentFlags(), "slots", "memory", "scratch-dir")
	view.addFlags(command.PersistentFlags())
	return command
}

var errTwoResults = refuse("--json and the job's result cannot both be printed: add -o DIR")

func (v *view) run(ctx context.Context, cmd *cobra.Command, config configs.Config, r *jobRequest) (err error) {
	if v.json && r.flags.Output == "" && !jobfile.Is(r.job) {
		return errTwoResults
	}
	if cmd.Flags().Changed("cluster") {
		warn("`run` uses this machine alone, and ignores --cluster: `shuffled submit` runs the job there")
	}
	target, err := localTarget(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.close()) }()
	draft, err := target.draft(ctx, r)
	if err != nil {
		return err
	}
	defer draft.Close()

	printed := draft.Job.Output.Path == ""
	if printed {
		if v.json {
			return errTwoResults
		}
		draft.Job.Output.Path, draft.Job.Output.Transient = filepath.Join(target.dir, "result"), true
	}
	status, err := target.start(ctx, draft)
	if err != nil {
		return err
	}
	if status, err = v.follow(ctx, target, status.ID); err != nil {
		return err
	}
	if printed {
		status.Output = ""
		if status.State == spec.Succeeded {
			if err := printResult(ctx, draft.Job.Output.Path); err != nil {
				return err
			}
		}
	}
	return withHint(v.showResult(context.WithoutCancel(ctx), target.job, status), status.Failure, findHints(draft))
}

// printResult prints a job's parts to standard output. If that is a terminal, control characters are escaped.
func printResult(ctx context.Context, dir string) error {
	done := make(chan error, 1)
	go func() {
		done <- progress.PrintResult(os.Stdout, dir)
	}()
	select {
	case <-ctx.Done(): // Return even if the pipe's reader has stalled, so that the scratch folder is removed.
		return ctx.Err()
	case err := <-done:
		return err
	}
}
