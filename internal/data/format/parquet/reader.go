package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// readBuffer is how much of a column is fetched at a time. A file with many columns in use gets less.
	readBuffer, allReadBuffers, leastReadBuffer = 512 << 10, 8 << 20, 16 << 10
	// ReadMemory is what reading takes, for pages of the usual size.
	ReadMemory = 16 << 20
)

// File is an open file. It is read a page at a time, so the size of its row groups does not matter.
type File struct {
	Schema
	file *pq.File

	selection Selection
	// columns has an entry for each column of the rows that are read, and cursors one for each leaf of the file.
	columns []column
	cursors []cursor
	// group is the row group that is open, or -1.
	group int
	// These are numbers of rows in the file. The columns hold those from first up to decoded, next is the one to return
	// next, and end is the first after the row group.
	first, next, decoded, end int64
	rows                      rowBuilder
}

// Selection says what is read from a file.
type Selection struct {
	// Like gives the rows their columns, and Paths lead to the values to take.
	Like  *Schema
	Paths []Path
	// Vectors lists the positions in Paths that are taken as a row.Vector, in place of a row.Value for each row.
	// Each must lead to a column of the row itself for which IsInteger holds.
	Vectors []int
	// Whole puts every column into the rows. Otherwise a column is null there, unless a row.Value is taken from it.
	Whole bool
	// Bounds are conditions that the job has on its rows. A row group in which no row can meet them all is skipped.
	Bounds []Bound
}

// guard turns a panic of the library, which some damaged files cause, into an error.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// Open reads a file's footer. The number of columns that will be read sets the size of their buffers.
func Open(data io.ReaderAt, size int64, columns int) (_ *File, err error) {
	defer guard(&err)
	if size < 12 {
		return nil, errors.New("it is too short to have a footer")
	}
	file, err := pq.OpenFile(data, size, pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.SkipMagicBytes(true), pq.OptimisticRead(true),
		pq.ReadBufferSize(min(max(allReadBuffers/max(columns, 1), leastReadBuffer), readBuffer)))
	if err != nil {
		return nil, err
	}
	f := &File{file: file, group: -1, Schema: Schema{Columns: columnsOf(file.Root().Fields())}}
	f.Arrow, _ = file.Lookup(arrowKey)
	for i := range f.groups() {
		if group := &f.groups()[i]; group.NumRows < 0 || group.NumRows > 0 && (len(group.Columns) == 0 || start(group) < 0 || start(group) >= size) {
			return nil, fmt.Errorf("its row group %d lies outside it", i+1)
		}
	}
	return f, nil
}

func (f *File) groups() []format.RowGroup { return f.file.Metadata().RowGroups }

func start(group *format.RowGroup) int64 {
	chunk := &group.Columns[0].MetaData
	if chunk.DictionaryPageOffset > 0 {
		return chunk.DictionaryPageOffset
	}
	return chunk.DataPageOffset
}

// Unpacked estimates the size of all the file's rows.
func (f *File) Unpacked() (size int64) {
	for _, group := range f.groups() {
		for i := range group.Columns {
			chunk := &group.Columns[i].MetaData
			size += max(chunk.TotalUncompressedSize, chunk.SizeStatistics.UnencodedByteArrayDataBytes) + 8*chunk.NumValues
		}
	}
	return size
}

// Group is where a row group lies.
type Group struct {
	Index int
	// Start and Size are in bytes, and FirstRow is the number of rows before it in the file.
	Start, Size, FirstRow, Rows int64
}

// Groups lists the row groups that have rows.
func (f *File) Groups() []Group {
	var groups []Group
	var first int64
	for i := range f.groups() {
		if group := &f.groups()[i]; group.NumRows > 0 {
			g := Group{Index: i, Start: start(group), FirstRow: first, Rows: group.NumRows}
			for c := range group.Columns {
				g.Size += group.Columns[c].MetaData.TotalCompressedSize
			}
			groups, first = append(groups, g), first+g.Rows
		}
	}
	return groups
}

// Select sets what is read. The schema must hold the file's. Columns that are not in use are never fetched.
func (f *File) Select(s Selection) error {
	f.selection, f.columns = s, make([]column, len(s.Like.Columns))
	used := make([]bool, len(f.columns))
	for i, path := range s.Paths {
		if len(path) > 0 {
			c := &f.columns[path[0]]
			used[path[0]], c.inRows = true, c.inRows || !slices.Contains(s.Vectors, i)
		}
	}
	own, names := nodesOf(f.Columns, node{}), f.Names()
	for i := range f.columns {
		c, like := &f.columns[i], &s.Like.Columns[i]
		switch at := slices.Index(names, like.Name); {
		case at < 0 || !used[i] && !s.Whole:
		case !like.Holds(own[at].Column):
			return fmt.Errorf("its column %q is %s, not %s", like.Name, own[at].Describe(), like.Describe())
		case own[at].Meaning != null || own[at].Repeated:
			c.node = &own[at]
		}
		c.inRows = c.node != nil && (c.inRows || s.Whole)
	}
	return nil
}

// Enter moves to the first row of a row group.
func (f *File) Enter(g Group) (err error) {
	defer guard(&err)
	f.Close()
	chunks := f.file.RowGroups()[g.Index].ColumnChunks()
	f.cursors, f.group = make([]cursor, len(chunks)), g.Index
	f.next, f.decoded, f.end = g.FirstRow, g.FirstRow, g.FirstRow+g.Rows
	for i := range f.columns {
		if n := f.columns[i].node; n != nil {
			n.eachLeaf(nil, func(leaf *node, _ []string) {
				f.cursors[leaf.first] = cursor{node: leaf, pages: chunks[leaf.first].Pages()}
			})
		}
	}
	return nil
}

// Sample moves to a row group, or on to one of its rows if it is open already.
func (f *File) Sample(g Group, row int64) (err error) {
	if f.group != g.Index {
		return f.Enter(g)
	}
	defer guard(&err)
	if f.next = max(f.next, min(g.FirstRow+row, f.end)); f.next > f.decoded {
		for i := range f.cursors {
			if f.cursors[i].pages != nil {
				f.cursors[i].skip(f.next - f.decoded)
			}
		}
		f.decoded = f.next
	}
	return nil
}

// HasRows reports whether a row group is open, and has rows left.
func (f *File) HasRows() bool { return f.next < f.end }

// Close releases the pages of the open row group.
func (f *File) Close() {
	for i := range f.cursors {
		if c := &f.cursors[i]; c.pages != nil {
			pq.Release(c.page)
			c.pages.Close()
		}
	}
	f.cursors, f.group, f.next, f.end = nil, -1, 0, 0
}
