package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/expression"
)

// This file plans the columns of rows in Parquet's form. A column that comes from Parquet keeps its type. Any other is
// undecided while the job runs, and convert.go then gives it a type.

// openParquet reads the columns of an input from its files' footers.
func (p *planner) openParquet(in *input) (err error) {
	if in.Schema, in.size, err = format.ParquetSchema(p.c, p.store, in.files); err != nil {
		return err
	}
	in.Names = in.Schema.Names()
	p.say("%s is Parquet, with the columns %s", in.label, list(in.Names))
	return nil
}

// findWithin returns the field of a struct that a dotted name leads to, given the names at its level.
func (in *input) findWithin(outer column, names []string, name string) (column, bool) {
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '.') {
		found := row.Find(names, name[:end])
		if len(found) != 1 {
			continue
		}
		c := column{Position: found[0], Path: append(slices.Clip(outer.Path), names[found[0]])}
		if outer.Path != nil {
			c.Position, c.Within = outer.Position, append(slices.Clip(outer.Within), found[0])
		}
		if c.Name = strings.Join(c.Path, "."); end == len(name) {
			return c, true
		}
		if inner, ok := in.findWithin(c, in.Schema.At(c.path()).Members(), name[end+1:]); ok {
			return inner, true
		}
	}
	return column{}, false
}

// path leads to the column in a row of Parquet.
func (c *column) path() parquet.Path {
	if c.Position < 0 {
		return nil
	}
	return append(parquet.Path{c.Position}, c.Within...)
}

// source returns the Parquet column that a slot is read from, or nil.
func (s *scan) source(slot int) *parquet.Column {
	if slot < 0 || !s.Form.isParquet() || s.Slots[slot].Position < 0 {
		return nil
	}
	return s.Form.Schema.At(s.Slots[slot].path())
}

// columnsOf returns columns of those names for the values of some slots. A name without a slot is undecided.
func (s *scan) columnsOf(names []string, slots []int) []parquet.Column {
	columns := make([]parquet.Column, len(names))
	for i, name := range names {
		if columns[i] = parquet.Undecided(name); i < len(slots) && s.source(slots[i]) != nil {
			columns[i] = *s.source(slots[i])
			columns[i].Name, columns[i].Optional = name, columns[i].Optional || s.Slots[slots[i]].Within != nil
		}
	}
	return columns
}

// withColumns returns the form of Parquet rows with those columns.
func withColumns(columns []parquet.Column) form {
	f := form{Kind: spec.Parquet, Schema: &parquet.Schema{Columns: columns}}
	f.Names = f.Schema.Names()
	return f
}

// parseTypes reads --types, whose items may have been cut at the comma of a decimal(9,2).
func parseTypes(items []string) (columns []parquet.Column, err error) {
	for i := 0; i < len(items); i++ {
		item := items[i]
		if strings.Contains(item[strings.LastIndexByte(item, '=')+1:], "(") && !strings.HasSuffix(item, ")") && i+1 < len(items) {
			item, i = item+","+items[i+1], i+1
		}
		at := strings.LastIndexByte(item, '=')
		if at < 1 {
			return nil, fmt.Errorf("--types %s: write it as COL=TYPE", item)
		}
		c, err := parquet.Typed(item[:at], item[at+1:])
		if err != nil {
			return nil, fmt.Errorf("--types %s: %w", item, err)
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// applyTypes gives the columns that --types names their types.
func applyTypes(columns []parquet.Column, items []string) error {
	result := &input{label: "the result", form: withColumns(columns)}
	result.Kind = spec.CSV        // Only its own columns can be named, and not their fields.
	typed, _ := parseTypes(items) // New has checked them.
	for _, t := range typed {
		c, err := result.find(t.Name)
		if err != nil {
			return err
		}
		if t.Name = c.Name; c.Position >= 0 {
			columns[c.Position] = t
		}
	}
	return nil
}

// outputKind returns the format of the result, given that of the input.
func (p *planner) outputKind(input string) string {
	kind := cmp.Or(p.c.Step.Write.Kind, input)
	if p.c.Step.Write.Kind == "" && kind == spec.Parquet && p.prints() {
		return spec.JSONL
	}
	return kind
}

// prints reports whether the result goes to the user's terminal.
func (p *planner) prints() bool { return p.c.IsLastStep() && p.c.Job.Output.Transient }

// settleParquet makes the result Parquet with those columns.
func (p *planner) settleParquet(columns []parquet.Column) (form, error) {
	for i, c := range columns {
		if slices.IndexFunc(columns, func(other parquet.Column) bool { return other.Name == c.Name }) < i {
			return form{}, refuse("two columns are named %q, which Parquet cannot hold: --select one of them by its number", c.Name)
		}
	}
	err := applyTypes(columns, p.Types)
	p.output = withColumns(columns)
	// The parts of several tasks cannot be joined into one file, so one task writes it from the staged rows.
	p.output.Staged = p.output.hasUndecided() || p.c.IsLastStep() && p.c.Job.Output.File
	return p.output, err
}

func (f *form) hasUndecided() bool {
	return f.Schema == nil || slices.ContainsFunc(f.Schema.Columns, func(c parquet.Column) bool { return c.IsUndecided() })
}

// planParquet plans how the rows of a scan become a result in Parquet, with the picks or else with all columns.
func (p *planner) planParquet(s *scanner, names []string, picks []int) (encoding, error) {
	if p.Select == nil && s.Form.isParquet() && s.Sets == nil && p.Types == nil {
		_, err := p.settleParquet(s.Form.Schema.Columns)
		p.output.Schema.Arrow, s.Whole = s.Form.Schema.Arrow, true
		return encoding{To: p.output}, err
	}
	if p.Select == nil {
		picks = s.everySlot()
	}
	to, err := p.settleParquet(s.columnsOf(names, picks))
	if err != nil {
		return encoding{}, err
	}
	return s.pick(to, picks)
}

// groupColumns returns the columns of a group's result: the keys and then the aggregates.
func (w *grouping) groupColumns(s *scanner, names []string, sources []int) []parquet.Column {
	columns := s.columnsOf(names, sources)
	for i := range columns {
		c, function := &columns[i], firstFunction
		if i >= len(w.Keys) {
			function = w.Aggregates[i-len(w.Keys)].Function
		}
		switch c.Optional, c.ID = true, 0; {
		case function == countFunction || function == distinctFunction:
			*c, _ = parquet.Typed(c.Name, "int64")
		case function == meanFunction || function < minFunction && c.IsFloat():
			*c, _ = parquet.Typed(c.Name, "double")
		case function == sumFunction && c.IsInteger() && c.Kind() == row.Number && c.Scale > 0: // 38 digits hold any sum of decimals of 18
			*c, _ = parquet.Typed(c.Name, fmt.Sprintf("decimal(38,%d)", c.Scale))
		case function < minFunction || !c.CanParse():
			*c = parquet.Undecided(c.Name)
		}
	}
	return columns
}

// leftColumns returns the form of the left rows of a join that is carried out in Parquet's form.
func (w *joining) leftColumns(l, r *scanner) (form, error) {
	if l.Form.isParquet() && !w.keepsRight() {
		return l.Form, nil
	}
	columns := l.columnsOf(w.leftNames(l), l.everySlot())
	for i := 0; i < len(w.Left.Keys) && w.keepsRight(); i++ {
		// In a row without a left side, the keys come from the right, and all else is null.
		own, other := l.Slots[w.Left.Keys[i].Slot], r.source(w.Right.Keys[i].Slot)
		if own.Within != nil {
			return form{}, refuse("--how %s cannot fill in %q, which is a field of a struct: swap the inputs, or first copy it to a column with --set", w.How, own.Name)
		}
		if at := own.Position; at >= 0 && (other == nil || !columns[at].IsScalar() || !columns[at].Holds(other)) {
			columns[at] = parquet.Undecided(columns[at].Name)
		}
	}
	for i := range columns {
		columns[i].Optional = columns[i].Optional || w.keepsRight()
	}
	return withColumns(columns), nil
}

// joinedColumns returns the form of the joined rows: the left's columns and the tail's, under those names.
func (w *joining) joinedColumns(leftForm form, names []string) form {
	columns := slices.Concat(leftForm.Schema.Columns, w.Right.Encoding.To.Schema.Columns)
	for i := len(leftForm.Names); i < len(columns); i++ {
		columns[i].Name, columns[i].ID, columns[i].Optional = names[i], 0, columns[i].Optional || w.How != inner
	}
	return withColumns(columns)
}

// appendParquet appends a row of Parquet's form. A field's Raw is the content of its segment.
func (f *form) appendParquet(dst []byte, fields []row.Field) (_ []byte, err error) {
	for i := 0; i < len(fields) && err == nil; i++ {
		if fields[i].Raw != nil {
			dst = parquet.AppendSegment(dst, fields[i].Raw)
		} else {
			dst, err = f.Schema.Columns[i].AppendValue(dst, fields[i].Value)
		}
	}
	return dst, err
}

// takeAsVectors has the scan read slots as integers, with no text, as far as their columns are stored so. It leaves out the
// slots in needText, and those that a formula reads. It must be the last change to the scan.
func (s *scanner) takeAsVectors(slots, needText []int) {
	needText = slices.Clone(needText)
	for _, set := range s.Sets {
		needText = append(needText, set.Arguments...)
	}
	if s.Where != nil {
		needText = append(needText, s.Where.Arguments...)
	}
	for _, slot := range slots {
		if c := s.source(slot); c != nil && c.IsInteger() && s.Slots[slot].Within == nil && !s.in.isFromFolder(s.Slots[slot]) &&
			!slices.Contains(needText, slot) && !s.isVector(slot) {
			s.Vectors = append(s.Vectors, slot)
		}
	}
}

func (s *scan) isVector(slot int) bool { return slices.Contains(s.Vectors, slot) }

// integer returns the current row's value in a slot that is read as a vector.
func (r *rows) integer(slot int) (n int64, isNull bool) {
	v := &r.vectors[slot]
	return v.Integers[r.index], v.Nulls != nil && v.Nulls[r.index]
}

// parquetSelection says what the scan takes from files of Parquet.
func (s *scan) parquetSelection() parquet.Selection {
	selection := parquet.Selection{Like: s.Form.Schema, Whole: s.Whole, Vectors: s.Vectors}
	for _, slot := range s.Slots {
		selection.Paths = append(selection.Paths, slot.path())
	}
	if s.Where != nil {
		selection.Bounds = s.Where.Bounds
	}
	return selection
}

// bounds returns the comparisons in a condition that the statistics of a row group can rule out.
func (s *scanner) bounds(condition string) (bounds []parquet.Bound) {
	for _, c := range expression.Comparisons(condition) {
		if slot, err := s.slot(c.Column); err == nil && s.source(slot) != nil && s.Slots[slot].Within == nil {
			bounds = append(bounds, parquet.Bound{Column: s.Slots[slot].Position, Operator: c.Operator, Constant: c.Constant})
		}
	}
	return bounds
}

// removedParquetColumns returns the columns that distinct --near adds to the rows of --removed.
var removedParquetColumns = sync.OnceValue(func() (columns []parquet.Column) {
	for i, typeName := range []string{"string", "int64", "double"} {
		c, _ := parquet.Typed(removedColumns[i], typeName)
		columns = append(columns, c)
	}
	return columns
})

// withRemovedColumns returns the form of the rows that --near removes from a result in Parquet.
func (f *form) withRemovedColumns() form {
	return withColumns(slices.Concat(f.Schema.Columns, removedParquetColumns()))
}
