package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
)

// Read fills a batch with rows of the open row group, at least one and as many as fit in about size bytes. A row's offset
// is its number in the file, from 1. Read returns roughly how many bytes the rows take.
func (f *File) Read(batch *row.Batch, size int) (taken int, err error) {
	defer guard(&err)
	if f.next == f.decoded {
		if f.decode(size); f.decoded == f.end {
			f.checkEnd()
		}
	}
	from, paths := int(f.next-f.first), f.selection.Paths
	batch.Reset(len(paths))
	batch.Rows, taken = f.rows.build(batch.Rows, f.columns, from, int(f.decoded-f.first), size)
	rows := len(batch.Rows)
	batch.Offsets, batch.Values, batch.Vectors = resize(batch.Offsets, rows), resize(batch.Values, rows*len(paths)), resize(batch.Vectors, len(paths))
	for i, offsets, first := 0, batch.Offsets, f.next+1; i < len(offsets); i++ {
		offsets[i] = first + int64(i)
	}
	for slot, path := range paths {
		if slices.Contains(f.selection.Vectors, slot) {
			batch.Vectors[slot] = f.columns[path[0]].vector(from, from+rows)
		} else {
			f.project(batch, slot, from)
		}
	}
	f.next += int64(rows)
	return taken + 8*rows*(1+len(f.selection.Vectors)), nil
}

// missing is the vector of a column that a file lacks.
var missing = row.Vector{Integers: make([]int64, runRows), Nulls: slices.Repeat([]bool{true}, runRows)}

func (c *column) vector(from, to int) row.Vector {
	switch {
	case c.node == nil:
		return row.Vector{Integers: missing.Integers[from:to], Nulls: missing.Nulls[from:to]}
	case len(c.nulls) == 0:
		return row.Vector{Integers: c.words[from:to]}
	}
	return row.Vector{Integers: c.words[from:to], Nulls: c.nulls[from:to]}
}

// project sets one of the values of each row of a batch, whose first row is at from in the columns.
func (f *File) project(batch *row.Batch, slot, from int) {
	path, values, width := f.selection.Paths[slot], batch.Values[slot:], batch.Width
	if len(path) == 0 || f.columns[path[0]].node == nil {
		for i := range batch.Len() {
			values[i*width] = row.Value{}
		}
		return
	}
	c, like := &f.columns[path[0]], f.selection.Like.At(path)
	if !c.hasWords() {
		for i, content := range c.contents[from : from+batch.Len()] {
			values[i*width] = like.value(path.within(slices.Clip(content)), batch)
		}
		return
	}
	kind := like.Kind()
	for i, word := range c.words[from : from+batch.Len()] {
		if values[i*width] = (row.Value{}); len(c.nulls) == 0 || !c.nulls[from+i] {
			values[i*width] = row.Value{Kind: kind, Bytes: batch.Unescape(nil, func(dst, _ []byte) []byte { return like.AppendInteger(dst, word) })}
		}
	}
}

// rowBuilder makes rows of columns, a column at a time. Each row gets as much room as it could need, so that no segment's
// size has to be found twice.
type rowBuilder struct {
	data []byte
	// Row i is data[starts[i]:ends[i]], as far as it has been built.
	starts, ends []int
}

// shortContent is the size up to which a content is copied as a block of exactly that size, which takes no branch.
const shortContent = 48

// build appends the rows of the columns from one position up to another, or as many of them as have room in size bytes.
// It also returns how many bytes they take.
func (b *rowBuilder) build(rows [][]byte, columns []column, from, to, size int) (_ [][]byte, taken int) {
	if !slices.ContainsFunc(columns, func(c column) bool { return c.inRows }) {
		b.data, rows = append(b.data[:0], make([]byte, len(columns))...), resize(rows, to-from)
		for i, nulls := 0, slices.Clip(b.data); i < len(rows); i++ {
			rows[i] = nulls
		}
		return rows, 0
	}
	to = from + b.layOut(columns, from, to, size)
	nulls := 0
	for i := range columns {
		c := &columns[i]
		if !c.inRows {
			nulls++
			continue
		}
		if b.addNulls(nulls); c.hasWords() {
			b.addWords(c.vector(from, to))
		} else {
			b.addContents(c.contents[from:to])
		}
		nulls = 0
	}
	b.addNulls(nulls)
	for i, end := range b.ends {
		rows, taken = append(rows, b.data[b.starts[i]:end:end]), taken+end-b.starts[i]
	}
	return rows, taken
}

// layOut makes room for rows, and returns how many have it.
func (b *rowBuilder) layOut(columns []column, from, to, size int) int {
	fixed := shortContent
	for i := range columns {
		if fixed++; columns[i].inRows {
			fixed += maxWordSegment - 1 // It is enough for the length of a content too.
		}
	}
	lengths := resize(b.ends, min(to-from, size/fixed+1))
	clear(lengths)
	for i := range columns {
		if c := &columns[i]; c.inRows && !c.hasWords() {
			for j, content := range c.contents[from:][:len(lengths)] {
				lengths[j] += len(content)
			}
		}
	}
	room := 0
	for b.starts = b.starts[:0]; len(b.starts) < len(lengths) && (room == 0 || room < size); {
		b.starts, room = append(b.starts, room), room+fixed+lengths[len(b.starts)]
	}
	b.data, b.ends = resize(b.data, room), append(lengths[:0], b.starts...)
	return len(b.starts)
}

func (b *rowBuilder) addNulls(count int) {
	for i := 0; count > 0 && i < len(b.ends); i++ {
		clear(b.data[b.ends[i]:][:count])
		b.ends[i] += count
	}
}

func (b *rowBuilder) addWords(v row.Vector) {
	data, ends := b.data, b.ends[:len(v.Integers)]
	for i, word := range v.Integers {
		end := ends[i]
		segment := (*[maxWordSegment]byte)(data[end : end+maxWordSegment])
		size := putWord(segment, word)
		if v.Nulls != nil && v.Nulls[i] {
			segment[0], size = 0, 1
		}
		ends[i] = end + size
	}
}

func (b *rowBuilder) addContents(contents [][]byte) {
	data, ends := b.data, b.ends[:len(contents)]
	for i, content := range contents {
		end := ends[i]
		switch {
		case len(content) <= shortContent && cap(content) >= shortContent:
			dst, src := data[end:end+1+shortContent], content[:shortContent]
			dst[0] = byte(len(content) + 1)
			*(*[16]byte)(dst[1:]) = [16]byte(src) // The compiler would call memmove for a larger array.
			*(*[16]byte)(dst[17:]) = [16]byte(src[16:])
			*(*[16]byte)(dst[33:]) = [16]byte(src[32:])
			ends[i] = end + 1 + len(content)
		case content == nil:
			data[end], ends[i] = 0, end+1
		default:
			end += binary.PutUvarint(data[end:], uint64(len(content))+1)
			ends[i] = end + copy(data[end:], content)
		}
	}
}
