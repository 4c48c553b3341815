package table

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/nearest"
)

// An input's sample is sampleStretches ranges of sampleStretch bytes each. Their places depend only on the files.
const sampleStretches, sampleStretch = 64, 32 << 10

// input is one of a job's inputs while the job is planned.
type input struct {
	form
	c *task.Context
	// label names it in messages.
	label string
	files []format.File
	// sample covers parts of the files, and whole all of them.
	sample, whole []format.Split
	// stored is the size of the files, and size an estimate of what they unpack to.
	stored, size int64
	// members are the names in JSON rows, as far as they were read.
	members *members
	// sides are the inputs of a join, if this stands for its joined rows.
	sides []*input
	// Joined rows have no sample, so the sides tell of their columns. If the rows are CSV, numbers has an entry for each.
	// If they are JSON, untyped names the members that were fields of CSV, or lines.
	numbers []jsonNumbers
	untyped []string
	// asText has the positions of the columns that a Python job takes as text.
	asText []int
}

// open settles the form of the input of that name.
func (p *planner) open(name string) (*input, error) {
	return p.openWith(name, folderColumnsOf(p.filesOf(name)))
}

func (p *planner) filesOf(name string) []format.File {
	isOther := func(file format.File) bool { return file.Input != name }
	if !slices.ContainsFunc(p.files, isOther) {
		return p.files // The list may be long.
	}
	return slices.DeleteFunc(slices.Clone(p.files), isOther)
}

// openWith is open, given the columns of the input's folders.
func (p *planner) openWith(name string, folders []folderColumn) (*input, error) {
	in := &input{c: p.c, form: form{Kind: spec.Text}, label: "the input"}
	in.files = p.filesOf(name)
	if err := in.settleKind(); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(p.c.Step.Inputs, func(input spec.Input) bool { return input.Name == name }); at >= 0 && p.c.Step.Inputs[at].From != "" {
		in.label = "the output of step " + p.c.Step.Inputs[at].From
	}
	whole, err := format.Cut(p.c, p.store, in.files, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	in.whole, in.stored, in.size = whole.Splits, whole.Bytes, whole.Unpacked
	if in.sample, err = format.Samples(p.c, p.store, in.files, sampleStretches, sampleStretch); err != nil {
		return nil, err
	}
	switch {
	case in.isParquet():
		if err := p.openParquet(in); err != nil {
			return nil, err
		}
	case in.isJSON():
		in.members = &members{}
		if err := in.surveyMembers(in.sample, nil); err != nil {
			return nil, err
		}
		p.say("%s is JSON Lines, with the members %s", in.label, list(in.Names))
	case in.isCSV():
		if header := in.whole[0].Header; header != nil {
			in.Header = *header
		} else if in.whole[0].Format.Header != spec.NoHeader {
			in.Row = []byte{} // The files are empty, and a result that has columns still gets a header.
		}
		in.Headless = in.Row == nil || in.whole[0].Format.Verbatim && strings.HasPrefix(path.Base(in.files[0].Path), headlessPart)
		in.Dialect.Separator, in.Dialect.CR = cmp.Or(in.Dialect.Separator, format.SeparatorOf(in.Kind)), false
		p.say("%s is %s, with %s and the columns %s", in.label, strings.ToUpper(in.Kind), in.Dialect.Describe(), list(in.Names))
	default:
		in.Names = []string{lineColumn}
		p.say("%s is lines of text, which have the one column %s", in.label, lineColumn)
	}
	if err := in.addFolderColumns(folders); err != nil {
		return nil, err
	}
	return in, in.findAsText(p.Python.input(name))
}

// settleKind refuses an input whose files are not all of one format. CSV and TSV count as one.
func (in *input) settleKind() error {
	var first *format.File
	for i, file := range in.files {
		kind := form{Kind: cmp.Or(file.Format.Kind, spec.Text)}
		switch {
		case !kind.isCSV() && !kind.isTyped() && kind.Kind != spec.Text:
			return refuse("this job reads text, csv, tsv, jsonl or parquet, not %s", kind.Kind)
		case first == nil || first.Size == 0:
			first, in.Kind, in.label = &in.files[i], kind.Kind, file.Path
		case file.Size > 0 && kind.Kind != in.Kind && (!kind.isCSV() || !in.isCSV()):
			return refuse("%s is %s, but %s is %s: name only the files of one format, or say with --format that all have it",
				first.Path, in.Kind, file.Path, kind.Kind)
		}
	}
	return nil
}

// isEmpty reports whether the input is known to have no row and no header. Any column may then be named.
func (in *input) isEmpty() bool {
	if in.sides != nil {
		return slices.ContainsFunc(in.sides, (*input).isEmpty)
	}
	return in.Kind == spec.Text && in.size == 0 || in.isCSV() && in.Names == nil || in.isJSON() && in.members.rows == 0 && in.members.complete
}

// column says where a row has a value.
type column struct {
	// Name is the one that the input gives it.
	Name string
	// Position is its place in a row of CSV or TSV, or 0 for a line. It is -1 for a column that the rows lack.
	Position int
	// Path leads to it in a row of JSON.
	Path []string
	// Within leads from a column of Parquet to a field of a struct in it. Path then has their names.
	Within []int
	// Escaped leaves a JSON string escaped, since it is only compared for equality.
	Escaped bool
}

// find returns the column that the user means by a name, a number or a path.
func (in *input) find(name string) (column, error) {
	if in.isJSON() {
		return in.findMember(name)
	}
	found := row.Find(in.Names, name)
	if number, err := strconv.Atoi(name); found == nil && err == nil && number >= 1 && number <= len(in.Names) {
		found = []int{number - 1}
	}
	if found == nil && in.isParquet() {
		if c, ok := in.findWithin(column{}, in.Names, name); ok {
			return c, nil
		}
	}
	switch {
	case len(found) == 1:
		return column{Name: in.Names[found[0]], Position: found[0]}, nil
	case len(found) > 1:
		return column{}, refuse("%s has %d columns that could be %q: give the number of one, such as %d", in.label, len(found), name, found[0]+1)
	case in.isEmpty():
		return column{Name: name, Position: -1}, nil
	case in.Kind == spec.Text:
		return column{}, refuse("%s is read as lines, which have no column %q, only %q: give --format csv, tsv or jsonl if it is a table",
			in.label, name, lineColumn)
	}
	return column{}, unknownColumn(in.label, name, in.Names)
}

func unknownColumn(label, name string, names []string) error {
	if near := nearest.Names(name, names); near != nil {
		return refuse("%s has no column %q: did you mean %s? Its columns are %s", label, name, list(near), list(names))
	}
	return refuse("%s has no column %q: its columns are %s", label, name, list(names))
}

// list shows the first of many names.
func list(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// fingerprint identifies a list of files, so that a later step can tell that it reads the same.
func fingerprint(files []format.File) uint64 {
	sum := fnv.New64a()
	for _, file := range files {
		fmt.Fprintf(sum, "%q %d %q\n", file.Path, file.Size, file.Version)
	}
	return sum.Sum64()
}
