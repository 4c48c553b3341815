package table

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/data/hive"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/table/internal/expression"
)

// folderColumn is a column whose values are in the names of an input's COL=VALUE folders. A scan appends such columns to
// each row that it reads, so the jobs cannot tell them from the files' own.
type folderColumn struct {
	Name string
	// Kind is the type that the values get in a format that has types. It is row.Null if all are null.
	Kind row.Kind
}

// folderColumnsOf returns the columns of the folders that the files lie in, below the paths that the user named. A
// column is of integers, or of booleans, only if every folder spells one as JSON would.
func folderColumnsOf(files []format.File) (columns []folderColumn) {
	for _, file := range files {
		for _, field := range hive.Fields(file.Below) {
			if !slices.ContainsFunc(columns, func(c folderColumn) bool { return c.Name == string(field.Name) }) {
				columns = append(columns, folderColumn{Name: string(field.Name)})
			}
		}
	}
	// A file gets its values from its whole path, so a folder that the user has named counts for the types too.
	for i := 0; i < len(files) && columns != nil; i++ {
		fields := hive.Fields(files[i].Path)
		for at := range columns {
			columns[at].admit(folderValue(fields, columns[at].Name))
		}
	}
	return columns
}

// admit gives the column a type that also fits a value.
func (c *folderColumn) admit(value row.Value) {
	kind := row.String
	switch text := string(value.Bytes); {
	case value.Kind == row.Null:
		return
	case text == "true" || text == "false":
		kind = row.Bool
	case isInteger(text):
		kind = row.Number
	}
	if c.Kind == row.Null {
		c.Kind = kind
	} else if c.Kind != kind {
		c.Kind = row.String
	}
}

func isInteger(text string) bool {
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == text
}

// parquetColumn returns the column that holds the values in rows of Parquet.
func (c folderColumn) parquetColumn() parquet.Column {
	column, _ := parquet.Typed(c.Name, cmp.Or(map[row.Kind]string{row.Number: "int64", row.Bool: "bool"}[c.Kind], "string"))
	return column
}

// isFromFolder reports whether the values of a column come from the names of folders.
func (in *input) isFromFolder(c column) bool {
	return in.sides == nil && (c.Position >= 0 || c.Path != nil) && slices.ContainsFunc(in.Folders, func(f folderColumn) bool { return f.Name == c.Name })
}

// addFolderColumns appends the folders' columns to the input's, except those that its files have themselves.
func (in *input) addFolderColumns(columns []folderColumn) (err error) {
	if in.Kind == spec.Text || in.isEmpty() {
		return nil
	}
	all := slices.Clone(in.Names)
	for _, c := range columns {
		if slices.Contains(in.Names, c.Name) {
			continue
		}
		if all, in.Folders = append(all, c.Name), append(in.Folders, c); in.isJSON() {
			in.members.put(c.Name, &names{})
		} else if in.isParquet() {
			in.Schema = &parquet.Schema{Columns: append(in.Schema.Columns, c.parquetColumn())}
		}
	}
	in.form, err = in.withNames(all)
	return err
}

// folderValue returns what a file's path gives a column. The innermost folder counts.
func folderValue(fields []row.Field, name string) row.Value {
	for _, field := range slices.Backward(fields) {
		if string(field.Name) == name {
			return field.Value
		}
	}
	return row.Value{}
}

// folderAppender appends the folders' columns to the rows of a split.
type folderAppender struct {
	path string
	// tail is how the rows of the file at path end, and slots and values are what that gives the scan.
	tail    []byte
	slots   []int
	values  []row.Value
	scratch row.Batch
	row     []byte
}

// ownSelection returns the selection of the scan's values from the files, whose rows lack the folders' columns.
func (s *scan) ownSelection() format.Selection {
	selection := s.selection()
	if s.Form.Folders == nil || s.Form.isJSON() {
		return selection
	}
	header, own := s.Form.Header, len(s.Form.Names)-len(s.Form.Folders)
	header.Names, selection.Like = header.Names[:own], &header
	for i, position := range selection.Positions {
		if position >= own {
			selection.Positions[i], selection.Parquet.Paths[i] = -1, nil
		}
	}
	if chosen := &selection.Parquet; s.Form.isParquet() {
		chosen.Like = &parquet.Schema{Columns: chosen.Like.Columns[:own]}
		chosen.Bounds = slices.DeleteFunc(slices.Clone(chosen.Bounds), func(b parquet.Bound) bool { return b.Column >= own })
	}
	return selection
}

// enter prepares for the rows of a file.
func (a *folderAppender) enter(r *rows, path string) (err error) {
	if path == a.path {
		return nil
	}
	f, found := &r.Form, hive.Fields(path)
	fields := make([]row.Field, len(f.Folders))
	for i, c := range f.Folders {
		fields[i] = row.Field{Name: []byte(c.Name), Value: folderValue(found, c.Name)}
		if value := &fields[i].Value; value.Kind != row.Null && !f.isCSV() {
			value.Kind = c.Kind
		}
	}
	a.path, a.slots, a.values = path, a.slots[:0], a.values[:0]
	switch {
	case f.isCSV():
		err = a.enterCSV(r, fields)
	case f.isParquet():
		err = a.enterParquet(r, fields)
	default:
		err = a.enterJSON(r, fields)
	}
	if err != nil {
		return spec.Failf(spec.CauseData, "the folders of %s: %v", path, err)
	}
	return nil
}

func (a *folderAppender) enterCSV(r *rows, fields []row.Field) (err error) {
	d, own := &r.Form.Dialect, len(r.Form.Names)-len(fields)
	for slot, c := range r.Slots {
		if c.Position < own {
			continue
		}
		value := fields[c.Position-own].Value
		if len(value.Bytes) == 0 || slices.Contains(d.Nulls, string(value.Bytes)) {
			value = row.Value{}
		}
		a.slots, a.values = append(a.slots, slot), append(a.values, value)
	}
	a.tail, _, err = d.AppendFields(append(a.tail[:0], d.Separator...), fields)
	return err
}

func (a *folderAppender) enterJSON(r *rows, fields []row.Field) (err error) {
	if a.tail, err = r.Form.appendRow(a.tail[:0], fields); err != nil {
		return err
	}
	a.scratch.Reset(len(r.Slots))
	if err := r.scanner.Add(&a.scratch, a.tail, 0); err != nil {
		return err
	}
	a.takeValues()
	return nil
}

func (a *folderAppender) enterParquet(r *rows, fields []row.Field) error {
	own := len(r.Form.Names) - len(fields)
	nulls, _ := r.Form.appendRow(nil, make([]row.Field, own))
	whole, err := r.Form.appendRow(nil, append(make([]row.Field, own), fields...))
	if err != nil {
		return err
	}
	a.tail = whole[len(nulls):]
	a.scratch.Reset(len(r.Slots))
	r.projector.Add(&a.scratch, whole, 0)
	a.takeValues()
	return nil
}

// takeValues notes the values of the row in scratch, which has nothing but the folders' columns.
func (a *folderAppender) takeValues() {
	for slot, value := range a.scratch.Values {
		if value.Kind != row.Null {
			a.slots, a.values = append(a.slots, slot), append(a.values, value)
		}
	}
}

// append adds the columns to the row in hand.
func (a *folderAppender) append(r *rows) {
	if !r.Form.isJSON() {
		a.row = append(append(a.row[:0], r.bytes...), a.tail...)
	} else if object := bytes.TrimSpace(r.bytes); object[0] != '{' {
		return // It has no place for a member.
	} else {
		if a.row = append(a.row[:0], bytes.TrimSpace(object[:len(object)-1])...); len(a.row) > 1 {
			a.row = append(a.row, ',')
		}
		a.row = append(a.row, a.tail[1:]...)
	}
	r.bytes = a.row
	for i, slot := range a.slots {
		r.values[slot] = a.values[i]
	}
}

// openFiltered opens the job's main input without the files whose folders --where rules out.
func (p *planner) openFiltered() (*input, error) {
	var names, set []string
	for _, text := range p.Set {
		name, _, _ := parseSet(text) // New has checked it.
		set = append(set, name)
	}
	columns := folderColumnsOf(p.filesOf(""))
	for _, c := range columns {
		if row.Find(set, c.Name) == nil {
			names = append(names, c.Name)
		}
	}
	kept := skipFolders(p.files, p.Where, names)
	if len(kept) == len(p.files) {
		return p.open("")
	}
	all := p.files
	p.files = kept
	in, err := p.openWith("", columns)
	if err != nil {
		return nil, err
	}
	if len(in.Folders) < len(columns) { // The files have a column of a folder's name, or no columns at all.
		p.files = all
		return p.open("")
	}
	p.skipBy = names
	p.say("--where rules out %d of the %d files by their folders", len(all)-len(kept), len(all))
	return in, nil
}

// skipFolders drops the files of the main input for which a condition of where, on the named folders' columns alone, is
// false or null. If that is all of them it keeps the first, which tells the input's columns.
func skipFolders(files []format.File, where string, names []string) []format.File {
	if where == "" || names == nil {
		return files
	}
	conditions := slices.DeleteFunc(expression.Conditions(where), func(e *expression.Expression) bool {
		return slices.ContainsFunc(e.Columns(), func(name string) bool { return !slices.Contains(names, name) })
	})
	isMain := func(file format.File) bool { return file.Input == "" }
	isRuledOut := func(file format.File) bool {
		fields := hive.Fields(file.Path)
		return isMain(file) && slices.ContainsFunc(conditions, func(e *expression.Expression) bool { return rulesOut(e, fields, file.Format) })
	}
	if !slices.ContainsFunc(files, func(file format.File) bool { return isMain(file) && !isRuledOut(file) }) {
		first := slices.IndexFunc(files, isMain)
		return slices.DeleteFunc(slices.Clone(files), func(file format.File) bool { return isMain(file) && file.Path != files[first].Path })
	}
	return slices.DeleteFunc(slices.Clone(files), isRuledOut)
}

func rulesOut(condition *expression.Expression, fields []row.Field, f spec.InputFormat) bool {
	var values []row.Value
	for _, name := range condition.Columns() {
		value := folderValue(fields, name)
		if value.Kind != row.Null && (len(value.Bytes) == 0 || slices.Contains(strings.Split(f.Nulls, "\n"), string(value.Bytes))) {
			return false // Whether it is null depends on the format, so the rows decide.
		}
		values = append(values, value)
	}
	verdict, err := condition.Eval(values)
	return err == nil && (verdict.Kind == row.Null || bytes.EqualFold(verdict.Bytes, []byte("false")))
}

// skippingFolders makes a step read the same files as the plan did.
func skippingFolders(step *task.Step, where string, names []string) *task.Step {
	divide := step.Divide
	step.Divide = func(c *task.Context, store format.Store, files []format.File) ([]format.File, []format.Split, error) {
		if files = skipFolders(files, where, names); divide == nil {
			return files, nil, nil
		}
		return divide(c, store, files)
	}
	return step
}
