package parquet

import (
	"encoding/binary"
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

	// nodes has an entry for each column of the rows that are read. It is nil if the file lacks it, or it is not wanted.
	nodes   []*node
	cursors []cursor
	// group is the row group that is open, or -1. next is the number in the file of the next row, and end that of the
	// first row after the group.
	group     int
	next, end int64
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

// ReadAs gives the rows the columns of a schema that holds the file's. Those that are not wanted are null, and never fetched.
func (f *File) ReadAs(like *Schema, wanted func(column int) bool) error {
	own, names := nodesOf(f.Columns, node{}), f.Names()
	f.nodes = make([]*node, len(like.Columns))
	for i := range like.Columns {
		at := slices.Index(names, like.Columns[i].Name)
		switch {
		case at < 0 || !wanted(i):
		case !like.Columns[i].Holds(own[at].Column):
			return fmt.Errorf("its column %q is %s, not %s", names[at], own[at].Describe(), like.Columns[i].Describe())
		default:
			f.nodes[i] = &own[at]
		}
	}
	return nil
}

// Enter moves to the first row of a row group.
func (f *File) Enter(g Group) (err error) {
	defer guard(&err)
	f.Close()
	chunks := f.file.RowGroups()[g.Index].ColumnChunks()
	f.cursors, f.group, f.next, f.end = make([]cursor, len(chunks)), g.Index, g.FirstRow, g.FirstRow+g.Rows
	for _, n := range f.nodes {
		for leaf := 0; n != nil && leaf < n.end-n.first; leaf++ {
			f.cursors[n.first+leaf] = cursor{pages: chunks[n.first+leaf].Pages(), values: make([]pq.Value, 0, 128)}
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
	if rows := min(g.FirstRow+row, f.end) - f.next; rows > 0 {
		for i := range f.cursors {
			if f.cursors[i].pages != nil {
				f.cursors[i].skip(rows)
			}
		}
		f.next += rows
	}
	return nil
}

// Rows is a run of neighbouring rows.
type Rows struct {
	// First is the number of rows before them in the file. Row i ends at Ends[i] in Data.
	First int64
	Data  []byte
	Ends  []int
}

// HasRows reports whether a row group is open, and has rows left.
func (f *File) HasRows() bool { return f.next < f.end }

// Read reads rows of the open row group until they take size bytes.
func (f *File) Read(rows *Rows, size int) (err error) {
	defer guard(&err)
	data, ends := rows.Data[:0], rows.Ends[:0]
	for rows.First = f.next; f.next < f.end && len(data)+8*len(ends) < size; f.next++ {
		for _, n := range f.nodes {
			if n == nil {
				data = append(data, 0)
			} else {
				data = f.appendColumn(data, n)
			}
		}
		ends = append(ends, len(data))
	}
	rows.Data, rows.Ends = data, ends
	for i := 0; i < len(f.cursors) && f.next == f.end; i++ {
		if c := &f.cursors[i]; c.pages != nil && c.more() {
			return errors.New("a column has more values than its row group has rows")
		}
	}
	return nil
}

// appendColumn appends a column's next segment. The levels of its first leaf tell whether it is null, and where a list ends.
func (f *File) appendColumn(dst []byte, n *node) []byte {
	if n.first == n.end {
		return append(dst, 0)
	}
	first := &f.cursors[n.first]
	if first.peek().DefinitionLevel() < n.definition {
		for leaf := n.first; leaf < n.end; leaf++ {
			f.cursors[leaf].take()
		}
		if n.Repeated {
			return append(dst, 1)
		}
		return append(dst, 0)
	}
	if !n.Repeated {
		return f.appendElement(dst, n)
	}
	start := len(dst)
	for dst = f.appendElement(append(dst, 0), n); first.more() && first.peek().RepetitionLevel() == n.repetition; {
		dst = f.appendElement(dst, n)
	}
	return endSegment(dst, start)
}

func (f *File) appendElement(dst []byte, n *node) []byte {
	if n.Meaning >= structure {
		start := len(dst)
		dst = append(dst, 0)
		for i := range n.fields {
			dst = f.appendColumn(dst, &n.fields[i])
		}
		return endSegment(dst, start)
	}
	switch value := f.cursors[n.first].take(); {
	case value.IsNull():
		return append(dst, 0)
	case n.Physical == pq.Boolean:
		return append(dst, 2, value.Byte())
	case n.Physical == pq.Int32 || n.Physical == pq.Float:
		return binary.LittleEndian.AppendUint32(append(dst, 5), value.Uint32())
	case n.Physical == pq.Int64 || n.Physical == pq.Double:
		return binary.LittleEndian.AppendUint64(append(dst, 9), value.Uint64())
	default:
		content := value.ByteArray()
		return append(binary.AppendUvarint(dst, uint64(len(content))+1), content...)
	}
}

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

// cursor reads the values of one leaf. Its methods panic with an error, which the File's methods recover from, as they
// must from the library's own panics.
type cursor struct {
	pages  pq.Pages
	page   pq.Page
	reader pq.ValueReader // nil once the page has been read
	values []pq.Value
	at     int
}

func (c *cursor) more() bool { return c.at < len(c.values) || c.fill() }

func (c *cursor) peek() *pq.Value {
	if c.at == len(c.values) && !c.fill() {
		panic(errors.New("a column has fewer values than its row group has rows"))
	}
	return &c.values[c.at]
}

// take returns the next value, which is valid until the cursor's next call.
func (c *cursor) take() *pq.Value {
	value := c.peek()
	c.at++
	return value
}

func (c *cursor) fill() bool {
	for c.at, c.values = 0, c.values[:0]; len(c.values) == 0; {
		if c.reader == nil && !c.nextPage() {
			return false
		}
		n, err := c.reader.ReadValues(c.values[:cap(c.values)])
		if c.values = c.values[:n]; errors.Is(err, io.EOF) || n == 0 && err == nil {
			c.reader = nil
		} else if err != nil {
			panic(err)
		}
	}
	return true
}

func (c *cursor) nextPage() bool {
	pq.Release(c.page)
	c.page = nil
	page, err := c.pages.ReadPage()
	if errors.Is(err, io.EOF) {
		return false
	} else if err != nil {
		panic(err)
	}
	c.page, c.reader = page, page.Values()
	return true
}

// skip passes over rows, and over whole pages where it can.
func (c *cursor) skip(rows int64) {
	for {
		for c.at == len(c.values) && c.reader == nil && c.nextPage() && c.page.NumRows() <= rows {
			rows, c.reader = rows-c.page.NumRows(), nil
		}
		if !c.more() {
			return
		}
		if c.peek().RepetitionLevel() == 0 {
			if rows--; rows < 0 {
				return
			}
		}
		c.at++
	}
}
