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
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// typedGrouping is a group job whose result is typed JSON. A group spells its keys and its sums anew, so that the float 1.0
// and the decimal 1.00 both come out as the key 1. This gives each column of the result its type back.
type typedGrouping struct {
	Group grouping
	// Types has the type of each column, unless one of Counted applies.
	Types []typed.Type
	// Counted describes the extra counts that end each row of Group. They are left out of the result.
	Counted []typeCount
	// Escapes says that the input is not typed JSON.
	Escapes bool
}

// typeCount counts the numbers of one type that have gone into a column. If a group has any, the column gets that type.
type typeCount struct {
	Column int
	Type   typed.Type
}

// countType adds a count of the numbers of a type in a slot, since no sample can tell that there are none.
func (w *typedGrouping) countType(column, slot int, t typed.Type) {
	if t == typed.Decimal && w.Escapes {
		return
	}
	g, e := &w.Group, &w.Group.Result
	name := string(t) + "s in " + e.To.Names[column]
	e.Picks, e.Numbers, e.To.Names = append(e.Picks, len(g.Keys)+len(g.Aggregates)), append(e.Numbers, jsonNumbers{}), append(e.To.Names, name)
	g.Aggregates = append(g.Aggregates, aggregate{Name: name, Function: countFunction, Of: field{Slot: slot}, Only: t})
	w.Counted = append(w.Counted, typeCount{column, t})
}

// isNumberOf reports whether a value is a decimal or, for typed.Float, any number but an integer.
func isNumberOf(t typed.Type, value *row.Value) bool {
	if t == typed.Decimal {
		return value.Kind == row.Number && typed.IsDecimal(value.Bytes)
	}
	return value.Kind == row.Number && bytes.ContainsAny(value.Bytes, ".eENI")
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
	types, err := in.typesOfSlots(&g.Scan, p.Python.Input.isTyped(in))
	if err != nil {
		return nil, err
	}
	g.Result.Binary = false
	w := typedGrouping{Group: g, Escapes: !p.Python.Input.isTyped(in)}
	for i, f := range g.Keys {
		w.Types = append(w.Types, types[f.Slot])
		w.countType(i, f.Slot, typed.Decimal)
	}
	for _, a := range g.Aggregates {
		var t typed.Type
		switch {
		case a.Function == meanFunction:
			t = typed.Float
		case (a.Function == sumFunction || a.Function == medianFunction) && in.isJSON():
			w.countType(len(w.Types), a.Of.Slot, typed.Float)
			w.countType(len(w.Types), a.Of.Slot, typed.Decimal)
		case a.Function == sumFunction || a.Function == medianFunction || a.Function >= minFunction && in.isParquet():
			t = types[a.Of.Slot]
		}
		w.Types = append(w.Types, t)
	}
	stages[0].work = w
	return stages, nil
}

// typesOfSlots returns the type of each slot: that of its column in Parquet, or that of its numbers in a sample of JSON.
func (in *input) typesOfSlots(s *scan, isTyped bool) ([]typed.Type, error) {
	types := make([]typed.Type, len(s.Slots))
	for i := range types {
		if source := s.source(i); source != nil {
			types[i] = source.TypedAs()
		}
		if t := types[i]; (t == typed.Date || t == typed.Time || t == typed.Datetime) && slices.Contains(in.asText, s.Slots[i].Position) {
			types[i] = ""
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
			case isTyped && typed.IsDecimal(value.Bytes):
				seen[i].decimals = true
			case isNumberOf(typed.Float, &value):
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
	if err != nil {
		return step, err
	}
	reduce := step.Reduce
	step.Reduce = func(c *task.Context, in *shuffle.Stream, out *task.Output) error {
		out.WriteThrough(func(part io.Writer) (task.RecordWriter, error) { return &retyper{typedGrouping: &w, part: part}, nil })
		return reduce(c, in, out)
	}
	return step, nil
}

// retyper writes objects of plain JSON with a type for each member.
type retyper struct {
	*typedGrouping
	types   []typed.Type
	part    io.Writer
	fields  []row.Field
	scratch row.Batch
	line    []byte
}

func (r *retyper) Write(object []byte) error {
	r.scratch.Reset(0)
	r.fields, r.line = jsonl.Fields(r.fields[:0], object, &r.scratch), append(r.line[:0], '{')
	r.types = append(r.types[:0], r.Types...)
	for i, counted := range r.Counted {
		if string(r.fields[len(r.Types)+i].Bytes) != "0" {
			r.types[counted.Column] = counted.Type
		}
	}
	for i, t := range r.types {
		field := r.fields[i]
		if r.Escapes && t != typed.Bytes {
			field.Value = typed.EscapeValue(field.Value)
		}
		r.line = append(typed.Append(append(jsonl.AppendString(r.line, field.Name), ':'), t, field.Value), ',')
	}
	if err := typed.CheckMicroseconds(r.line); err != nil {
		return spec.Failf(spec.CauseData, "%v", err)
	}
	r.line = append(r.line[:len(r.line)-1], "}\n"...)
	_, err := r.part.Write(r.line)
	return err
}

func (*retyper) HasRoom([]byte, int64) (bool, error) { return true, nil }
func (*retyper) Close() error                        { return nil }
