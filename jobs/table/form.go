package table

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// lineColumn is the name of the one column that lines of text have.
const lineColumn = "line"

// form is how rows are spelt.
type form struct {
	// Kind is spec.Text, spec.CSV, spec.TSV, spec.JSONL or spec.Parquet.
	Kind string
	// Header has the columns' names, and for CSV and TSV the dialect. The names of JSON are those seen in a sample.
	csv.Header
	// Schema has the columns of Parquet.
	Schema *parquet.Schema
	// Staged says that the rows are written for later steps, which make Parquet of them. See convert.go.
	Staged bool
	// Headless says that the user's table has no header. Parts for a later step have one all the same, to keep the columns'
	// names, but the job's result gets none.
	Headless bool
	// Folders are the columns that an input's rows get from the folders of their files. In CSV and Parquet they are the last of the Names.
	Folders []folderColumn
}

func (f *form) isParquet() bool { return f.Kind == spec.Parquet }

// isTyped reports whether the values have types of their own, as those of CSV do not.
func (f *form) isTyped() bool { return f.isJSON() || f.isParquet() }

func (f *form) isCSV() bool  { return f.Kind == spec.CSV || f.Kind == spec.TSV }
func (f *form) isJSON() bool { return f.Kind == spec.JSONL }

// equality tells the user how two values of this form are found to be equal.
func (f *form) equality() string {
	if f.isJSON() {
		return "as JSON values"
	}
	return "as text"
}

// spellsLike reports whether rows of one form are rows of the other, if they have the same columns.
func (f *form) spellsLike(other *form) bool {
	return f.Kind == other.Kind && f.Schema == other.Schema && f.Dialect.SpellsLike(&other.Dialect) && (other.Dialect.QuoteUnsure || !f.Dialect.QuoteUnsure)
}

// withNames returns the form for rows with other columns.
func (f form) withNames(names []string) (form, error) {
	if slices.Equal(names, f.Names) {
		return f, nil
	}
	f.Names = names
	if f.Row == nil || !f.isCSV() {
		return f, nil
	}
	var fields []row.Field
	for _, name := range names {
		fields = append(fields, row.Field{Value: row.Value{Kind: row.Text, Bytes: []byte(name)}})
	}
	var err error
	f.Row, err = f.Dialect.AppendRow(nil, fields)
	return f, err
}

// settleOutput returns the form of the result, whose rows have those columns. It is the input's, down to the dialect,
// unless the user has named another format.
func (p *planner) settleOutput(input form, names []string) (form, error) {
	output, kind := input, p.c.Step.Write.Kind
	// Later steps, and those who ask for csv or tsv by name, expect the usual separator.
	standard := !p.c.IsLastStep() || kind != "" && !p.c.Step.Write.FromSuffix
	switch kind = p.outputKind(input.Kind); {
	case kind == spec.Pairs:
		return output, refuse("--output-format must be text, csv, tsv, jsonl or parquet, not %s", kind)
	case kind != spec.Parquet && p.Types != nil:
		return output, refuse("--types applies only to a result in Parquet: give --output-format parquet, and -o")
	case kind != spec.Parquet:
	case p.prints():
		return output, refuse("Parquet cannot be printed: give -o or --output-file")
	case format.CheckOutput(spec.OutputFormat{Kind: kind, Codec: p.c.Step.Write.Codec}) != nil:
		return output, format.CheckOutput(spec.OutputFormat{Kind: kind, Codec: p.c.Step.Write.Codec})
	case input.isJSON(): // Its columns are not known before the last row, so the rows stay JSON until then.
		p.output = form{Kind: spec.JSONL, Header: csv.Header{Names: names}, Staged: true}
		return p.output, nil
	default: // The caller gives it its columns, with settleParquet.
		return form{Kind: kind}, nil
	}
	separator := format.SeparatorOf(kind)
	if kind != input.Kind || input.isCSV() && standard && (input.Dialect.Separator != separator || input.Dialect.Escape != 0 || !p.c.IsLastStep()) {
		output = form{Kind: kind}
		if output.isCSV() {
			output.Dialect = csv.Standard(separator)
			if input.Row != nil || !input.isCSV() || !p.c.IsLastStep() {
				output.Row = []byte{}
			}
		}
	}
	if output.Headless = input.Headless && output.isCSV(); output.Headless && p.c.IsLastStep() {
		output.Row = nil
	}
	var err error
	p.output, err = output.withNames(names)
	return p.output, err
}

// appendRow appends a row with no line ending. A field's Raw, if it has one, must be of this form.
func (f *form) appendRow(dst []byte, fields []row.Field) ([]byte, error) {
	switch {
	case f.isJSON():
		return jsonl.AppendObject(dst, fields)
	case f.isParquet():
		return f.appendParquet(dst, fields)
	case f.isCSV():
		return f.Dialect.AppendRow(dst, fields)
	}
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, '\t')
		}
		dst = block.AppendEscaped(dst, field.Bytes)
	}
	return dst, nil
}

// appendFields adds fields to the row at the end of dst.
func (f *form) appendFields(dst []byte, fields []row.Field) ([]byte, error) {
	if f.isParquet() {
		added := withColumns(removedParquetColumns())
		return added.appendParquet(dst, fields)
	} else if !f.isJSON() {
		return f.appendRow(append(dst, cmp.Or(f.Dialect.Separator, "\t")...), fields)
	}
	if !jsonl.IsObject(dst) {
		return dst, nil // It has no place for a member.
	}
	dst = bytes.TrimRight(dst[:bytes.LastIndexByte(dst, '}')], " \t")
	start, isEmpty := len(dst), dst[len(dst)-1] == '{'
	dst, err := f.appendRow(dst, fields)
	if err != nil {
		return dst, err
	}
	if dst[start] = ','; isEmpty {
		dst[start] = ' '
	}
	return dst, nil
}

// headlessPart begins the names of the parts of a table that has no header. The usual names promise a header, which is
// dropped from all but the first when parts are joined.
const headlessPart = "part-n-"

func (f *form) nameParts(c *task.Context, step *task.Step) *task.Step {
	if f.isCSV() && (f.Row == nil || f.Headless) {
		digits := max(5, len(strconv.Itoa(max(c.Maps, c.Reducers))))
		step.PartName = func(index int) string { return fmt.Sprintf("%s%0*d", headlessPart, digits, index) }
	}
	return step
}

// begin writes what stands at the top of each part.
func (f *form) begin(out *task.Output) {
	if f.Staged || f.isParquet() {
		f.beginBinary(out)
	} else if f.isCSV() && len(f.Names) > 0 && f.Row != nil {
		out.WriteHeader(append(bytes.Clone(f.Row), '\n'))
	}
}
