package table

import (
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/format/typed"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
)

// encoding is the plan for turning the rows of a scan into rows of another form.
type encoding struct {
	To     form
	Method method
	// Picks are the slots that fromSlots writes, under To's names. A negative one is null.
	Picks []int
	// Numbers has an entry for each pick.
	Numbers []jsonNumbers
	// Copies has, for each pick that goes from Parquet to Parquet unchanged, its path in the row.
	Copies []parquet.Path
	// Binary says that strings may be any bytes, which must be escaped for a format of text.
	Binary bool
	// Omit lists the members of JSON rows that fromFields leaves out.
	Omit []string
	// Remove lists the columns of CSV rows that fromFields leaves out, in their order.
	Remove []removal
	// Tail says that the result is only the end of a row, so it needs no quotes to tell it from a blank row.
	Tail bool
}

// removal is a column to leave out: its position in a row that has all --set columns, and the slot of its value.
type removal struct{ Position, Slot int }

// method is how a row is encoded.
type method uint8

const (
	// asRead passes on the row's own bytes.
	asRead method = iota
	// fromSlots writes the values of some slots.
	fromSlots
	// fromFields writes all the row's fields. Those that --set does not change keep their bytes, if the form stays the same.
	fromFields
)

// planResult plans how the rows of a scan become the job's result.
func (p *planner) planResult(s *scanner) (encoding, error) {
	picks, err := s.slots(p.Select)
	if err != nil {
		return encoding{}, err
	}
	var names []string
	for _, slot := range picks {
		names = append(names, s.Slots[slot].Name)
	}
	if p.Select == nil {
		names = s.in.Names
		if kind := p.c.Step.Write.Kind; kind != "" && kind != spec.JSONL && kind != spec.Parquet {
			if names, err = s.in.allNames(); err != nil {
				return encoding{}, err
			}
		}
		names = s.names(names)
	}
	to, err := p.settleOutput(s.in.result(), names)
	switch {
	case err != nil:
		return encoding{}, err
	case to.isParquet():
		return p.planParquet(s, names, picks)
	case p.Select != nil:
		return s.pick(to, picks)
	case s.Form.isJSON() && to.Kind == spec.Text && s.Sets == nil:
		return encoding{To: to}, nil // A row of JSON is a line already.
	}
	return s.encodeAll(to)
}

// result returns the form whose format and dialect the job's result takes.
func (in *input) result() form {
	if in.sides != nil && !in.sides[0].isCSV() && !in.sides[0].isTyped() {
		return in.sides[0].form
	}
	return in.form
}

// encodeAll plans to write every column.
func (s *scanner) encodeAll(to form) (encoding, error) {
	switch same := s.Form.spellsLike(&to); {
	case same && s.Sets == nil:
		s.Whole = true
		return encoding{To: to}, nil
	case s.Form.isJSON() || same && s.Form.isCSV():
		return encoding{To: to, Method: fromFields}, nil
	}
	return s.pick(to, s.everySlot())
}

// pick plans to write some slots.
func (s *scanner) pick(to form, picks []int) (encoding, error) {
	e := encoding{To: to, Method: fromSlots, Picks: picks, Numbers: make([]jsonNumbers, len(picks))}
	e.Binary = s.Form.isParquet() && !to.isParquet()
	for i := 0; i < len(picks) && s.Form.isParquet() && to.isParquet(); i++ {
		e.Copies = append(e.Copies, nil)
		if source := s.source(picks[i]); source != nil && to.Schema.Columns[i].Holds(source) {
			e.Copies[i] = s.Slots[picks[i]].path()
		}
	}
	if !to.isJSON() {
		return e, nil
	}
	for i, name := range to.Names {
		if slices.Index(to.Names, name) < i {
			return e, refuse("two columns are named %q, which JSON cannot hold: --select one of them by its number", name)
		}
	}
	for i, slot := range picks {
		var err error
		if e.Numbers[i], err = s.jsonNumbersOf(slot); err != nil {
			return e, err
		}
	}
	return e, nil
}

// encoder carries out an encoding.
type encoder struct {
	*encoding
	// record has a field for each of To's names, and places gives their positions.
	record []row.Field
	places map[string]int

	fields   []row.Field
	scratch  row.Batch
	buffer   []byte
	contents [][]byte
	removed  []row.Value
	// escapes is the scan's Escapes, which applies also to the text that becomes a number here.
	escapes bool
	// deferring says that long rows are left unescaped: see long_rows.go. With borrows, such a row is not copied either,
	// and borrowed has its fields.
	deferring, borrows bool
	borrowed           []row.Field
}

func (e *encoding) start() *encoder {
	enc := &encoder{encoding: e, places: map[string]int{}}
	for i, name := range e.To.Names {
		enc.record, enc.places[name] = append(enc.record, row.Field{Name: []byte(name)}), i
	}
	return enc
}

// encode returns the current row in the new form. The bytes are valid until the next call.
func (e *encoder) encode(r *rows) ([]byte, error) {
	if e.Method == asRead {
		return r.bytes, nil
	}
	return e.rewrite(r)
}

func (e *encoder) rewrite(r *rows) (_ []byte, err error) {
	if e.escapes = r.Escapes; e.Method == fromSlots {
		if e.Copies != nil {
			e.contents = parquet.Split(e.contents[:0], r.bytes)
			for i, path := range e.Copies {
				e.record[i].Raw = path.Find(e.contents)
			}
		}
		return e.encodeValues(r.values)
	}
	if e.Remove != nil && r.Sets == nil && e.cutOut(r) {
		return e.spelt(), nil
	}
	e.scratch.Reset(0)
	if e.fields, err = r.fields(e.fields[:0], &e.scratch); err != nil {
		return nil, err
	}
	for _, column := range slices.Backward(e.Remove) {
		e.fields = slices.Delete(e.fields, column.Position, column.Position+1)
	}
	if e.Omit != nil {
		e.fields = slices.DeleteFunc(e.fields, func(field row.Field) bool { return slices.Contains(e.Omit, string(field.Name)) })
	}
	if r.Form.isJSON() && !e.To.isJSON() {
		return e.encodeByName()
	}
	return e.write(e.fields)
}

// cutOut puts the row without the columns of Remove in the buffer, if that can be done without splitting the row into fields.
func (e *encoder) cutOut(r *rows) (ok bool) {
	e.removed = e.removed[:0]
	for _, column := range e.Remove {
		e.removed = append(e.removed, r.values[column.Slot])
	}
	e.buffer, ok = r.Form.Dialect.AppendWithout(e.buffer[:0], r.bytes, e.removed)
	return ok
}

// encodeValues returns a row of the values that Picks selects.
func (e *encoder) encodeValues(values []row.Value) ([]byte, error) {
	for i, slot := range e.Picks {
		value := &e.record[i].Value
		if *value = (row.Value{}); slot >= 0 {
			*value = values[slot]
		}
		if e.Binary && value.Kind == row.String {
			value.Bytes = parquet.Printable(value.Bytes)
		}
		if numbers := e.Numbers[i]; numbers.Are && value.Kind == row.Text {
			if plain := numbers.Notation.read(*value).Bytes; isJSONNumber(plain) {
				if *value = (row.Value{Kind: row.Number, Bytes: plain}); e.escapes {
					*value = typed.EscapeValue(*value)
				}
			}
		}
	}
	return e.write(e.record)
}

// encodeByName puts each member of an object under its name in the header.
func (e *encoder) encodeByName() ([]byte, error) {
	for i := range e.record {
		e.record[i].Value = row.Value{}
	}
	for _, field := range e.fields {
		at, known := e.places[string(field.Name)]
		if !known {
			return nil, spec.Failf(spec.CauseData, "a row has the member %.60q, which the sample that gave the result its columns did not show: "+
				"name the columns with --select", field.Name)
		}
		e.record[at].Value = field.Value
	}
	return e.write(e.record)
}

func (e *encoder) write(fields []row.Field) (_ []byte, err error) {
	isLong := row.IsLong(fields)
	if isLong && !e.deferring {
		e.makeRoom(fields)
	}
	switch {
	case isLong && e.deferring:
		if err = e.deferRow(fields); err == nil {
			return e.buffer, nil
		}
	case e.Tail && e.To.isCSV():
		e.buffer, _, err = e.To.Dialect.AppendFields(e.buffer[:0], fields)
	default:
		e.buffer, err = e.To.appendRow(e.buffer[:0], fields)
	}
	if err != nil {
		return nil, badRow{fmt.Errorf("writing %s: %w", e.To.Kind, err)}
	}
	return e.spelt(), nil
}
