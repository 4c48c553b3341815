package table

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/jobs/table/internal/decimal"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
	"github.com/shuffled/shuffled/shuffle"
)

// grouping folds the states of a group's aggregates in the engine's hash table. Its records are of two kinds, and in
// the shuffle's order a group's states come just before its values:
//
//	the group's key                             →  statesRecord | the state of each aggregate
//	the group's key | an aggregate | a value    →  valueRecord | how often the value occurs (8 bytes)
type grouping struct {
	Scan       scan
	Keys       []field
	Aggregates []aggregate
	// Result selects the output's columns from a row that has the keys and then the aggregates.
	Result encoding
}

const statesRecord, valueRecord = 0, 1

func planGroup(p *planner) ([]stage, error) {
	s, err := p.scanInput()
	if err != nil {
		return nil, err
	}
	var w grouping
	if w.Keys, err = s.groupFields(p.By); err != nil {
		return nil, err
	}
	for _, f := range w.Keys {
		p.say("rows are grouped by %q %s", f.Name, s.Form.equality())
	}
	// Every slot is added before any is settled, so that the sample is read once.
	slots := slices.Repeat([]int{-1}, len(p.Agg))
	for i, text := range p.Agg {
		if _, of, _ := parseAggregate(text); of.column != "" {
			if slots[i], err = s.slot(of.column); err != nil {
				return nil, err
			}
		}
	}
	for i, text := range p.Agg {
		a, of, _ := parseAggregate(text) // New has checked it.
		if a, err = s.aggregate(a, slots[i], of); err != nil {
			return nil, err
		}
		if w.Aggregates = append(w.Aggregates, a); a.Of.As != key.Own {
			p.say("%q reads %v", a.Name, a.Of)
		}
	}
	p.say("each map folds the rows of a group into one record, and the reducers finish the groups in the order of their keys")
	w.Result, err = p.planGroupResult(s, &w)
	if err == nil && w.onlyAdds() {
		w.takeVectors(s)
	}
	w.Scan = s.scan
	return []stage{{work: w}}, err
}

func (p *planner) planGroupResult(s *scanner, w *grouping) (encoding, error) {
	result := &input{label: "the result", form: form{Kind: spec.CSV}}
	var sources []int // the slot that each of its columns takes its text from, or -1
	for _, f := range w.Keys {
		result.Names, sources = append(result.Names, f.Name), append(sources, f.Slot)
	}
	for _, a := range w.Aggregates {
		if slices.Contains(result.Names, a.Name) {
			return encoding{}, refuse("the result would have two columns named %q: name one of them, as in --agg NAME=FUNC:COL", a.Name)
		}
		result.Names, sources = append(result.Names, a.Name), append(sources, a.Of.Slot)
	}
	picks := make([]int, len(sources))
	for i := range picks {
		picks[i] = i
	}
	if p.Select != nil {
		picks = nil
	}
	for _, name := range p.Select {
		c, err := result.find(name)
		if err != nil {
			return encoding{}, err
		}
		picks = append(picks, c.Position)
	}
	var names []string
	var slots []int
	for _, pick := range picks {
		names, slots = append(names, result.Names[pick]), append(slots, sources[pick])
	}
	to, err := p.settleOutput(s.in.form, names)
	if err != nil {
		return encoding{}, err
	}
	if to.isParquet() {
		all := w.groupColumns(s, result.Names, sources)
		columns := all[:0:0]
		for _, pick := range picks {
			columns = append(columns, all[pick])
		}
		if to, err = p.settleParquet(columns); err != nil {
			return encoding{}, err
		}
	}
	e, err := s.pick(to, slots)
	e.Picks = picks
	return e, err
}

func (w grouping) code(c *task.Context) (*task.Step, error) {
	step := &task.Step{Map: w.mapRows, Reduce: w.reduce, Ranged: true, RoughSample: true, Combiner: shuffle.Combiner{Fold: w.fold}}
	if w.onlyAdds() {
		step.Map, step.Combiner.InPlace = w.mapTotals, true
	}
	step.ShowKey, step.ShowValue = showKey(w.Keys), w.showRecord
	if w.shufflesValues() {
		step.Group = func(encoded []byte) []byte { return key.Prefix(encoded, len(w.Keys)) }
	}
	if len(w.Keys) == 0 {
		step.Reducers = 1
	}
	return w.Result.To.nameParts(c, step), nil
}

// showRecord gives a record's value as text: what each aggregate has come to so far.
func (w *grouping) showRecord(record []byte) string {
	if record[0] == valueRecord {
		return "a value that occurs " + printable.Count(int(binary.LittleEndian.Uint64(record[1:])), "time")
	}
	var shown []string
	states := record[1:]
	for _, a := range w.Aggregates {
		var state []byte
		state, states = a.Function.cut(states)
		value := a.Function.result(nil, state)
		if value.Kind == row.Null {
			value.Bytes = []byte("null")
		}
		if !a.Function.shufflesValues() { // The values of the others are records of their own.
			shown = append(shown, a.Name+"="+string(value.Bytes))
		}
	}
	return strings.Join(shown, " ")
}

func (w *grouping) shufflesValues() bool {
	return slices.ContainsFunc(w.Aggregates, func(a aggregate) bool { return a.Function.shufflesValues() })
}

func (w *grouping) mapRows(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	var groupKey, states []byte
	valueKeys, once := make([][]byte, len(w.Aggregates)), binary.LittleEndian.AppendUint64([]byte{valueRecord}, 1)
	if !w.shufflesValues() {
		valueKeys = nil
	}
	noValues := []row.Value{}
	return w.Scan.run(c, in, func(r *rows) (err error) {
		// A bad row must add nothing, so all its records are made before any is collected.
		values := r.values
		if values == nil {
			values = noValues
		}
		if groupKey, err = appendKey(groupKey[:0], w.Keys, values); err != nil {
			return err
		}
		if states, err = w.appendStates(states[:0], values); err != nil {
			return err
		}
		for i := range valueKeys {
			if a := &w.Aggregates[i]; a.Function.shufflesValues() && values[a.Of.Slot].Kind != row.Null {
				if valueKeys[i], err = key.Append(append(append(valueKeys[i][:0], groupKey...), byte(i)), a.Of.value(values), a.Of.As); err != nil {
					return a.Of.stray(values, "")
				}
			} else {
				valueKeys[i] = valueKeys[i][:0]
			}
		}
		for _, valueKey := range valueKeys {
			if len(valueKey) > 0 {
				_ = out.Collect(valueKey, once) // An error sticks, and the next call returns it.
			}
		}
		return out.Collect(groupKey, states)
	})
}

// appendStates appends the record of one row, or of none if values is nil.
func (w *grouping) appendStates(dst []byte, values []row.Value) (_ []byte, err error) {
	dst = append(dst, statesRecord)
	for i := 0; i < len(w.Aggregates) && err == nil; i++ {
		dst, err = w.Aggregates[i].appendState(dst, values)
	}
	return dst, err
}

func (w *grouping) fold(dst, a, b []byte) ([]byte, error) {
	if a[0] == valueRecord {
		return countFunction.merge(append(dst, valueRecord), a[1:], b[1:]), nil
	}
	// Counts and most sums keep their size, so they are merged within a copy of the earlier record.
	start, at, i := len(dst), 1, 0
	for dst = append(dst, a...); i < len(w.Aggregates); i++ {
		length := w.Aggregates[i].Function.mergeInPlace(dst[start+at:], b[at:])
		if length == 0 {
			break
		}
		at += length
	}
	for dst, a, b = dst[:start+at], a[at:], b[at:]; i < len(w.Aggregates); i++ {
		var earlier, later []byte
		f := w.Aggregates[i].Function
		earlier, a = f.cut(a)
		later, b = f.cut(b)
		dst = f.merge(dst, earlier, later)
	}
	return dst, nil
}

// group is the one that a reducer is working on.
type group struct {
	*grouping
	key, states []byte
	tallies     []tally
	// values are the keys' and then the aggregates'. Their bytes are reused from group to group.
	values  []row.Value
	encoder *encoder
}

func (w *grouping) reduce(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	w.Result.To.begin(out)
	g := &group{grouping: w, tallies: make([]tally, len(w.Aggregates)), values: make([]row.Value, len(w.Keys)+len(w.Aggregates)), encoder: w.Result.startWriting()}
	var valueKey, spare []byte
	for more := in.Next(); more; {
		if in.Value()[0] == valueRecord {
			var times uint64
			for valueKey = append(valueKey[:0], in.Key()...); more && bytes.Equal(in.Key(), valueKey); more = in.Next() {
				times += binary.LittleEndian.Uint64(in.Value()[1:])
			}
			i := valueKey[len(g.key)]
			g.tallies[i].add(w.Aggregates[i].Function, valueKey[len(g.key)+1:], times)
			continue
		}
		if err := g.write(out); err != nil {
			return err
		}
		g.key, g.states = append(g.key[:0], in.Key()...), append(g.states[:0], in.Value()...)
		for more = in.Next(); more && bytes.Equal(in.Key(), g.key); more = in.Next() {
			spare, _ = w.fold(spare[:0], g.states, in.Value())
			g.states, spare = spare, g.states
		}
		g.startTallies()
	}
	if g.states == nil && len(w.Keys) == 0 { // As in SQL, the aggregates of no rows are still a row.
		g.states, _ = w.appendStates(nil, nil)
		g.startTallies()
	}
	return g.write(out)
}

func (g *group) startTallies() {
	states := g.states[1:]
	for i, a := range g.Aggregates {
		var state []byte
		if state, states = a.Function.cut(states); a.Function.shufflesValues() {
			g.tallies[i] = tally{total: binary.LittleEndian.Uint64(state), middle: decimal.AppendEmpty(g.tallies[i].middle[:0])}
		}
	}
}

// write writes the group's row, if one has begun.
func (g *group) write(out *task.Output) error {
	if g.states == nil {
		return nil
	}
	rest, states := g.key, g.states[1:]
	for i := range g.Keys {
		f, value := &g.Keys[i], &g.values[i]
		if f.Integers != nil {
			*value, rest = f.cutIntegerKey(value.Bytes[:0], rest)
			continue
		}
		// The key of a CSV field tells its order, and not a type.
		if *value, rest = key.Decode(value.Bytes[:0], rest); value.Kind != row.Null && !g.Scan.Form.isTyped() && g.Scan.Slots[f.Slot].Position >= 0 {
			value.Kind = row.Text
		}
	}
	for i := range g.Aggregates {
		var state []byte
		a, value := &g.Aggregates[i], &g.values[len(g.Keys)+i]
		if state, states = a.Function.cut(states); a.Function.shufflesValues() {
			*value = g.tallies[i].result(a.Function, value.Bytes[:0])
		} else {
			*value = a.Function.result(value.Bytes[:0], state)
		}
		// A result in the input's dialect keeps its decimal comma.
		if a.Of.Notation == commaNotation && value.Kind == row.Number && g.Result.To.Dialect.Separator == g.Scan.Form.Dialect.Separator {
			value.Bytes = bytes.Replace(value.Bytes, []byte("."), []byte(","), 1)
		}
	}
	encoded, err := g.encoder.encodeValues(g.values)
	if err != nil {
		return spec.Failf(spec.CauseData, "%v", err)
	}
	return g.encoder.put(out, encoded)
}
