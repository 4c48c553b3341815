package table

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/pairs"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// Parquet needs its types before its first row, but no sample can be trusted to give them. So a job whose result has
// undecided columns stages its rows, as the keys of pairs. Then surveying reads them all, typing settles the types, and
// converting writes the rows as Parquet.

type surveying struct {
	From form
	// Typed says that the rows are the typed JSON of a Python step.
	Typed bool
}

type typing struct {
	From   form
	Typed  bool
	Types  []string
	Layout stagedLayout
}

type converting struct {
	From, To form
	Layout   stagedLayout
}

// stagedLayout says where the staged rows go.
type stagedLayout struct {
	// Depth is how many of the folders that a staged file lies in are folders of the result too.
	Depth int
	// Near says that the rows for --removed end with the removedColumns.
	Near bool
}

// The names that the steps add to the job's.
const rowsStep, surveyStep = "rows", "survey"

// describeStaged describes the stages of a job whose result is staged, and then those that make Parquet of it.
func (p *planner) describeStaged(stages []stage) ([]spec.Step, error) {
	var layout stagedLayout
	if p.c.IsLastStep() {
		layout = stagedLayout{Depth: len(p.c.Job.Output.PartitionBy) + count(p.Split != nil), Near: p.Near != 0 && p.c.Job.Aside != nil}
	}
	own, staging := p.c, *p.c.Step
	staging.Name += "." + rowsStep
	p.c = own.Probe(own, own.Log)
	p.c.Step = &staging
	steps, err := p.describe(stages)
	if err != nil {
		return nil, err
	}
	last := []stage{{work: typing{p.output, p.Python.readsTyped(), p.Types, layout}, from: []string{rowsStep}, fromOnly: true}}
	if p.output.hasUndecided() {
		last = []stage{{work: surveying{p.output, p.Python.readsTyped()}, name: surveyStep, from: []string{rowsStep}, fromOnly: true}, last[0]}
		last[1].from = []string{rowsStep, surveyStep}
	}
	more, err := (&planner{c: own, output: form{Kind: spec.Parquet}}).describe(last)
	return append(steps, more...), err
}

// stagedRows writes rows as the keys of pairs.
type stagedRows struct {
	*pairs.Writer
	value *[]byte
}

func (s stagedRows) Write(record []byte) error         { return s.Writer.Write(record, *s.value) }
func (stagedRows) HasRoom([]byte, int64) (bool, error) { return true, nil }

// lineWriter is an output, or what stands in for one.
type lineWriter interface{ WriteLine(record []byte) error }

// stagedAside stages the rows for --removed among those of the output, since only a job's last step has a second output.
// Their pairs are the only ones with a value.
type stagedAside struct {
	out   *task.Output
	value []byte
}

// stageWithAside makes an output write staged rows, and returns what stands in for the second output.
func stageWithAside(out *task.Output) *stagedAside {
	aside := &stagedAside{out: out}
	out.WriteThrough(func(part io.Writer) (task.RecordWriter, error) {
		return stagedRows{pairs.NewWriter(part), &aside.value}, nil
	})
	return aside
}

func (a *stagedAside) WriteLine(record []byte) error {
	a.value = append(a.value, 1)
	err := a.out.WriteLine(record)
	a.value = a.value[:0]
	return err
}

// beginBinary makes an output write staged rows, or Parquet.
func (f *form) beginBinary(out *task.Output) {
	out.WriteThrough(func(part io.Writer) (task.RecordWriter, error) {
		if f.Staged {
			return stagedRows{pairs.NewWriter(part), new([]byte)}, nil
		}
		return parquet.NewWriter(part, f.Schema, out.Format.Codec)
	})
}

func eachKey(in *task.Input, use func(key []byte) error) error {
	return eachPair(in, func(key, _ []byte) error { return use(key) })
}

func (w surveying) code(*task.Context) (*task.Step, error) {
	return &task.Step{MapOnly: func(_ *task.Context, in *task.Input, out *task.Output) error {
		var all parquet.Survey
		var contents [][]byte
		add := all.Add
		if w.Typed {
			add = all.AddTyped
		}
		for i := 0; w.From.Schema != nil && i < len(w.From.Names); i++ {
			all.Field([]byte(w.From.Names[i]))
		}
		err := eachKey(in, func(staged []byte) error {
			if w.From.isJSON() {
				if jsonl.IsObject(staged) { // Any other row is rejected when it is converted.
					add(row.Value{Kind: row.Nested, Bytes: staged})
				}
				return nil
			}
			contents = parquet.Split(contents[:0], staged)
			for i := range w.From.Schema.Columns {
				if w.From.Schema.Columns[i].IsUndecided() {
					all.Fields[i].Add(parquet.UndecidedValue(contents[i]))
				}
			}
			return nil
		})
		var encoded bytes.Buffer
		if err := cmp.Or(err, gob.NewEncoder(&encoded).Encode(&all)); err != nil {
			return err
		}
		(&form{Staged: true}).beginBinary(out)
		return out.WriteLine(encoded.Bytes())
	}}, nil
}

func (w typing) code(*task.Context) (*task.Step, error) {
	return &task.Step{Expand: func(c *task.Context, store format.Store, files []format.File) ([]spec.Step, error) {
		all, err := readSurveys(c, store, files)
		if err != nil {
			return nil, err
		}
		p := &planner{c: c}
		if p.output, err = w.settle(&all); err != nil {
			return nil, err
		}
		for i, column := range p.output.Schema.Columns {
			if w.From.isJSON() || w.From.Schema.Columns[i].IsUndecided() {
				p.say("the column %.60q is written as %.200s", column.Name, column.Describe())
			}
		}
		last := stage{work: converting{w.From, p.output, w.Layout}, from: []string{rowsStep}, fromOnly: true}
		// These splits decide where parts end, which the job's own split size must not do.
		last.settings = spec.Settings{"split.size": "auto"}
		if size := c.Job.Output.PartSize; size > 0 { // Each map should have the rows to fill a part, once they are compressed.
			last.settings = spec.Settings{"split.size": strconv.FormatInt(max(min(size, 1<<40)*8, format.UsualSplit), 10) + "B"}
		}
		return p.describe([]stage{last})
	}}, nil
}

func readSurveys(c *task.Context, store format.Store, files []format.File) (all parquet.Survey, _ error) {
	var surveys []format.File
	for _, file := range files {
		if file.Input == stagePrefix+surveyStep {
			surveys = append(surveys, file)
		}
	}
	if surveys == nil {
		return all, nil
	}
	cut, err := format.Cut(c, store, surveys, math.MaxInt64)
	for i := 0; err == nil && i < len(cut.Splits); i++ {
		err = c.Read(cut.Splits[i], false, func(in *task.Input) error {
			return eachKey(in, func(encoded []byte) error {
				var some parquet.Survey
				err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&some)
				all.Merge(&some)
				return err
			})
		})
	}
	return all, err
}

// settle returns the form in which every column has a type.
func (w *typing) settle(all *parquet.Survey) (form, error) {
	if all.HasTooManyFields() {
		return form{}, refuse("the rows have more than the limit of %d columns for Parquet: name those to keep with --select", parquet.MaxColumns)
	}
	var columns []parquet.Column
	if !w.From.isJSON() {
		for _, c := range w.From.Schema.Columns {
			if c.IsUndecided() {
				c = all.Field([]byte(c.Name)).Column(c.Name)
			}
			columns = append(columns, c)
		}
		to := withColumns(columns)
		to.Schema.Arrow = w.From.Schema.Arrow
		return to, nil
	}
	if all.Fields == nil { // A result with no rows keeps the columns that the job knows of.
		for _, name := range w.From.Names {
			all.Field([]byte(name))
		}
	}
	for _, f := range all.Fields {
		if !w.Layout.Near || !slices.Contains(removedColumns, f.Name) {
			columns = append(columns, f.Column(f.Name))
		}
	}
	err := applyTypes(columns, w.Types)
	if w.Typed {
		parquet.TakeTyped(columns)
	}
	return withColumns(columns), err
}

func (w converting) code(c *task.Context) (*task.Step, error) {
	step := &task.Step{MapOnly: func(_ *task.Context, in *task.Input, out *task.Output) error {
		return out.WithAside(func(aside *task.Output) error { return w.write(in, out, aside) })
	}}
	if c.IsLastStep() && c.Job.Output.File {
		step.Cut = func(c *task.Context, store format.Store, files []format.File) ([]format.Split, error) {
			cut, err := format.Cut(c, store, files, math.MaxInt64)
			for i := 1; i < len(cut.Splits); i++ {
				cut.Splits[0].Pieces = append(cut.Splits[0].Pieces, cut.Splits[i].Pieces...)
			}
			return cut.Splits[:min(len(cut.Splits), 1)], err
		}
	}
	return step, nil
}

func (w *converting) write(in *task.Input, out, aside *task.Output) error {
	main, removed := &converter{from: &w.From, to: w.To, out: out}, &converter{from: &w.From, to: w.To, out: aside}
	if w.Layout.Near {
		removed.to = w.To.withRemovedColumns()
	}
	if main.to.begin(out); aside != nil {
		removed.to.begin(aside)
	}
	for block := range in.Blocks {
		if names := strings.Split(block.Path, "/"); w.Layout.Depth > 0 {
			if err := out.Folder(strings.Join(names[len(names)-1-w.Layout.Depth:len(names)-1], "/")); err != nil {
				return err
			}
		}
		for block.Next() {
			staged, mark := block.Pair()
			c := main
			if len(mark) > 0 {
				c = removed
			}
			if err := c.write(staged); err != nil {
				return err
			}
		}
	}
	return in.Err()
}

// converter writes staged rows to one output.
type converter struct {
	from *form
	to   form
	out  *task.Output

	converted []byte
	contents  [][]byte
}

func (c *converter) write(staged []byte) (err error) {
	switch c.converted = c.converted[:0]; {
	case !c.from.isJSON():
		c.contents = parquet.Split(c.contents[:0], staged)
		for i, columns := 0, c.from.Schema.Columns; i < len(c.contents) && err == nil; i++ {
			if i < len(columns) && columns[i].IsUndecided() {
				c.converted, err = c.to.Schema.Columns[i].AppendValue(c.converted, parquet.UndecidedValue(c.contents[i]))
			} else {
				c.converted = parquet.AppendSegment(c.converted, c.contents[i])
			}
		}
	case jsonl.IsObject(staged) && c.to.Names != nil:
		c.converted, err = parquet.AppendObject(c.converted, c.to.Schema.Columns, staged)
	default:
		err = errors.New("a line is no JSON object with members, so it has no columns for Parquet")
	}
	if err != nil {
		return c.out.Reject(err)
	}
	return c.out.WriteLine(c.converted)
}
