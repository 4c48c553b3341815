package table

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/shuffle"
)

// typedGrouping is a group job whose result is typed JSON. A group spells its keys and its sums anew, so that the float 1.0
// and the decimal 1.00 both come out as the key 1. This gives each column of the result its type back.
type typedGrouping struct {
	Group grouping
	Types []typed.Type
}

func planTypedGroup(p *planner) ([]stage, error) {
	p.By, p.Agg = p.Python.By, p.Python.Agg
	if len(p.Agg) > maxAggregates {
		return nil, refuse("agg lists more than the limit of %d aggregates", maxAggregates)
	}
	stages, err := planGroup(p)
	if err != nil {
		return nil, err
	}
	g, ok := stages[0].work.(grouping)
	if !ok {
		return nil, errors.New("the plan of a group does not begin with its grouping")
	}
	in, err := p.openFiltered()
	if err != nil {
		return nil, err
	}
	types, err := in.typesOfSlots(&g.Scan)
	if err != nil {
		return nil, err
	}
	g.Result.Binary = false
	g.Result.keepText(p.Python.AsText)
	w := typedGrouping{Group: g}
	for _, f := range g.Keys {
		w.Types = append(w.Types, types[f.Slot])
	}
	for _, a := range g.Aggregates {
		var t typed.Type
		switch {
		case a.Function == meanFunction:
			t = typed.Float
		case a.Function == sumFunction || a.Function == medianFunction || a.Function >= minFunction && in.isParquet():
			t = types[a.Of.Slot]
		}
		w.Types = append(w.Types, t)
	}
	stages[0].work = w
	return stages, nil
}

// typesOfSlots returns the type of each slot: that of its column in Parquet, or that of its numbers in a sample of JSON.
func (in *input) typesOfSlots(s *scan) ([]typed.Type, error) {
	types := make([]typed.Type, len(s.Slots))
	for i := range types {
		if source := s.source(i); source != nil {
			types[i] = source.TypedAs()
		}
	}
	if !in.isJSON() {
		return types, nil
	}
	seen := make([]struct{ integers, floats, decimals bool }, len(types))
	err := in.read(s, in.sample, func(r *rows) error {
		for i, value := range r.values {
			switch {
			case value.Kind != row.Number:
			case typed.IsDecimal(value.Bytes):
				seen[i].decimals = true
			case bytes.ContainsAny(value.Bytes, ".eENI"):
				seen[i].floats = true
			default:
				seen[i].integers = true
			}
		}
		return nil
	})
	for i, has := range seen {
		if has.decimals && !has.floats {
			types[i] = typed.Decimal
		} else if has.floats && !has.integers {
			types[i] = typed.Float
		}
	}
	return types, err
}

func (w typedGrouping) code(c *task.Context) (*task.Step, error) {
	step, err := w.Group.code(c)
	if err != nil || !slices.ContainsFunc(w.Types, func(t typed.Type) bool { return t != "" }) {
		return step, err
	}
	reduce := step.Reduce
	step.Reduce = func(c *task.Context, in *shuffle.Stream, out *task.Output) error {
		out.WriteThrough(func(part io.Writer) (task.RecordWriter, error) { return &retyper{types: w.Types, part: part}, nil })
		return reduce(c, in, out)
	}
	return step, nil
}

// retyper writes objects of plain JSON with a type for each member.
type retyper struct {
	types   []typed.Type
	part    io.Writer
	fields  []row.Field
	scratch row.Batch
	line    []byte
}

func (r *retyper) Write(object []byte) error {
	r.scratch.Reset(0)
	r.fields, r.line = jsonl.Fields(r.fields[:0], object, &r.scratch), append(r.line[:0], '{')
	for i, field := range r.fields {
		r.line = append(typed.Append(append(jsonl.AppendString(r.line, field.Name), ':'), r.types[i], field.Value), ',')
	}
	r.line = append(r.line[:len(r.line)-1], "}\n"...)
	_, err := r.part.Write(r.line)
	return err
}

func (*retyper) HasRoom([]byte, int64) (bool, error) { return true, nil }
func (*retyper) Close() error                        { return nil }
