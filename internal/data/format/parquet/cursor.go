package parquet

import (
	"bytes"
	"errors"
	"io"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
)

// cursor reads one leaf of a row group. A leaf is a series of entries, each of which has its levels and, unless it is
// null, a value. The cursor's methods panic with an error, which the File's methods recover from, as they must from the
// library's own panics.
type cursor struct {
	*node
	pages pq.Pages
	page  pq.Page
	// The page has count entries, and at is the next. Levels that the leaf does not have are empty.
	at, count                int
	definitions, repetitions []byte
	// values are the page's own, or else those of the dictionary, into which indexes then point.
	values  values
	indexed bool
	indexes []int32
	// taken is how many of the page's values have been read.
	taken int
}

var errLevels = errors.New("the levels that tell of a column's nulls and lists contradict each other or the schema")

// values are those of a page or of a dictionary. Words are in narrow or in wide. Other values are in data, where they
// take width bytes each, or else lie between offsets.
type values struct {
	narrow  []int32
	wide    []int64
	data    []byte
	width   int
	offsets []uint32
}

func valuesOf(page pq.Page, t *Type) (v values) {
	decoded := page.Data()
	data, offsets := decoded.Data()
	switch data = slices.Clip(data); {
	case t.Meaning == null:
	case t.Physical == pq.Boolean:
		v.narrow = make([]int32, page.NumValues()-page.NumNulls())
		for i := range v.narrow {
			v.narrow[i] = int32(data[i/8] >> (i % 8) & 1)
		}
	case t.Physical == pq.Int32 || t.Physical == pq.Float:
		decoded = encoding.Int32ValuesFromBytes(data)
		v.narrow = decoded.Int32()
	case t.Physical == pq.Int64 || t.Physical == pq.Double:
		decoded = encoding.Int64ValuesFromBytes(data)
		v.wide = decoded.Int64()
	case t.Physical == pq.Int96:
		v.data, v.width = data, 12
	default:
		v.data, v.width, v.offsets = data, t.Length, slices.Clip(offsets)
	}
	return v
}

// more reports whether the leaf has another entry, and moves to its page.
func (c *cursor) more() bool {
	for c.at == c.count {
		pq.Release(c.page)
		c.page = nil
		page, err := c.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return false
		} else if err != nil {
			panic(err)
		}
		c.page, c.at, c.count, c.taken = page, 0, int(page.NumValues()), 0
		c.definitions, c.repetitions = slices.Clip(page.DefinitionLevels()), page.RepetitionLevels()
		if c.indexed = page.Dictionary() != nil; c.indexed {
			indexes := page.Data()
			c.indexes, page = slices.Clip(indexes.Int32()), page.Dictionary().Page()
		}
		c.values = valuesOf(page, &c.Type)
		if data := c.values.data; len(data) < 64*shortContent { // Otherwise many contents would be too near its end for a fast copy.
			c.values.data = append(make([]byte, 0, len(data)+shortContent), data...)
		}
	}
	return true
}

// available returns how many entries are left in the page of the next one, which must exist.
func (c *cursor) available() int {
	if c.at == c.count && !c.more() {
		panic(errors.New("a column has fewer values than its row group has rows"))
	}
	return c.count - c.at
}

// nextDefinition returns the definition level of the next entry.
func (c *cursor) nextDefinition() int {
	if c.available(); c.definition == 0 {
		return 0
	}
	return int(c.definitions[c.at])
}

// nextRepetition returns the repetition level of the next entry. After the last, it is 0.
func (c *cursor) nextRepetition() int {
	if !c.more() || c.repetition == 0 {
		return 0
	}
	return int(c.repetitions[c.at])
}

// advance passes some entries of the page. It returns how many of them have a value, and which of the page's is the first.
func (c *cursor) advance(entries int) (first, count int) {
	if first, count = c.taken, entries; c.definition > 0 {
		count = bytes.Count(c.definitions[c.at:c.at+entries], []byte{byte(c.definition)})
	}
	c.at, c.taken = c.at+entries, c.taken+count
	return first, count
}

// words fills dst with the page's values from first on.
func (c *cursor) words(dst []int64, first int) {
	if c.values.wide != nil {
		gather(dst, c.values.wide, c, first)
	} else {
		gather(dst, c.values.narrow, c, first)
	}
}

func gather[T int32 | int64](dst []int64, values []T, c *cursor, first int) {
	if c.indexed {
		for i, index := range c.indexes[first:][:len(dst)] {
			dst[i] = int64(values[index])
		}
		return
	}
	for i, value := range values[first:][:len(dst)] {
		dst[i] = int64(value)
	}
}

// contents fills dst with the page's values from first on. They are valid until the cursor leaves the page.
func (c *cursor) contents(dst [][]byte, first int) {
	data, width, offsets := c.values.data, c.values.width, c.values.offsets
	indexed, indexes := c.indexed, c.indexes
	for i := range dst {
		at := first + i
		if indexed {
			at = int(indexes[at])
		}
		if width > 0 {
			_ = data[(at+1)*width-1] // The spare capacity holds no values.
			dst[i] = data[at*width : (at+1)*width]
		} else {
			dst[i] = data[offsets[at]:offsets[at+1]]
		}
	}
}

// appendSegment takes the next entry, which must have a value, and appends its segment.
func (c *cursor) appendSegment(dst []byte) []byte {
	c.available()
	switch first, count := c.advance(1); {
	case count == 0:
		panic(errLevels)
	case c.Meaning == null:
		return append(dst, 0)
	case c.isWord():
		var word [1]int64
		c.words(word[:], first)
		return AppendIntegerSegment(dst, word[0])
	default:
		var content [1][]byte
		c.contents(content[:], first)
		return AppendSegment(dst, content[0])
	}
}

// skip passes over rows.
func (c *cursor) skip(rows int64) {
	for c.more() {
		entries := int(min(rows, int64(c.count-c.at)))
		if c.repetition == 0 {
			rows -= int64(entries)
		} else {
			for entries = 0; c.at+entries < c.count && (rows > 0 || c.repetitions[c.at+entries] > 0); entries++ {
				if c.repetitions[c.at+entries] == 0 {
					rows--
				}
			}
		}
		if c.advance(entries); c.at < c.count {
			return
		}
	}
}

// isAtEnd reports whether the leaf has no more entries. Unlike more, it keeps the page, whose values may be in use.
func (c *cursor) isAtEnd() bool {
	rest := cursor{node: c.node, pages: c.pages}
	return c.at == c.count && !rest.more()
}
