// Package table holds the jobs on records whose columns are known only at run time: sort, group, join, distinct,
// shuffle, copy and grep, over lines, CSV, TSV, JSON Lines and Parquet. They are what `shuffled run sort` and the others run. Give one to
// [jobs.Main] for a program that needs no flags to name its columns:
//
//	job, err := table.New(table.Sort, table.Options{By: []string{"date", "amount:desc"}})
//
// Each job is a file of its own; read sort.go first. A job begins as one step that only inspects its input, detects
// the dialect, the columns and their types (input.go), and is replaced by the steps that do the work. Those parse only the
// columns in use (scan.go), and pass a row on as the bytes that it was read as, unless it has to change (encoder.go).
// Everything exported is safe for concurrent use.
package table

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs"
)

// The jobs' names.
const (
	Sort     = "sort"
	Group    = "group"
	Join     = "join"
	Distinct = "distinct"
	Shuffle  = "shuffle"
	Copy     = "copy"
	Grep     = "grep"
)

// The names of the second inputs of a join, and of distinct.
const (
	With    = "with"
	Against = "against"
)

// verb is one of the jobs.
type verb struct {
	// options names the flags that the job accepts, besides --set, --where and --select.
	options []string
	// plan inspects the input, and returns the steps that the job needs.
	plan func(*planner) ([]stage, error)
}

var verbs = map[string]verb{
	Sort:     {[]string{"by", "per", "limit"}, planSort},
	Group:    {[]string{"by", "agg"}, planGroup},
	Join:     {[]string{"on", "how", "python"}, planJoin},
	Distinct: {[]string{"by", "keep", "near", "shingle", "against"}, planDistinct},
	Shuffle:  {[]string{"seed", "limit", "split", "by"}, planShuffle},
	Copy:     {[]string{"python"}, planCopy},
	Grep:     {[]string{"invert-match", "ignore-case", "fixed-strings"}, planGrep},
}

// New returns the job of that name, which reads the files that the user names with -i.
func New(name string, options Options) (jobs.Job, error) {
	v, ok := verbs[name]
	if !ok {
		return nil, fmt.Errorf("there is no table job %q", name)
	}
	if err := options.check(name, v.options); err != nil {
		return nil, err
	}
	sources := []recipe.Source{{Format: spec.InputFormat{Kind: spec.BySuffix, Partitioned: true}, Columns: options.columns()}}
	switch name {
	case Join:
		sources = append(sources, sources[0])
		sources[1].Name = With
	case Distinct:
		if options.Against {
			sources = append(sources, sources[0])
			sources[1].Name = Against
		}
	case Grep:
		sources[0].Format.Kind = "" // It reads lines unless the user names a format.
	}
	return recipe.Ending(&recipe.Step{
		Sources: sources,
		Check:   checkOutput,
		Build: func(c *task.Context) (*task.Step, error) {
			if len(c.Step.Program.Plan) > 0 {
				return build(c, options.Where)
			}
			return &task.Step{Expand: func(c *task.Context, store format.Store, files []format.File) ([]spec.Step, error) {
				p := &planner{Options: options, c: c, store: store, files: files}
				stages, err := v.plan(p)
				if err != nil {
					return nil, err
				}
				if p.output.Staged {
					return p.describeStaged(stages)
				}
				return p.describe(stages)
			}}, nil
		},
	}), nil
}

func checkOutput(write spec.OutputFormat) error {
	if !slices.Contains([]string{"", spec.Text, spec.CSV, spec.TSV, spec.JSONL, spec.Parquet, spec.Pairs}, write.Kind) {
		return fmt.Errorf("--output-format must be text, csv, tsv, jsonl or parquet, not %s", write.Kind)
	}
	return nil
}

// work is the plan of one step. It travels in the step's description, as gob, which keeps names that are not UTF-8.
type work interface {
	// code gives the step's functions for one attempt.
	code(*task.Context) (*task.Step, error)
}

func init() {
	for _, w := range []work{
		sorting{}, grouping{}, joining{}, copying{}, partitioning{}, grepping{}, hashing{}, keeping{}, shuffling{}, rankCounting{},
		sketching{}, comparing{}, deciding{}, nextRound{}, counting{}, ranking{}, surveying{}, typing{}, converting{},
	} {
		gob.Register(w)
	}
}

func build(c *task.Context, where string) (*task.Step, error) {
	var w work
	if err := gob.NewDecoder(bytes.NewReader(c.Step.Program.Plan)).Decode(&w); err != nil {
		return nil, fmt.Errorf("reading the plan of step %s: %w", c.Step.Name, err)
	}
	step, err := w.code(c)
	if err == nil {
		step.Reuse = reuseOf(c, w)
	}
	if err == nil && c.Step.Program.SkipBy != nil {
		step = skippingFolders(step, where, c.Step.Program.SkipBy)
	}
	return step, err
}

// stage is one of the steps that a job turns out to need.
type stage struct {
	work work
	// name is added to the job's step's. The last stage has none.
	name string
	// from names earlier stages, whose pairs this one reads beside the job's input, or with fromOnly in its place.
	from     []string
	fromOnly bool
	settings spec.Settings
}

// stagePrefix begins the name of an input that is an earlier stage.
const stagePrefix = "stage:"

func isStaged(input string) bool { return strings.HasPrefix(input, stagePrefix) }

// ownAndStaged divides a step's files into the job's inputs and what earlier stages wrote.
func ownAndStaged(files []format.File) (own, staged []format.File) {
	for _, file := range files {
		if isStaged(file.Input) {
			staged = append(staged, file)
		} else {
			own = append(own, file)
		}
	}
	return own, staged
}

// planner inspects a job's input, and chooses the job's steps.
type planner struct {
	Options
	c     *task.Context
	store format.Store
	files []format.File
	// about holds the lines that tell the user what the planner found and chose.
	about []string
	// output is the form of the result.
	output form
	// skipBy is set if --where has ruled out files: see spec.Program.
	skipBy []string
}

func (p *planner) say(format string, args ...any) {
	p.about = append(p.about, fmt.Sprintf(format, args...))
}

// describe turns the stages into the steps that take the place of the one being planned.
func (p *planner) describe(stages []stage) ([]spec.Step, error) {
	var steps []spec.Step
	for i, s := range stages {
		step := *p.c.Step
		var plan bytes.Buffer
		if err := gob.NewEncoder(&plan).Encode(&s.work); err != nil {
			return nil, fmt.Errorf("writing the plan of step %s: %w", step.Name, err)
		}
		step.Program.Plan, step.Settings = plan.Bytes(), step.Settings.With(s.settings)
		step.Inputs = slices.DeleteFunc(slices.Clone(step.Inputs), func(input spec.Input) bool { return s.fromOnly || isStaged(input.Name) })
		for _, from := range s.from {
			step.Inputs = append(step.Inputs, spec.Input{Name: stagePrefix + from, From: step.Name + "." + from})
		}
		if p.skipBy != nil {
			step.Program.SkipBy = p.skipBy
		}
		if step.About = nil; i == 0 {
			step.About = p.about
		}
		if step.Write.Kind = p.output.Kind; s.name != "" {
			step.Name, step.Write = step.Name+"."+s.name, spec.OutputFormat{Kind: spec.Pairs}
		} else if p.output.Staged {
			step.Write = spec.OutputFormat{Kind: spec.Pairs}
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func refuse(format string, args ...any) error { return spec.Failf(spec.CauseRequest, format, args...) }
