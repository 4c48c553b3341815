// Package stream is the job that runs shell commands as its mapper, combiner and reducer. They read and write
// lines of key<TAB>value, so they may be in any language. It is what `shuffled run stream` runs; give it to
// [jobs.Main] for a program that needs no flags to name its commands. Read stream.go first, then keys.go for how a
// line becomes a record. Everything here is safe for concurrent use.
package stream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/shell"
	"github.com/shuffled/shuffled/internal/exec/task"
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
	return recipe.Ending(&recipe.Step{
		Sources: []recipe.Source{{}},
		Check:   checkOutput,
		Build: func(c *task.Context) (*task.Step, error) {
			a := &attempt{Options: options, layout: layout, scripts: scripts, c: c}
			if err := a.prepare(); err != nil {
				return nil, spec.Failf(spec.CauseRequest, "%v", err)
			}
			return warningOfLeftFiles(a.step()), nil
		},
	}), nil
}

func checkOutput(write spec.OutputFormat) error {
	if write.Kind != "" && write.Kind != spec.Text && !write.FromSuffix {
		return fmt.Errorf("stream keeps its commands' lines as they are: leave out --output-format, and let the last command write %s", write.Kind)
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
	a.env, err = variables(a.c)
	return err
}

func (a *attempt) step() *task.Step {
	step := &task.Step{
		Map: func(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
			return a.runMapper(in, a.emitLines(out.Collect))
		},
		MapOnly:   func(_ *task.Context, in *task.Input, out *task.Output) error { return a.runMapper(in, out.WriteLines) },
		Reduce:    a.reduce,
		Ranged:    a.TotalOrder,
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

func (a *attempt) command(role, text string) command.Command {
	return command.Command{
		Name:           role + " `" + text + "`",
		Argv:           []string{"/bin/sh", "-c", a.scripts[text].Text},
		Script:         a.scripts[text],
		Env:            a.env,
		ReporterPrefix: "reporter:",
	}
}

// runMapper runs the mapper once for each file of the split or, with PackFiles, once for them all.
func (a *attempt) runMapper(in *task.Input, collect command.Collector) error {
	mapper := a.command("mapper", a.Mapper).With("SHUFFLED_INPUT_NAME=" + in.Input)
	if a.PackFiles {
		return mapper.RunOnLines(a.c, command.FeedLines(in.Blocks, in), collect)
	}
	for piece, blocks := range in.Files {
		mapper := mapper.With("SHUFFLED_INPUT_FILE="+piece.Path, "SHUFFLED_INPUT_START="+strconv.FormatInt(piece.Start, 10))
		if err := mapper.RunOnLines(a.c, command.FeedLines(blocks, in), collect); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) reduce(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	if a.Reducer == "" {
		return a.writeLines(out.Writer, in, func([]byte) {}, func() { out.Count(1) })
	}
	return a.runOnKeys(a.command("reducer", a.Reducer), in, func([]byte) {}, out.WriteLines)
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
