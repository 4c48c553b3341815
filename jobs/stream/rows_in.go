package stream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

func isCSV(kind string) bool { return kind == spec.CSV || kind == spec.TSV }

// feedMapper runs one process of the mapper on some blocks of a split, in the form that MapperInput asks for.
func (a *attempt) feedMapper(mapper command.Command, in *task.Input, blocks iter.Seq[*format.Block], collect command.Collector) error {
	switch kind := in.Format.Kind; {
	case a.MapperInput == "" || a.MapperInput == spec.JSONL && (kind == spec.JSONL || kind == spec.Parquet) || in.Bytes() == 0:
		return mapper.RunOnLines(a.c, command.FeedLines(blocks, in), collect)
	case kind == spec.JSONL || kind == spec.Parquet:
		return spec.Failf(spec.CauseRequest, "--mapper-input %s needs a header, which JSON Lines and Parquet lack: "+
			"give --mapper-input jsonl, or convert the input first with `copy --output-format %[1]s`", a.MapperInput)
	case !isCSV(kind):
		return spec.Failf(spec.CauseRequest, "--mapper-input %s needs a table, but %s is read as lines: give --format csv, tsv or jsonl",
			a.MapperInput, in.Pieces[0].Path)
	}
	f, err := newRowFeeder(a.MapperInput, in.Header)
	if err != nil {
		return spec.Failf(spec.CauseData, "--mapper-input %s: %v", a.MapperInput, err)
	}
	mapper.Header = f.header
	err = mapper.RunOnLines(a.c, func(stdin *bufio.Writer) error { return f.feed(stdin, in, blocks) }, collect)
	if blamed, ok := errors.AsType[*task.LinesError](err); ok && f.hasBreaks {
		return blamed.Err // The search took each line for a row, so what it found may be a part of a good one.
	}
	return err
}

// rowFeeder writes rows of CSV or TSV as standard CSV or TSV, or as JSON objects, whatever dialect their file has.
type rowFeeder struct {
	appendRow func([]byte, []row.Field) ([]byte, error)
	// checkRow and writeRow do the same for a long row.
	checkRow func([]row.Field) error
	writeRow func(*bufio.Writer, []row.Field)
	// header is nil for JSON Lines.
	header []byte
	// fields holds the columns' names, and the values of the row in hand.
	fields []row.Field
	// keepsBreaks says that a line break in a value is written as it is, and hasBreaks that one has been.
	keepsBreaks, hasBreaks bool
}

func newRowFeeder(kind string, header *csv.Header) (_ *rowFeeder, err error) {
	f, seen := &rowFeeder{appendRow: jsonl.AppendObject, checkRow: jsonl.CheckObject, writeRow: jsonl.WriteObject}, map[string]bool{}
	if header == nil { // The files hold no row.
		return f, nil
	}
	for _, name := range header.Names {
		if kind == spec.JSONL && seen[name] {
			return nil, fmt.Errorf("two columns are named %q, which JSON cannot hold", name)
		}
		seen[name] = true
		f.fields = append(f.fields, row.Field{Name: []byte(name), Value: row.Value{Kind: row.Text, Bytes: []byte(name)}})
	}
	if isCSV(kind) {
		dialect := csv.Standard(format.SeparatorOf(kind))
		f.appendRow, f.checkRow, f.writeRow, f.keepsBreaks = dialect.AppendRow, dialect.CheckRow, dialect.WriteRow, true
		f.header, err = f.appendRow(nil, f.fields)
		f.header = append(f.header, '\n')
	}
	return f, err
}

func (f *rowFeeder) feed(stdin *bufio.Writer, in *task.Input, blocks iter.Seq[*format.Block]) error {
	for block := range blocks {
		for block.Next() {
			for i, value := range block.Values() {
				f.fields[i].Value = value
			}
			var line []byte
			var err error
			if !row.IsLong(f.fields) {
				line, err = f.appendRow(stdin.AvailableBuffer(), f.fields)
			} else if err = f.checkRow(f.fields); err == nil {
				f.writeRow(stdin, f.fields)
			}
			if err != nil {
				err = in.Reject(block.Offset(), err)
			} else {
				f.hasBreaks = f.hasBreaks || f.keepsBreaks && slices.ContainsFunc(f.fields, hasBreak)
				_, err = stdin.Write(append(line, '\n'))
			}
			if err != nil {
				return err
			}
		}
	}
	return in.Err()
}

func hasBreak(field row.Field) bool { return bytes.IndexByte(field.Bytes, '\n') >= 0 }
