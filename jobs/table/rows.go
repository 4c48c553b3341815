package table

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/expression"
)

// rows runs a scan, and holds the current row, which is valid until the next is read.
type rows struct {
	*scan
	// bytes are the row as the input has it. values has one value for each of the scan's slots.
	bytes  []byte
	values []row.Value
	// piece is the position of its file among the split's pieces, and offset where it starts there.
	piece  int
	offset int64
	// vectors are those of the row's batch, in which it is at index.
	vectors []row.Vector
	index   int

	// useAll, if set, is offered whole batches when the scan has nothing to compute or to add to their rows. It may take
	// some rows itself, and calls visit for each of the others.
	useAll func(batch *row.Batch, visit func(i int) error) error

	sets      []*expression.Expression
	where     *expression.Expression
	arguments []row.Value
	filtered  int64 // rows for which where was not true

	// For rows that come from no file, and for fields.
	parser    *csv.Parser
	scanner   *jsonl.Scanner
	projector *parquet.Projector
	scratch   row.Batch
	padded    []byte
}

// badRow is the fault of one row, which the job may be allowed to skip.
type badRow struct{ error }

func (s *scan) start() (*rows, error) {
	r := &rows{scan: s}
	selection := s.selection()
	r.scanner = jsonl.NewScanner(selection.Members)
	if s.Form.isCSV() {
		r.parser = csv.NewParser(s.Form.Dialect, len(s.Form.Names), selection.Positions)
	} else if s.Form.isParquet() {
		r.projector = parquet.NewProjector(s.Form.Schema, selection.Parquet.Paths)
	}
	for _, set := range s.Sets {
		compiled, err := expression.Compile(set.Source)
		if err != nil {
			return nil, err
		}
		r.sets = append(r.sets, compiled)
	}
	var err error
	if s.Where != nil {
		r.where, err = expression.Compile(s.Where.Source)
	}
	return r, err
}

func (s *scan) selection() format.Selection {
	selection := format.Selection{Checked: s.Checked, Like: &s.Form.Header, Parquet: s.parquetSelection()}
	for _, slot := range s.Slots {
		selection.Positions = append(selection.Positions, slot.Position)
		selection.Members = append(selection.Members, jsonl.Member{Path: slot.Path, Escaped: slot.Escaped})
	}
	return selection
}

// read calls use for each row of a split that the scan keeps. A badRow from it is reported as a bad record.
func (r *rows) read(in *task.Input, use func(*rows) error) error {
	in.Select(r.ownSelection())
	var folders folderAppender
	plain := r.sets == nil && r.where == nil && !r.Escapes
	visit := func(offset int64) (err error) {
		r.offset = offset
		if in.At(offset); plain {
			err = use(r)
		} else {
			err = r.compute(use)
		}
		if err != nil {
			if bad, ok := errors.AsType[badRow](err); ok {
				return in.Reject(offset, bad.error)
			}
		}
		return err
	}
	var batch *row.Batch
	visitRow := func(i int) error {
		r.vectors, r.index = batch.Vectors, i
		if r.bytes, r.values = batch.Rows[i], batch.ValuesOf(i); r.Form.Folders != nil {
			folders.append(r)
		}
		return visit(batch.Offsets[i])
	}
	for block := range in.Blocks {
		batch = block.Batch
		if r.piece = block.Piece; r.Form.Folders != nil {
			if err := folders.enter(r, block.Path); err != nil {
				return err
			}
		} else if batch != nil && plain && r.useAll != nil {
			if err := r.useAll(batch, visitRow); err != nil {
				return err
			}
			continue
		}
		for i := 0; batch != nil && i < batch.Len(); i++ {
			if err := visitRow(i); err != nil {
				return err
			}
		}
		for batch == nil && block.Next() {
			r.takeLine(block.Bytes())
			if err := visit(block.Offset()); err != nil {
				return err
			}
		}
	}
	return in.Err()
}

func (r *rows) takeLine(line []byte) {
	r.bytes, r.values = line, r.values[:0]
	for _, slot := range r.Slots {
		if r.values = append(r.values, row.Value{}); slot.Position == 0 {
			r.values[len(r.values)-1] = row.Value{Kind: row.Text, Bytes: line}
		}
	}
}

// take scans a row that a join has made, and calls use unless --where drops the row.
func (r *rows) take(made []byte, use func(*rows) error) error {
	var err error
	switch r.scratch.Reset(len(r.Slots)); {
	case len(r.Slots) == 0 || r.Form.Kind == spec.Text:
		r.takeLine(made)
	case r.Form.isParquet():
		r.projector.Add(&r.scratch, made, 0)
		r.bytes, r.values = made, r.scratch.Values
	case r.Form.isJSON():
		err = r.scanner.Add(&r.scratch, made, 0)
		r.bytes, r.values = made, r.scratch.Values
	default:
		// The parser is fastest on a row that has an ending, and room for a vector after it.
		r.padded = append(append(append(r.padded[:0], made...), '\n'), make([]byte, 63)...)
		if _, bad := r.parser.Parse(&r.scratch, r.padded, 1, 0, true); bad != nil {
			err = bad.Reason
		}
		r.bytes, r.values = made, r.scratch.Values
	}
	if err != nil {
		return badRow{err}
	}
	return r.compute(use)
}

// compute sets the row's columns, and calls use if the row is to be kept.
func (r *rows) compute(use func(*rows) error) (err error) {
	if r.Escapes {
		r.escape()
	}
	for i := range r.Sets {
		if r.values[r.Sets[i].Result], err = r.evaluate(&r.Sets[i], r.sets[i]); err != nil {
			return err
		}
	}
	if r.where == nil {
		return use(r)
	}
	switch verdict, err := r.evaluate(r.Where, r.where); {
	case err != nil:
		return err
	case bytes.EqualFold(verdict.Bytes, []byte("true")):
		return use(r)
	case verdict.Kind != row.Null && !bytes.EqualFold(verdict.Bytes, []byte("false")):
		return badRow{fmt.Errorf("%s gives %.40q, which is neither true nor false", r.Where.Flag, verdict.Bytes)}
	}
	r.filtered++
	return nil
}

func (r *rows) evaluate(f *formula, compiled *expression.Expression) (row.Value, error) {
	r.arguments = r.arguments[:0]
	for _, slot := range f.Arguments {
		r.arguments = append(r.arguments, r.values[slot])
	}
	for _, i := range f.Untyped {
		if r.arguments[i].Kind != row.Null {
			r.arguments[i].Kind = row.Text
		}
	}
	value, err := compiled.Eval(r.arguments)
	if err == nil {
		return value, nil
	}
	for i, argument := range r.arguments {
		if text := string(argument.Bytes); isOddNumber(argument.Bytes) && strings.Contains(err.Error(), strconv.Quote(text)+" is not a number") {
			name := r.Slots[f.Arguments[i]].Name
			return value, badRow{fmt.Errorf("%s: the column %q holds %.40q, which is not a plain number: %s", f.Flag, name, text, numberRemedy(name, text))}
		}
	}
	return value, badRow{fmt.Errorf("%s: %w", f.Flag, err)}
}

// fields appends all the fields of a row of CSV, TSV or JSON, with those that are set. Only JSON's have names.
// They are valid until scratch is reset.
func (r *rows) fields(dst []row.Field, scratch *row.Batch) ([]row.Field, error) {
	switch {
	case r.Form.isCSV():
		dst = r.parser.Fields(dst, r.bytes, scratch)
	case jsonl.IsObject(r.bytes):
		dst = jsonl.Fields(dst, r.bytes, scratch)
	default:
		return dst, badRow{errors.New("the line is no JSON object, so it has no columns")}
	}
	for i, set := range r.Sets {
		field := row.Field{Name: []byte(r.Slots[set.Result].Name), Value: r.values[r.Sets[i].Result]}
		replaced := false
		for at := range dst {
			if r.Form.isCSV() && at == set.Replaces || string(dst[at].Name) == string(field.Name) {
				dst[at], replaced = field, true
			}
		}
		if !replaced {
			dst = append(dst, field)
		}
	}
	return dst, nil
}

// report counts the rows that --where has left out.
func (r *rows) report(c *task.Context) { c.Count(spec.FilteredRows, r.filtered) }

// run reads a map's split with a scan.
func (s *scan) run(c *task.Context, in *task.Input, use func(*rows) error) error {
	r, err := s.start()
	if err != nil {
		return err
	}
	defer r.report(c)
	return r.read(in, use)
}

// read reads splits while the job is planned. It passes over bad rows, which the job's maps will report.
func (in *input) read(s *scan, splits []format.Split, use func(*rows) error) error {
	r, err := s.start()
	for i := 0; i < len(splits) && err == nil; i++ {
		split := splits[i]
		split.Lenient = true
		err = in.c.Read(split, false, func(in *task.Input) error { return r.read(in, use) })
	}
	return err
}
