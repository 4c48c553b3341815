package cli

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/exec/venv"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/stream"
	"github.com/shuffled/shuffled/jobs/table"
)

// programs implements jobfile.Programs. It returns a program's steps, and adds a Go job's binaries to the draft.
type programs struct {
	ctx       context.Context
	draft     *describe.Draft
	platforms []string // of the nodes
}

func (p *programs) Commands(options stream.Options) ([]spec.Step, error) {
	if _, err := stream.New(options); err != nil {
		return nil, refuse("%v", err)
	}
	var input spec.Input
	if options.MapperInput != "" {
		input.Format.Kind = spec.BySuffix
	}
	config, err := json.Marshal(options)
	return []spec.Step{{Name: streamJob, Program: spec.Program{Builtin: streamJob, Config: config}, Inputs: []spec.Input{input}}}, err
}

func (p *programs) Named(job string, params map[string]string, options table.Options) ([]spec.Step, error) {
	if !isJob(job) && job != table.Python {
		return nil, unknownJob(job)
	}
	if !gojob.TakesOptions(job) && !reflect.ValueOf(options).IsZero() {
		return nil, refuse("%s takes none of the keys of sort, group, join, distinct, copy and grep", job)
	}
	if !isPath(job) {
		return gojob.BuiltinSteps(job, params, options)
	}
	own, err := gojob.OwnBinary(p.ctx, job, p.draft.TempDir)
	if err != nil {
		return nil, err
	}
	steps, err := gojob.Steps(p.ctx, own, params)
	if err != nil {
		return nil, err
	}
	binaries, err := p.ship(job, own)
	for i := range steps {
		steps[i].Program.Binaries = binaries
	}
	return steps, err
}

// ship adds a Go job's binary for each of the nodes' platforms. A job that was given as a binary can run only on nodes of this machine's
// platform.
func (p *programs) ship(job, own string) (binaries map[string]spec.Hash, err error) {
	binaries = map[string]spec.Hash{}
	for _, platform := range p.platforms {
		binary := own
		if platform != gojob.OwnPlatform {
			if !gojob.IsSource(job) {
				continue
			}
			if binary, err = gojob.Build(p.ctx, job, platform, p.draft.TempDir); err != nil {
				return nil, err
			}
		}
		if binaries[platform], err = p.draft.AddBlob(binary); err != nil {
			return nil, err
		}
	}
	if len(binaries) == 0 {
		return nil, refuse("%s is built for %s, but the nodes are %s: name its Go package, which is then built for them",
			job, gojob.OwnPlatform, strings.Join(p.platforms, " and "))
	}
	return binaries, nil
}

func platformsOf(nodes []spec.Node) []string {
	var platforms []string
	for _, node := range nodes {
		if node.Platform != "" && node.State != spec.Dead && !slices.Contains(platforms, node.Platform) {
			platforms = append(platforms, node.Platform)
		}
	}
	if platforms == nil { // A cluster that has only just started has not heard from its nodes yet.
		return []string{gojob.OwnPlatform}
	}
	return platforms
}

// checkCommands validates every streaming step at submission, so that a mistake in a late step does not wait for the earlier ones to run.
func checkCommands(job *spec.Job) error {
	for i := range job.Steps {
		step := &job.Steps[i]
		if step.Program.Builtin != streamJob {
			continue
		}
		tuning, err := job.Tuning(i)
		if err == nil {
			_, err = streamProgram(&task.Context{Job: job, Step: step, Tuning: tuning})
		}
		if err != nil && len(job.Steps) > 1 {
			return refuse("step %s: %v", step.Name, err)
		} else if err != nil {
			return refuse("%v", err)
		}
	}
	return nil
}

func addStreamFlags(flags *pflag.FlagSet, o *stream.Options) {
	flags.StringVar(&o.Mapper, "mapper", "", "turn input lines into lines of key<TAB>value with the shell command `CMD`")
	flags.StringVar(&o.Combiner, "combiner", "", "shrink a map's sorted lines with `CMD`, which may run any number of times")
	flags.StringVar(&o.Reducer, "reducer", "", "pass each partition's lines, sorted by key, to `CMD`")
	flags.StringVar(&o.MapperInput, "mapper-input", "", "give the mapper a table's rows as `FORMAT`: csv or tsv, under the header, or jsonl")
	flags.IntVar(&o.KeyFields, "key-fields", 0, "take the first `N` fields as the key (default: 1, or as many as other flags name)")
	flags.StringVar(&o.PartitionFields, "partition-fields", "", "choose the reducer by the first `N` fields, or by fields F,G, not by the whole key")
	flags.StringArrayVar(&o.Sort, "sort", nil, "order keys by fields `F[,G][n][r]`, as sort -k does (repeatable)")
	flags.BoolVar(&o.TotalOrder, "total-order", false, "partition by ranges of keys, so that the parts are in one order")
	flags.BoolVar(&o.PackFiles, "pack-files", false, "let one mapper process read several small files")
	flags.Func("requirements", "run the commands with the Python packages of `FILE`: a requirements file, or a script with inline metadata",
		func(path string) error {
			if o.Requirements != nil {
				return errors.New("it may be given only once")
			}
			required, err := venv.Read(path)
			o.Python, o.Requirements = required.Python, required.Requirements
			return err
		})
}

// streamProgram runs a step whose configuration is stream.Options, as JSON.
func streamProgram(c *task.Context) (*task.Step, error) {
	var options stream.Options
	if err := json.Unmarshal(c.Step.Program.Config, &options); err != nil {
		return nil, refuse("reading the options of stream: %v", err)
	}
	if c.Context == nil { // checkCommands runs on the client, which must not install the nodes' packages.
		options.Python, options.Requirements = "", nil
	}
	job, err := stream.New(options)
	if err != nil {
		return nil, refuse("%v", err)
	}
	return recipe.Program(job)(c)
}
