package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/cli/jobfile"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/client/explain"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
)

// analysis is explain or check: it runs a job inside this process to report on it, and writes no output files.
type analysis func(context.Context, *spec.Job, explain.Options) error

func newExplain() *cobra.Command {
	return analysisCommand("explain", explain.Explain, &cobra.Command{
		Short:   "Show a job's records at each stage, from split to reduce",
		Long:    "Run a job on a small input, or on a sample of a large one, and show its records at each stage. Nothing is written.",
		Example: "  shuffled explain wordcount -r 2 a.txt b.txt",
	})
}

func newCheck() *cobra.Command {
	return analysisCommand("check", explain.Check, &cobra.Command{
		Short: "Find a mapper, a combiner or a reducer whose result depends on how the job is run",
		Long: "Run a job on a sample under different splits, reducer counts, spills and combiner passes.\n" +
			"If its result changes, show an example and exit 1. Nothing is written.",
		Example: "  shuffled check stream --mapper map.py --combiner sum.py --reducer sum.py --file map.py --file sum.py -i logs",
	})
}

func analysisCommand(verb string, analyze analysis, command *cobra.Command) *cobra.Command {
	command.Use = verb + " JOB [INPUT...]"
	return jobCommand(command, func(ctx context.Context, cmd *cobra.Command, config configs.Config, r *jobRequest) (err error) {
		dir, err := tempdir.Make(disk.RunScratch(config.ScratchDirs)[0])
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, dir.Remove()) }()
		if isPath(r.job) && !jobfile.Is(r.job) {
			return runInJobBinary(ctx, r.job, dir.Path, append([]string{verb}, jobArgs(cmd)...))
		}
		return analyzeInProcess(ctx, r, dir.Path, analyze)
	})
}

func analyzeInProcess(ctx context.Context, r *jobRequest, dir string, analyze analysis) error {
	draft, err := r.draft(ctx, dir, []string{gojob.OwnPlatform}, nil)
	if err != nil {
		return err
	}
	defer draft.Close()
	if i := slices.IndexFunc(draft.Job.Steps, func(s spec.Step) bool { return s.Program.Builtin == "" }); i >= 0 {
		return refuse("step %s is a Go job, which can only be examined alone: name it in place of the job file", draft.Job.Steps[i].Name)
	}
	output, aside := draft.Job.Output, draft.Job.Aside // They are not checked, but they matter to what a cache holds.
	draft.Job.Output, draft.Job.Aside = spec.Output{}, nil
	stores := describe.Stores(&draft.Job, store.Options{})
	defer stores.Close()
	if err := draft.Check(ctx, stores); err != nil {
		return err
	}
	if err := draft.WriteBlobs(dir); err != nil {
		return err
	}
	draft.Job.Output, draft.Job.Aside = output, aside
	return analyze(ctx, &draft.Job, explain.Options{Program: builtinProgram, Blobs: dir, Out: os.Stdout, Log: os.Stderr})
}

// runInJobBinary runs the command in a Go job's own binary, since only that contains the job's functions.
func runInJobBinary(ctx context.Context, job, dir string, args []string) error {
	binary, err := gojob.OwnBinary(ctx, job, dir)
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, binary, args...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Cancel = func() error { return child.Process.Signal(os.Interrupt) }
	child.WaitDelay = detailTimeout
	err = child.Run()
	if ended, ok := errors.AsType[*exec.ExitError](err); ok && ended.Exited() {
		return exitStatus(ended.ExitCode())
	}
	return err
}

// jobArgs turns the job flags that were given back into arguments. Positional arguments have already been appended to --input.
func jobArgs(cmd *cobra.Command) []string {
	var args []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		switch value := flag.Value.(type) {
		case *configValue:
		case pflag.SliceValue:
			for _, item := range value.GetSlice() {
				args = append(args, "--"+flag.Name+"="+item)
			}
		default:
			if flag.Changed {
				args = append(args, "--"+flag.Name+"="+value.String())
			}
		}
	})
	return args
}
