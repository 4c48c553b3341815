// Package stream is the job that runs shell commands as its mapper, combiner and reducer. They read and write
// lines of key<TAB>value, so they may be in any language. It is what `shuffled run stream` runs; give it to
// [jobs.Main] for a program that needs no flags to name its commands. Read stream.go first, then keys.go for how a
// line becomes a record. For commands that read or write tables, see rows_in.go and rows_out.go.
// Everything here is safe for concurrent use.
package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/shell"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/exec/venv"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/shuffle"
)

// New returns the job that runs the commands over the lines of the files that the user names with -i.
func New(options Options) (jobs.Job, error) {
	scripts, err := options.scripts()
	if err != nil {
		return nil, err
	}
	layout, err := options.layout()
	if err != nil {
		return nil, err
	}
	var source recipe.Source
	if options.MapperInput != "" {
		source.Format.Kind = spec.BySuffix
	}
	return recipe.Ending(&recipe.Step{
		Sources: []recipe.Source{source},
		Check:   checkOutput,
		Build: func(c *task.Context) (*task.Step, error) {
			a := &attempt{Options: options, layout: layout, scripts: scripts, c: c}
			if err := a.prepare(); err != nil {
				return nil, spec.Failf(spec.CauseRequest, "%v", err)
			}
			if err := a.usePackages(); err != nil {
				return nil, err
			}
			return warningOfLeftFiles(a.step()), nil
		},
	}), nil
}

func checkOutput(write spec.OutputFormat) error {
	if !slices.Contains([]string{"", spec.Text, spec.CSV, spec.TSV, spec.JSONL}, write.Kind) && !write.FromSuffix {
		return fmt.Errorf("the --output-format of stream must be text, csv, tsv or jsonl, not %s", write.Kind)
	}
	return nil
}

// attempt is the state of one attempt.
type attempt struct {
	Options
	layout
	scripts map[string]*shell.Script // by the command's text
	c       *task.Context
	env     []string
}

func (a *attempt) prepare() (err error) {
	if a.c.Tuning.Reducers == 0 && (a.Reducer != "" || a.Combiner != "" || len(a.Sort) > 0 || a.TotalOrder) {
		return errors.New("with -r 0 a job only maps: leave out --reducer, --combiner, --sort and --total-order, or raise -r")
	}
	if kind := a.outputKind(); isCSV(kind) && a.Reducer == "" && a.c.Tuning.Reducers != 0 {
		return fmt.Errorf("the mapper's header would be sorted among its rows: to write %s, give -r 0, or a --reducer that writes the header", kind)
	}
	a.env, err = variables(a.c)
	return err
}

// usePackages puts the Python environment that the job requires first in the commands' PATH, for as long as the attempt runs.
func (a *attempt) usePackages() error {
	if len(a.Requirements) == 0 && a.Python == "" {
		return nil
	}
	env, err := venv.Open(a.c, venv.Spec{Python: a.Python, Requirements: a.Requirements})
	if err != nil {
		return err
	}
	context.AfterFunc(a.c, env.Close)
	a.env = append(a.env, "PATH="+env.Bin()+":"+command.Variable(a.env, "PATH"))
	return nil
}

func (a *attempt) step() *task.Step {
	step := &task.Step{
		Map: func(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
			collect := a.emitLines(out.Collect)
			return a.runMapper(in, func(run process) error { return run(collect) })
		},
		MapOnly:   a.mapOnly,
		Reduce:    a.reduce,
		Ranged:    a.TotalOrder,
		Reuse:     a.reuse(),
		PlacedBy:  func(key []byte) []byte { return a.partition.of(a.order.Decode(key)) },
		ShowKey:   func(key []byte) string { return string(a.order.Decode(key)) },
		ShowValue: func(value []byte) string { return string(bytes.TrimPrefix(value, tab)) },
	}
	if a.Combiner != "" {
		step.Combiner.Stream = a.combine
	}
	switch partitioned := a.partition != (fields{}); {
	case a.TotalOrder && partitioned:
		step.Group = func(key []byte) []byte { return key[:len(key)-len(a.order[0].Skip(key))] }
	case !a.TotalOrder && (partitioned || len(a.order) > 0):
		step.Partition = func(key []byte) int { return shuffle.HashPartition(a.partition.of(a.order.Decode(key)), a.c.Reducers) }
	}
	return step
}

// reuse tells --cache that only the reducers depend on the reducer's command.
func (a *attempt) reuse() task.Reuse {
	others := a.Options
	others.Mapper, others.Combiner, others.Reducer = "", "", ""
	mapCode := task.Code{"the mapper": a.Mapper, "the combiner": a.Combiner, "the options of stream": others}
	code := maps.Clone(mapCode)
	code["the reducer"] = a.Reducer
	return task.Reuse{Code: code, MapCode: mapCode, Anywhere: true}
}

func (a *attempt) command(role, text string) command.Command {
	return command.Command{
		Name:           role + " `" + text + "`",
		Argv:           []string{"/bin/sh", "-c", a.scripts[text].Text},
		Script:         a.scripts[text],
		Env:            a.env,
		ReporterPrefix: "reporter:",
	}
}

func (a *attempt) mapOnly(c *task.Context, in *task.Input, out *task.Output) error {
	result, ran := a.newResult(out), false
	take := func(run process) error {
		ran = true
		return result.take(c, "mapper", run)
	}
	if err := a.runMapper(in, take); err != nil || ran || !isCSV(result.kind) || in.Header == nil || !isCSV(a.MapperInput) {
		return err
	}
	// The split has no row. The mapper is given the header alone, so that this part gets its header too.
	return take(a.mapperOn(in, in.Pieces[0], in.Blocks))
}

// runMapper has start run a process of the mapper for each file of the split or, with PackFiles, one for them all.
func (a *attempt) runMapper(in *task.Input, start func(process) error) error {
	if a.PackFiles {
		return start(a.mapperOn(in, format.Piece{}, in.Blocks))
	}
	for piece, blocks := range in.Files {
		if err := start(a.mapperOn(in, piece, blocks)); err != nil {
			return err
		}
	}
	return nil
}

// mapperOn returns the process of the mapper that reads some blocks. Unless files are packed, those begin at the piece.
func (a *attempt) mapperOn(in *task.Input, piece format.Piece, blocks iter.Seq[*format.Block]) process {
	mapper := a.command("mapper", a.Mapper).With("SHUFFLED_INPUT_NAME=" + in.Input)
	if !a.PackFiles {
		mapper = mapper.With("SHUFFLED_INPUT_FILE="+piece.Path, "SHUFFLED_INPUT_START="+strconv.FormatInt(piece.Start, 10))
	}
	return func(collect command.Collector) error { return a.feedMapper(mapper, in, blocks, collect) }
}

func (a *attempt) reduce(c *task.Context, in *shuffle.Stream, out *task.Output) error {
	result := a.newResult(out)
	switch {
	case a.Reducer != "":
		return result.take(c, "reducer", func(collect command.Collector) error {
			return a.runOnKeys(a.command("reducer", a.Reducer), in, func([]byte) {}, collect)
		})
	case result.kind == spec.Text:
		return a.writeLines(out.Writer, in, func([]byte) {}, func() { out.Count(1) })
	}
	return result.take(c, "mapper", func(collect command.Collector) (err error) {
		var line []byte
		for err == nil && command.NextRecord(in) {
			line = append(append(append(line[:0], a.order.Decode(in.Key())...), in.Value()...), '\n')
			err = collect(line)
		}
		return cmp.Or(err, in.Err())
	})
}

// runOnKeys passes sorted records through a reducer or a combiner. It calls each with every record's key, as writeLines does.
func (a *attempt) runOnKeys(cmd command.Command, in *shuffle.Stream, each func(key []byte), collect command.Collector) error {
	keyOf := func(line []byte) []byte { return a.partition.of(line[:command.KeyEnd(line, tab, a.keyFields)]) }
	keys := command.Keys{Of: keyOf, In: in, Decode: a.order.Decode}
	return cmd.RunOnKeys(a.c, keys, func(stdin *bufio.Writer) error { return a.writeLines(stdin, in, each, func() {}) }, collect)
}

// writeLines turns records back into the lines that they were. It calls each with a line's key before it writes the line,
// and written after.
func (a *attempt) writeLines(w *bufio.Writer, in *shuffle.Stream, each func(key []byte), written func()) error {
	write := command.LineWriter(w, nil, false)
	for command.NextRecord(in) {
		each(in.Key())
		if err := write(a.order.Decode(in.Key()), in.Value()); err != nil {
			return err
		}
		written()
	}
	return in.Err()
}

// variables returns the environment variables of every command of an attempt. runMapper adds those about the input.
func variables(c *task.Context) ([]string, error) {
	env := []string{
		"SHUFFLED_JOB_ID=" + c.Job.ID,
		"SHUFFLED_TRY=" + strconv.Itoa(c.Try),
		"SHUFFLED_NODE_NAME=" + c.Node,
		"SHUFFLED_REDUCERS=" + strconv.Itoa(c.Reducers),
		// The working folder comes last, so that a shipped script runs by its bare name but hides no installed program.
		"PATH=" + strings.Join(append(command.SearchPath(c.Env), c.Dir), ":"),
	}
	// With a cache, a map's output is reused wherever its split comes to lie in the input, so the mapper must not know that place.
	if c.Job.Cache == nil || c.Attempt.Task.Kind == spec.KindReduce {
		env = append(env, "SHUFFLED_TASK_ID="+c.Attempt.Task.String(), "SHUFFLED_TASK_INDEX="+strconv.Itoa(c.Attempt.Task.Index),
			"SHUFFLED_ATTEMPT_ID="+c.Attempt.String(), "SHUFFLED_MAPS="+strconv.Itoa(c.Maps))
	}
	taken := map[string]string{}
	for _, param := range slices.Sorted(maps.Keys(c.Params)) {
		variable := "SHUFFLED_PARAM_" + strings.ToUpper(command.VariableName(param))
		if other, ok := taken[variable]; ok {
			return nil, fmt.Errorf("the parameters %q and %q would both be %s: rename one", other, param, variable)
		}
		taken[variable] = param
		env = append(env, variable+"="+c.Params[param])
	}
	return env, nil
}
