package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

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
	jobCommand(command, func(cmd *cobra.Command, r *jobRequest) error { return run(cmd, r, view) })
	addConfigFlags(command.PersistentFlags(), "slots", "memory", "scratch-dir")
	view.addFlags(command.PersistentFlags())
	return command
}

var errTwoResults = refuse("--json and the job's result cannot both be printed: add -o DIR")

func run(cmd *cobra.Command, r *jobRequest, view view) (err error) {
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	if view.json && r.flags.Output == "" && !jobfile.Is(r.job) {
		return errTwoResults
	}
	if cmd.Flags().Changed("cluster") {
		warn("`run` uses this machine alone, and ignores --cluster: `shuffled submit` runs the job there")
	}
	ctx, release := trapSignals(cmd.Context())
	defer release()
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
		if view.json {
			return errTwoResults
		}
		draft.Job.Output.Path, draft.Job.Output.Transient = filepath.Join(target.dir, "result"), true
	}
	status, err := target.start(ctx, draft)
	if err != nil {
		return err
	}
	if status, err = view.follow(ctx, target, status.ID); err != nil {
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
	return withHint(view.showResult(context.WithoutCancel(ctx), target.job, status), status.Failure, findHints(draft))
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
		if errors.Is(err, syscall.EPIPE) { // as under `| head`
			return nil
		}
		return err
	}
}
