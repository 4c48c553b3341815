package parquet

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// chunk collects the pages of one leaf in a row group. Its values go into a dictionary until that is full, and are written
// plainly from then on.
type chunk struct {
	*node
	path   []string
	buffer *pageBuffer

	// words or contents are the values of a batch of rows, until encode moves them to the open page.
	words    []int64
	contents [][]byte

	// The open page has so many entries, with their levels. Its values are in indexes while there is a dictionary, and
	// otherwise in plain.
	entries                  int
	definitions, repetitions []byte
	dictionary               *dictionary
	indexes                  []int32
	plain                    []byte

	pages      []span
	statistics statistics
	metadata   format.ColumnMetaData
	// plainGroups is how many of the next row groups get no dictionary, since one has filled up with little gain.
	plainGroups int
}

// dictionaryPause is the number of row groups after which a chunk tries a dictionary again.
const dictionaryPause = 15

func newChunk(leaf *node, path []string, buffer *pageBuffer) chunk {
	c := chunk{node: leaf, path: path, buffer: buffer}
	c.reset()
	return c
}

func (c *chunk) reset() {
	c.pages, c.statistics = nil, statistics{Type: &c.Type}
	c.metadata = format.ColumnMetaData{Type: format.Type(c.Physical), PathInSchema: c.path, Encoding: []format.Encoding{format.Plain, format.RLE}}
	if c.plainGroups > 0 {
		c.plainGroups--
	} else if c.Physical != pq.Boolean && c.Meaning != null {
		c.dictionary = new(dictionary)
	}
}

// add adds one entry, which is null if its content is nil.
func (c *chunk) add(content []byte, repetition, definition int) {
	if c.entries++; c.repetition > 0 {
		c.repetitions = append(c.repetitions, byte(repetition))
	}
	if c.definition > 0 {
		c.definitions = append(c.definitions, byte(definition))
	}
	switch {
	case content == nil:
		c.metadata.Statistics.NullCount++
	case c.isWord():
		c.words = append(c.words, wordOf(content))
	default:
		c.contents = append(c.contents, content)
	}
}

// takeFlat adds the segments of a flat column, which are at those positions in a batch, and moves the positions past them.
func (c *chunk) takeFlat(batch []byte, positions []int) {
	c.definitions = append(c.definitions, make([]byte, len(positions))...)
	levels := c.definitions[len(c.definitions)-len(positions):]
	var count int
	if c.isWord() {
		c.words = takeWords(resize(c.words, len(positions)), levels, batch, positions)
		count = len(c.words)
	} else {
		c.contents = takeContents(resize(c.contents, len(positions)), levels, batch, positions)
		count = len(c.contents)
	}
	if c.definition == 0 {
		c.definitions = c.definitions[:0]
	}
	c.entries += len(positions)
	c.metadata.Statistics.NullCount += int64(len(positions) - count)
}

// takeWords returns the words that are not null, in dst, and sets the definition levels of their rows to 1.
func takeWords(dst []int64, levels, batch []byte, positions []int) []int64 {
	count := 0
	levels = levels[:len(positions)]
	for i, at := range positions {
		segment := batch[at : at+maxWordSegment]
		size := int(segment[0])
		if positions[i] = at + max(size, 1); size > 0 {
			dst[count], levels[i] = extend(binary.LittleEndian.Uint64(segment[1:]), size-1), 1
			count++
		}
	}
	return dst[:count]
}

// takeContents is takeWords for other values.
func takeContents(dst [][]byte, levels, batch []byte, positions []int) [][]byte {
	count := 0
	levels = levels[:len(positions)]
	for i, at := range positions {
		size, head := uint64(batch[at]), 1
		if size >= 0x80 {
			size, head = binary.Uvarint(batch[at:])
		}
		if positions[i] = at + head; size > 0 {
			positions[i] += int(size) - 1
			dst[count], levels[i] = batch[at+head:positions[i]], 1
			count++
		}
	}
	return dst[:count]
}

// encode moves a batch's values to the open page, and ends the page or the dictionary if it is full.
func (c *chunk) encode() (err error) {
	if c.definition == 0 && c.metadata.Statistics.NullCount > 0 {
		return fmt.Errorf("the required column %q is null", c.Name)
	}
	if c.Physical == pq.ByteArray {
		for _, content := range c.contents {
			c.metadata.SizeStatistics.UnencodedByteArrayDataBytes += int64(len(content))
		}
	}
	d, size := c.dictionary, c.buffer.pageSize
	if d == nil {
		c.plain = c.appendPlain(c.plain)
	} else {
		// The dictionary leaves only the values that are new to it, which are all that the statistics need.
		c.indexes, c.words = d.indexWords(c.indexes, c.words)
		c.indexes, c.contents = d.indexContents(c.indexes, c.contents)
		d.plain = c.appendPlain(d.plain)
	}
	c.statistics.add(c.words, c.contents)
	clear(c.contents)
	c.words, c.contents = c.words[:0], c.contents[:0]
	if d != nil && (len(d.keys) > size/5 || len(d.plain) > 2*size) {
		if values := c.metadata.NumValues + int64(c.entries) - c.metadata.Statistics.NullCount; values < 2*int64(len(d.keys)) {
			c.plainGroups = dictionaryPause
		}
		return c.endDictionary()
	}
	if c.entries >= size/4 || len(c.plain) >= size {
		return c.endPage()
	}
	return nil
}

// appendPlain appends a batch's values in the plain encoding, except that a boolean takes a whole byte.
func (c *chunk) appendPlain(dst []byte) []byte {
	if len(c.words) > 0 {
		width, at := c.width(), len(dst)
		dst = slices.Grow(dst, width*len(c.words)+8)
		for _, word := range c.words {
			binary.LittleEndian.PutUint64(dst[at:at+8], uint64(word))
			at += width
		}
		return dst[:at]
	}
	hasLengths := c.Physical == pq.ByteArray
	for _, content := range c.contents {
		if hasLengths {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(len(content)))
		}
		dst = append(dst, content...)
	}
	return dst
}

// width returns how many bytes a word of this type takes in a statistic.
func (t *Type) width() int {
	switch t.Physical {
	case pq.Boolean:
		return 1
	case pq.Int32, pq.Float:
		return 4
	default:
		return 8
	}
}

// openSize bounds what the open page, the dictionary and the statistics will take.
func (c *chunk) openSize() int {
	size := len(c.definitions) + len(c.repetitions) + len(c.plain) + len(c.statistics.least) + len(c.statistics.greatest)
	if d := c.dictionary; d != nil {
		size += len(d.plain) + len(c.indexes)*(bits.Len(uint(len(d.keys)))/8+2)
	}
	return size
}

func (c *chunk) endPage() error {
	if c.entries == 0 {
		return nil
	}
	b := c.buffer
	header := format.DataPageHeader{NumValues: int32(c.entries), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE}
	page, err := b.appendLevels(b.page[:0], c.repetitions, c.repetition)
	if err == nil {
		page, err = b.appendLevels(page, c.definitions, c.definition)
	}
	switch {
	case err != nil:
	case c.dictionary != nil:
		width := bits.Len(uint(max(len(c.dictionary.keys)-1, 1)))
		b.encoded, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(b.encoded, c.indexes)
		header.Encoding, page = format.RLEDictionary, append(append(page, byte(width)), b.encoded...)
	case c.Physical == pq.Boolean:
		page = appendBits(page, c.plain)
	default:
		page = append(page, c.plain...)
	}
	if err != nil {
		return err
	}
	c.metadata.NumValues += int64(c.entries)
	b.page, c.entries, c.definitions, c.repetitions, c.indexes, c.plain = page, 0, c.definitions[:0], c.repetitions[:0], c.indexes[:0], c.plain[:0]
	if cap(c.plain) > 4*b.pageSize { // A long value has grown it.
		c.plain = nil
	}
	return c.addPage(len(c.pages), format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, page)
}

func appendBits(dst, booleans []byte) []byte {
	for eight := range slices.Chunk(booleans, 8) {
		var packed byte
		for i, b := range eight {
			packed |= b << i
		}
		dst = append(dst, packed)
	}
	return dst
}

// endDictionary ends the open page, and puts the dictionary's page before all others.
func (c *chunk) endDictionary() error {
	if err := c.endPage(); err != nil {
		return err
	}
	d := c.dictionary
	c.dictionary, c.indexes, c.metadata.Encoding = nil, nil, append(c.metadata.Encoding, format.RLEDictionary)
	header := format.DictionaryPageHeader{NumValues: int32(len(d.keys)), Encoding: format.Plain}
	return c.addPage(0, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, d.plain)
}

// addPage compresses a page, and inserts it among the chunk's.
func (c *chunk) addPage(at int, header format.PageHeader, page []byte) (err error) {
	b := c.buffer
	if b.encoded, err = b.codec.Encode(b.encoded[:0], page); err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(len(page)), int32(len(b.encoded)), int32(crc32.ChecksumIEEE(b.encoded))
	head, err := marshal(&header)
	start := len(b.data)
	if start+len(head)+len(b.encoded) > max(cap(b.data), groupSize/8) { // Growing by steps would leave much garbage.
		b.data = slices.Grow(b.data, max(groupSize+groupSize/16-start, 0))
	}
	b.data = append(append(b.data, head...), b.encoded...)
	c.pages = slices.Insert(c.pages, at, span{start, len(b.data)})
	c.metadata.TotalUncompressedSize += int64(len(head) + len(page))
	c.metadata.TotalCompressedSize += int64(len(b.data) - start)
	return err
}

// finish ends the chunk, whose pages will be written at an offset of the file, and starts that of the next row group.
func (c *chunk) finish(offset int64) (_ format.ColumnMetaData, _ []span, err error) {
	defer c.reset()
	if c.dictionary != nil {
		err = c.endDictionary()
	} else {
		err = c.endPage()
	}
	m := c.metadata
	if m.DataPageOffset = offset; slices.Contains(m.Encoding, format.RLEDictionary) && err == nil {
		m.DictionaryPageOffset, m.DataPageOffset = offset, offset+int64(c.pages[0].end-c.pages[0].start)
	}
	m.Codec = c.buffer.codec.CompressionCodec()
	m.Statistics.MinValue, m.Statistics.MaxValue = c.statistics.bounds()
	return m, c.pages, err
}

// pageBuffer holds the finished pages of all chunks of a row group, and the room in which they are made.
type pageBuffer struct {
	codec compress.Codec
	// pageSize is the size at which a page ends. It also sets that of a dictionary.
	pageSize            int
	data, page, encoded []byte
}

// span is where a page lies in a pageBuffer's data.
type span struct{ start, end int }

// appendLevels appends a page's levels, unless the greatest that they can be is 0.
func (b *pageBuffer) appendLevels(page, levels []byte, greatest int) (_ []byte, err error) {
	if greatest == 0 {
		return page, nil
	}
	b.encoded, err = (&rle.Encoding{BitWidth: bits.Len(uint(greatest))}).EncodeLevels(b.encoded, levels)
	return append(binary.LittleEndian.AppendUint32(page, uint32(len(b.encoded))), b.encoded...), err
}
