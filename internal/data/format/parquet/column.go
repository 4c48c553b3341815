package parquet

import (
	"errors"
	"slices"
)

// The columns hold at most runRows rows, and fewer if that would make more than runValues values.
const runRows, runValues = 1024, 32 << 10

// column holds one column's values for a run of neighbouring rows.
type column struct {
	// node is nil if the file lacks the column, or it is not in use.
	*node
	inRows bool
	// A flat column of words has words, and nulls if any is null. Any other has the contents of its segments.
	words    []int64
	nulls    []bool
	contents [][]byte
	// segments holds the contents of a column that is not flat.
	segments []byte
}

func (c *column) hasWords() bool { return c.isFlat() && c.isWord() }

// decode fills the columns with the next run of rows. The run lies within one page of each flat column, whose values are
// not copied. The other columns end it once they take size bytes.
func (f *File) decode(size int) {
	var nested []*column
	rows, inUse := int(min(f.end-f.decoded, runRows)), 0
	for i := range f.columns {
		switch c := &f.columns[i]; {
		case c.node == nil:
			continue
		case c.isFlat():
			rows = min(rows, f.cursors[c.first].available())
		default:
			c.segments, nested = c.segments[:0], append(nested, c)
		}
		inUse++
	}
	rows = min(rows, runValues/max(inUse, 1)+1)
	for i := 0; i < rows && nested != nil; i++ {
		taken := 0
		for _, c := range nested {
			c.segments = f.appendColumn(c.segments, c.node)
			taken += len(c.segments)
		}
		if taken >= size {
			rows = i + 1
		}
	}
	for i := range f.columns {
		if c := &f.columns[i]; c.node != nil && c.isFlat() {
			c.decodeFlat(&f.cursors[c.first], rows)
		} else if c.node != nil {
			c.contents = Split(c.contents[:0], c.segments)
		}
	}
	f.first, f.decoded = f.decoded, f.decoded+int64(rows)
}

// checkEnd makes sure that no leaf has entries after the last row of its row group, and keeps the pages in use.
func (f *File) checkEnd() {
	for i := range f.cursors {
		if c := &f.cursors[i]; c.pages != nil && !c.isAtEnd() {
			panic(errors.New("a column has more values than its row group has rows"))
		}
	}
}

func (c *column) decodeFlat(from *cursor, rows int) {
	first, count := from.advance(rows)
	if c.nulls = c.nulls[:0]; count < rows {
		for _, level := range from.definitions[from.at-rows : from.at] {
			if level > 1 {
				panic(errLevels)
			}
			c.nulls = append(c.nulls, level == 0)
		}
	}
	if c.isWord() {
		c.words = resize(c.words, rows)
		from.words(c.words[:count], first)
		spread(c.words, count, c.nulls)
	} else {
		c.contents = resize(c.contents, rows)
		from.contents(c.contents[:count], first)
		spread(c.contents, count, c.nulls)
	}
}

// resize returns a slice of that length, whose elements may be anything.
func resize[T any](s []T, length int) []T { return slices.Grow(s[:0], length)[:length] }

// spread moves the first count values to the rows that are not null, and gives the others the zero value.
func spread[T any](values []T, count int, nulls []bool) {
	for i, isNull := range slices.Backward(nulls) {
		var value T
		if !isNull {
			count--
			value = values[count]
		}
		values[i] = value
	}
}

// appendColumn appends a column's next segment. The levels of its first leaf tell whether it is null, and where a list ends.
func (f *File) appendColumn(dst []byte, n *node) []byte {
	if n.first == n.end {
		return append(dst, 0)
	}
	first := &f.cursors[n.first]
	if first.nextDefinition() < n.definition {
		for leaf := n.first; leaf < n.end; leaf++ {
			// What the column lies in is not null, so all its leaves must say that the column itself is.
			if f.cursors[leaf].nextDefinition() != n.definition-1 || !n.Optional && !n.Repeated {
				panic(errLevels)
			}
			f.cursors[leaf].advance(1)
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
	for dst = f.appendElement(append(dst, 0), n); first.nextRepetition() == n.repetition; {
		dst = f.appendElement(dst, n)
	}
	return endSegment(dst, start)
}

func (f *File) appendElement(dst []byte, n *node) []byte {
	if n.Meaning < structure {
		return f.cursors[n.first].appendSegment(dst)
	}
	start := len(dst)
	dst = append(dst, 0)
	for i := range n.fields {
		dst = f.appendColumn(dst, &n.fields[i])
	}
	return endSegment(dst, start)
}
