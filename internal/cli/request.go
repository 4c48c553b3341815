package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/cli/jobfile"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/stream"
	"github.com/shuffled/shuffled/jobs/table"
)

const streamJob = "stream"

// jobRequest is the JOB argument of a command line, with its flags.
type jobRequest struct {
	job      string
	flags    describe.Flags
	commands stream.Options
	table    table.Options
	folders  partitionFlags
	params   map[string]string // parameters that a built-in job takes as an argument or a flag of its own
}

// jobCommand makes a command take a JOB argument: a path, or a built-in job. Each built-in job is a subcommand with its own help.
// The context that body gets ends at a signal.
func jobCommand(command *cobra.Command, body func(context.Context, *cobra.Command, configs.Config, *jobRequest) error) *cobra.Command {
	r := &jobRequest{params: map[string]string{}}
	r.flags.Register(command.PersistentFlags())
	r.folders.register(command.PersistentFlags())
	start := func(cmd *cobra.Command, job string, inputs []string) error {
		r.job, r.flags.Inputs = job, append(r.flags.Inputs, inputs...)
		if err := r.checkLastInput(inputs); err != nil {
			return err
		}
		warnOfBareSizes(cmd, "split-size", "task-memory")
		config, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		ctx, release := trapSignals(cmd.Context())
		defer release()
		return body(ctx, cmd, config, r)
	}
	command.Long += "\n\nJOB is one of those below, or a path (it holds a / or ends in .yaml): a Go package, a binary or a job file."
	command.Args = cobra.ArbitraryArgs
	command.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return refuse("which job? Try `%s wordcount -i FILE`; `%[1]s --help` lists the jobs", cmd.CommandPath())
		}
		if !isJob(args[0]) {
			return unknownJob(args[0])
		}
		return start(cmd, args[0], args[1:])
	}
	command.AddGroup(&cobra.Group{ID: "jobs", Title: "Jobs:"})
	for _, builtin := range gojob.Builtins() {
		command.AddCommand(r.builtinCommand(builtin, start))
	}
	command.AddCommand(r.streamCommand(start))
	return command
}

// checkLastInput catches `wordcount IN OUT`. Hadoop's examples are called like that, but here every argument is an input.
func (r *jobRequest) checkLastInput(args []string) error {
	if len(args) == 0 || len(r.flags.Inputs) < 2 || r.flags.Output != "" {
		return nil
	}
	last := args[len(args)-1]
	if _, err := os.Stat(last); os.IsNotExist(err) && last != "-" && !strings.ContainsAny(last, `=:*?[{\`) {
		return refuse("the input %s does not exist: all arguments are inputs, so if it is the output, write -o %[1]s", last)
	}
	return nil
}

// warnOfBareSizes warns of a size that has no unit and is too small to be meant as bytes. It is no error, because a test of a job may want
// tiny splits.
func warnOfBareSizes(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		if n, err := strconv.Atoi(cmd.Flag(name).Value.String()); err == nil && n > 0 && n <= 8192 {
			warn("--%s %d means %[2]d bytes: give a unit, as in %[2]dMiB or %[2]dB", name, n)
		}
	}
}

type startFunc func(cmd *cobra.Command, job string, inputs []string) error

func (r *jobRequest) builtinCommand(builtin gojob.Builtin, start startFunc) *cobra.Command {
	command := &cobra.Command{Use: builtin.Name + " [INPUT...]", Short: builtin.Summary, GroupID: "jobs"}
	switch builtin.Param {
	case "pattern":
		command.Use = builtin.Name + " PATTERN [INPUT...]"
	case "rows":
		command.Use = builtin.Name + " --rows N"
		command.Flags().Func("rows", "write `N` rows of 100 bytes", func(rows string) error {
			r.params["rows"] = rows
			return nil
		})
	}
	r.addTableFlags(command.Flags(), builtin.Name)
	command.RunE = func(cmd *cobra.Command, args []string) error {
		if builtin.Param == "pattern" && len(args) > 0 {
			r.params["pattern"], args = args[0], args[1:]
		}
		params, err := r.allParams()
		if _, given := params[builtin.Param]; err == nil && builtin.Param != "" && !given {
			return refuse("%s needs its %s: the usage is `%s`", builtin.Name, builtin.Param, cmd.UseLine())
		}
		return start(cmd, builtin.Name, args)
	}
	return command
}

func (r *jobRequest) streamCommand(start startFunc) *cobra.Command {
	command := &cobra.Command{
		Use:     streamJob + " --mapper CMD [--combiner CMD] [--reducer CMD] [INPUT...]",
		Short:   "Run shell commands, in any language, over lines of key<TAB>value",
		GroupID: "jobs",
		RunE:    func(cmd *cobra.Command, args []string) error { return start(cmd, streamJob, args) },
	}
	addStreamFlags(command.Flags(), &r.commands)
	return command
}

func jobNames() []string {
	var names []string
	for _, builtin := range gojob.Builtins() {
		names = append(names, builtin.Name)
	}
	return append(names, streamJob)
}

func isPath(job string) bool { return strings.Contains(job, "/") || job == "." || job == ".." }

func isJob(job string) bool {
	return isPath(job) || jobfile.Is(job) || slices.Contains(jobNames(), job)
}

func unknownJob(job string) error {
	hint := suggest(job, jobNames())
	switch info, err := os.Stat(job); {
	case hint != "" || err != nil:
	case isScript(job):
		hint = fmt.Sprintf("a script runs as `stream --mapper %s --file %[1]s`. ", job)
	case gojob.IsSource(job) || info.Mode()&0o111 != 0:
		hint = "write ./" + job + " for the Go package or binary of that name. "
	default:
		hint = "the job comes before its inputs, as in `wordcount " + job + "`. "
	}
	return refuse("unknown job %q: %sThe built-in jobs are %s", job, hint, strings.Join(jobNames(), ", "))
}

func (r *jobRequest) allParams() (map[string]string, error) {
	params, err := r.flags.Params()
	if err == nil {
		maps.Copy(params, r.params)
	}
	return params, err
}

// draft builds the job's description. It puts temporary files in dir, and compiles a Go job for each of the platforms.
func (r *jobRequest) draft(ctx context.Context, dir string, platforms []string, beforePipe func(*spec.Job) error) (*describe.Draft, error) {
	params, err := r.allParams()
	if err != nil {
		return nil, err
	}
	name := r.job
	if isPath(name) {
		name = gojob.Name(name)
	}
	draft := describe.New(name)
	draft.TempDir, draft.BeforePipe, draft.Job.Params = dir, beforePipe, params
	programs := &programs{ctx: ctx, draft: draft, platforms: platforms}
	switch {
	case jobfile.Is(r.job):
		err = jobfile.Load(draft, r.job, params, programs)
	case r.job == streamJob:
		draft.Job.Steps, err = programs.Commands(r.commands)
	default:
		draft.Job.Steps, err = programs.Named(r.job, params, r.table)
	}
	if err == nil {
		err = r.flags.Apply(ctx, draft)
	}
	if err == nil {
		err = r.folders.apply(&draft.Job)
	}
	if err == nil {
		err = checkCommands(&draft.Job)
	}
	if err != nil {
		draft.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return draft, nil
}
