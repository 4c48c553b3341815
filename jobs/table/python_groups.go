package table

import (
	"bytes"

	"github.com/shuffled/shuffled/internal/exec/python"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
	"github.com/shuffled/shuffled/shuffle"
)

// pythonGrouping sorts rows by their group, and within it by order_by. Its reducers stream each group to a Python function,
// so a group may be of any size. Its maps need no Python.
type pythonGrouping struct {
	Step   PythonStep
	Scan   scan
	Source jsonSource
	// Keys are the fields of the group, and then those of its order. Paths lead to the former in a row's JSON.
	Keys   []field
	Paths  [][]string
	Result pythonResult
	// Reducers, if above 0, is the number of reducers that suits the input's size.
	Reducers int `cache:"-"`
}

// Python takes far longer for a row than a built-in reducer, so such a step gets a reducer for each pythonReducerBytes.
const pythonReducerBytes, maxPythonReducers = 16 << 20, 1024

func planPythonGroups(p *planner, s *scanner, source jsonSource, result pythonResult) (_ []stage, err error) {
	w := pythonGrouping{Step: *p.Python, Source: source, Result: result}
	if w.Keys, err = s.groupFields(w.Step.By); err != nil {
		return nil, err
	}
	for _, f := range w.Keys {
		path := s.Slots[f.Slot].Path
		if path == nil {
			path = []string{f.Name}
		}
		w.Paths = append(w.Paths, path)
		p.say("rows are grouped by %q %s", f.Name, s.Form.equality())
	}
	for _, text := range w.Step.OrderBy {
		order := parseOrdering(text)
		slot, err := s.slot(order.column)
		if err != nil {
			return nil, err
		}
		f, err := s.field(slot, order)
		if err != nil {
			return nil, err
		}
		w.Keys = append(w.Keys, f)
		p.say("a group's rows are ordered by %v", f)
	}
	p.say("the reducers pass each group to a Python function")
	if s.in.size > pythonReducerBytes/4 {
		w.Reducers = int(min(2*(s.in.size/(2*pythonReducerBytes)+1), maxPythonReducers))
	}
	w.Scan = s.scan
	return []stage{{work: w}}, nil
}

func (w pythonGrouping) code(c *task.Context) (*task.Step, error) {
	writer := w.Result.start(c)
	step := &task.Step{Map: w.mapRows, Group: w.group, Ranged: true, ShowKey: showKey(w.Keys), ReducersBySize: w.Reducers}
	if len(w.Paths) == 0 {
		step.Reducers = 1
	}
	step.Reduce = func(c *task.Context, in *shuffle.Stream, out *task.Output) error {
		writer.out = out
		t := python.Task{Functions: w.Step.Reduce, Keys: append([][]string{}, w.Paths...)}
		return python.Run(c, w.Step.Interpreter, t, writer.write, func(s *python.Session) error { return w.feed(c, s, in) })
	}
	return step, nil
}

func (w *pythonGrouping) group(sortKey []byte) []byte { return key.Prefix(sortKey, len(w.Paths)) }

func (w *pythonGrouping) mapRows(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	source := w.Source.start()
	var sortKey []byte
	return w.Scan.run(c, in, func(r *rows) (err error) {
		if sortKey, err = appendKey(sortKey[:0], w.Keys, r.values); err != nil {
			return err
		}
		json, err := source(r)
		if err != nil {
			return err
		}
		return out.Collect(sortKey, json)
	})
}

func (w *pythonGrouping) feed(c *task.Context, s *python.Session, in *shuffle.Stream) error {
	pace, rows := pace{rows: 1}, 0
	var payload, group []byte
	flush := func(kind python.Kind) error {
		if c.Searches() {
			c.AtKey(group)
		}
		err := pace.send(s, kind, append(payload, "]]"...))
		payload, rows = payload[:0], 0
		return err
	}
	for in.Next() {
		goesOn := group != nil && bytes.HasPrefix(in.Key(), group)
		// The last attempt sends one group at a time, so that even a crash of the interpreter is traced to its key.
		if rows > 0 && (pace.isFull(rows, len(payload)) || !goesOn && c.Searches()) {
			kind := python.Groups
			if goesOn {
				kind = python.OpenGroups
			}
			if err := flush(kind); err != nil {
				return err
			}
		}
		switch {
		case rows == 0:
			payload = append(payload, "[["...)
		case goesOn:
			payload = append(payload, ',')
		default:
			payload = append(payload, "],["...)
		}
		if payload, rows = append(payload, in.Value()...), rows+1; !goesOn {
			group = append([]byte{}, w.group(in.Key())...)
		}
	}
	if err := in.Err(); err != nil || rows == 0 {
		return err
	}
	return flush(python.Groups)
}
