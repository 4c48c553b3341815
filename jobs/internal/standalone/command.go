package standalone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/client/explain"
	"github.com/shuffled/shuffled/internal/client/local"
	"github.com/shuffled/shuffled/internal/client/progress"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
)

// Command runs a job on this machine.
type Command struct {
	Name string
	Job  recipe.Job
	// Worker starts a process that serves the job. Without it, tasks run in this one.
	Worker         []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	beforePipe func(*spec.Job) error
}

const usage = `Usage: %s [explain | check] [flags] [INPUT...]

This is a shuffled job. By itself it runs on this machine, and prints its result unless -o is given.
To run it on a cluster, give its path to ` + "`shuffled submit`" + `.

Flags:
%s`

// Run carries out a command line, without the program's name.
func (c Command) Run(ctx context.Context, args []string) error {
	action := c.run
	switch {
	case len(args) > 0 && args[0] == "explain":
		action, args = c.examine(explain.Explain), args[1:]
	case len(args) > 0 && args[0] == "check":
		action, args = c.examine(explain.Check), args[1:]
	default:
		c.beforePipe = describe.CheckingOutput(ctx, store.Options{})
	}
	return c.withRequest(ctx, args, spec.OutputFormat{}, func(r *request) error { return action(ctx, r) })
}

// request is a described job, whose blobs lie in a folder of its own.
type request struct {
	job     *spec.Job
	dir     string
	options local.Options
}

// withRequest reads the flags, and calls use unless they ask for help.
func (c Command) withRequest(ctx context.Context, args []string, write spec.OutputFormat, use func(*request) error) (err error) {
	r := &request{}
	r.options.Command, r.options.Program, r.options.Log = c.Worker, recipe.Program(c.Job), c.Stderr
	flags, err := c.parse(args, &r.options)
	if errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return spec.Failf(spec.CauseRequest, "%v; --help lists the flags", err)
	}
	dir, err := tempdir.Make(disk.RunScratch(r.options.ScratchDirs)[0])
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dir.Remove()) }()
	r.dir, r.options.Blobs = dir.Path, dir.Path
	if r.job, err = c.describe(ctx, flags, write, r.options.Blobs); err != nil {
		return err
	}
	return use(r)
}

func (c Command) parse(args []string, options *local.Options) (*describe.Flags, error) {
	flags := new(describe.Flags)
	set := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	set.SortFlags = false
	set.Usage = func() { fmt.Fprintf(c.Stdout, usage, c.Name, set.FlagUsages()) }
	flags.Register(set)
	slots := set.Uint16("slots", 0, "run `N` tasks at once (default: one per processor)")
	set.Var((*spec.Size)(&options.Memory), "memory", "the `SIZE` of memory for all slots together (default: 256MiB per slot)")
	set.Lookup("memory").DefValue = ""
	set.StringArrayVar(&options.ScratchDirs, "scratch-dir", nil, "a `FOLDER` for spills (repeatable; default: a temporary folder on a disk)")
	err := set.Parse(args)
	flags.Inputs, options.Slots = append(flags.Inputs, set.Args()...), int(*slots)
	return flags, err
}

func (c Command) describe(ctx context.Context, flags *describe.Flags, write spec.OutputFormat, dir string) (*spec.Job, error) {
	params, err := flags.Params()
	if err != nil {
		return nil, err
	}
	draft := describe.New(c.Name)
	defer draft.Close()
	draft.TempDir, draft.Stdin, draft.BeforePipe = dir, cmp.Or(c.Stdin, draft.Stdin), c.beforePipe
	if draft.Job.Steps, err = recipe.Describe(c.Job, params, write); err != nil {
		return nil, err
	}
	if err := flags.Apply(ctx, draft); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if draft.Job.Cache != nil && c.Worker == nil {
		return nil, spec.Failf(spec.CauseRequest, "--cache needs jobs.Main: a job that runs within its caller may depend on any of the caller's values")
	}
	return &draft.Job, draft.WriteBlobs(dir)
}

func (c Command) run(ctx context.Context, r *request) error {
	printed := r.job.Output.Path == ""
	if printed {
		r.job.Output.Path, r.job.Output.Transient = filepath.Join(r.dir, "result"), true
	}
	status, err := local.Run(ctx, r.job, r.options)
	for _, warning := range status.Warnings {
		fmt.Fprintln(c.Stderr, "warning:", printable.Line(warning))
	}
	if err != nil {
		if status.State.Ended() {
			return cmp.Or(progress.Outcome(status), err)
		}
		return err
	}
	if !printed {
		progress.Summarize(c.Stderr, status, spec.Summary{})
		return nil
	}
	return progress.PrintResult(c.Stdout, r.job.Output.Path)
}

func (c Command) examine(how func(context.Context, *spec.Job, explain.Options) error) func(context.Context, *request) error {
	return func(ctx context.Context, r *request) error {
		return how(ctx, r.job, explain.Options{Program: recipe.Program(c.Job), Worker: c.Worker, Blobs: r.options.Blobs, Out: c.Stdout, Log: c.Stderr})
	}
}
