package table

import (
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/jobs/table/internal/expression"
)

// scan is the plan for reading rows: which values to take from each, which to compute, and which rows to keep.
// The rest of a plan refers to a value by its slot, which is its position among the Slots.
type scan struct {
	Form form
	// Slots say where a row has each value. A slot that --set computes starts as null.
	Slots []column
	Sets  []formula
	Where *formula
	// Whole says that the rows' own bytes are used, so that every column of Parquet must be read.
	Whole bool
	// Checked says that an earlier pass has read the same rows, and found none that is bad.
	Checked bool `json:"-"`
	// Escapes says that a user's rows are about to be mixed with typed JSON, so what looks like a typed value is escaped.
	Escapes bool
	// Vectors lists the slots that are read from Parquet as integers, with no text.
	Vectors []int
}

// formula is an expression over slots.
type formula struct {
	// Flag is how the user wrote it.
	Flag   string
	Source string
	// Arguments are the slots of the columns that it names.
	Arguments []int
	// Untyped are the positions of the arguments that count as CSV fields, although a join has put them into JSON.
	Untyped []int
	// Result is the slot that it sets, and Replaces the input's column that has the same name, or -1.
	Result, Replaces int
	// Bounds are those of its comparisons that can rule out a row group of Parquet.
	Bounds []parquet.Bound
}

// add returns the slot of a column of the input.
func (s *scan) add(c column) int {
	at := slices.IndexFunc(s.Slots, func(other column) bool {
		return other.Name == c.Name && other.Position == c.Position && slices.Equal(other.Path, c.Path)
	})
	if at < 0 {
		at, s.Slots = len(s.Slots), append(s.Slots, c)
	}
	return at
}

// scanner builds a scan from the names that the user has given.
type scanner struct {
	scan
	in *input
	// censuses describe the sampled values of each slot that existed when the sample was last read.
	censuses []census
}

// newScanner starts the scan of an input, with the options' --set and --where.
func newScanner(in *input, options Options) (*scanner, error) {
	s := &scanner{scan: scan{Form: in.form}, in: in}
	for _, text := range options.Set {
		name, source, _ := parseSet(text) // New has checked it.
		f, err := s.formula("--set "+text, source)
		if err != nil {
			return nil, err
		}
		f.Result, f.Replaces = len(s.Slots), -1
		if found := row.Find(in.Names, name); len(found) == 1 {
			name, f.Replaces = in.Names[found[0]], found[0]
		}
		s.Slots, s.Sets = append(s.Slots, column{Name: name, Position: -1}), append(s.Sets, f)
	}
	if options.Where != "" {
		f, err := s.formula("--where "+options.Where, options.Where)
		if err != nil {
			return nil, err
		}
		f.Bounds, s.Where = s.bounds(options.Where), &f
	}
	return s, nil
}

func (s *scanner) formula(flag, source string) (formula, error) {
	compiled, err := expression.Compile(source)
	if err != nil {
		return formula{}, refuse("%s: %v", flag, err)
	}
	arguments, err := s.slots(compiled.Columns())
	f := formula{Flag: flag, Source: source, Arguments: arguments}
	for i := 0; i < len(arguments) && err == nil; i++ {
		if c := s.Slots[arguments[i]]; len(c.Path) == 1 && slices.Contains(s.in.untyped, c.Path[0]) || s.in.isFromFolder(c) {
			f.Untyped = append(f.Untyped, i)
		}
	}
	return f, err
}

// slot returns the slot of a column of the input, or of one that --set computes.
func (s *scanner) slot(name string) (int, error) {
	if at := s.setSlot(name); at >= 0 && !slices.Contains(s.in.Names, name) {
		return at, nil
	}
	c, err := s.in.find(name)
	if err != nil {
		return 0, err
	}
	for _, set := range slices.Backward(s.Sets) {
		if s.Slots[set.Result].Name == c.Name && len(c.Path) <= 1 {
			return set.Result, nil
		}
	}
	return s.add(c), nil
}

// setSlot returns the slot of the last --set of that name, or -1.
func (s *scan) setSlot(name string) int {
	var names []string
	for _, set := range s.Sets {
		names = append(names, s.Slots[set.Result].Name)
	}
	if found := row.Find(names, name); found != nil {
		return s.Sets[found[len(found)-1]].Result
	}
	return -1
}

func (s *scanner) slots(names []string) (slots []int, err error) {
	slots = make([]int, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		slots[i], err = s.slot(names[i])
	}
	return slots, err
}

// names returns the columns of a row after --set: the input's, and then the new ones.
func (s *scan) names(own []string) []string {
	names := slices.Clone(own)
	for _, set := range s.Sets {
		if name := s.Slots[set.Result].Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// everySlot returns the slots of all the columns of rows that are not JSON, once all are set.
func (s *scan) everySlot() []int {
	var slots []int
	for i, name := range s.names(s.Form.Names) {
		at := -1
		for _, set := range s.Sets {
			if set.Replaces == i || i >= len(s.Form.Names) && s.Slots[set.Result].Name == name {
				at = set.Result
			}
		}
		if at < 0 {
			at = s.add(column{Name: name, Position: i})
		}
		slots = append(slots, at)
	}
	return slots
}

// columns returns every column that the options name, as far as that is known without reading the input.
func (o *Options) columns() []string {
	names := slices.Concat(o.Per, o.Select)
	if o.Python != nil {
		names = slices.Concat(names, o.Python.By, o.Python.Expects, o.Python.Input.AsText, o.Python.With.AsText)
	}
	for _, text := range o.By {
		names = append(names, parseOrdering(text).column)
	}
	for _, text := range o.Agg {
		_, of, _ := parseAggregate(text)
		names = append(names, of.column)
	}
	for _, text := range o.On {
		left, right := parseOn(text)
		names = append(names, left, right)
	}
	sources := []string{o.Where}
	for _, text := range o.Set {
		_, source, _ := parseSet(text)
		sources = append(sources, source)
	}
	for _, source := range sources {
		if compiled, err := expression.Compile(source); err == nil {
			names = append(names, compiled.Columns()...)
		}
	}
	// A small number means a column's position, whereas one such as 2024 is more likely its name.
	return slices.DeleteFunc(names, func(name string) bool { return len(name) < 4 && row.IsNumber([]byte(name)) })
}
