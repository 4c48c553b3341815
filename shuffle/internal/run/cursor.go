package run

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math"

	"github.com/shuffled/shuffled/shuffle/internal/prefetch"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// Ranked is the Rank of an input whose records carry their own.
const Ranked = -1

// Input is a sorted segment to merge. One of File, Data and More holds its records.
type Input struct {
	// Segment locates the records in File. With Data or More, only its count of records is used.
	Segment Segment
	File    io.ReaderAt
	// Data holds encoded records without block headers. More returns further such records on each call, and nil at the end.
	// What it has returned must stay valid.
	Data []byte
	More func() []byte
	// Rank orders equal keys among inputs.
	Rank int
	// WrapError, if set, wraps any error in reading this input.
	WrapError func(error) error
}

// A cursor points at the current record of one input. It holds offsets instead of slices, so that advancing writes no
// pointer and needs no write barrier.
type cursor struct {
	data            []byte
	key, value, end int // offsets in data; end is beyond data if only a long record's head is loaded
	rank            int
	left            int64 // records after this one

	input    Input
	position segmentPosition
	buffer   []byte
}

// A processor prefetches only about hardwareStreams sequential streams by itself. In a wider merge, each cursor prefetches
// its next record, which arrives while the other inputs are read.
const hardwareStreams, prefetchBytes = 16, 192

// advance moves a cursor to its next record, and returns the number to order it by: its key's code relative to the
// cursor's previous key, or its rank if unsorted. Repeats says that the record has the place in the order that the previous
// one had.
func (m *Merge) advance(c *cursor) (_ code, repeats bool) {
	at, long, previous, previousRank := c.end, false, c.loadedKey(), c.rank
	if at == len(c.data) {
		if c.input.File != nil { // the next block overwrites this one
			previous = m.previous[:copy(m.previous[:], previous)]
		}
		if long = m.refill(c); len(c.data) == 0 {
			return exhausted, false
		}
		at = 0
	}
	if c.input.Rank == Ranked {
		rank, n := binary.Uvarint(c.data[at:])
		if n <= 0 || rank > math.MaxInt32 {
			return m.fail(c, corrupt("a record's rank is malformed")), false
		}
		c.rank, at = int(rank), at+n
	}
	c.key, c.value, c.end = pair.Bounds(c.data, at)
	if c.key == 0 || (c.end > len(c.data)) != long {
		return m.fail(c, corrupt("a record does not fit its block")), false
	}
	c.left--
	if len(m.tree) > hardwareStreams {
		prefetch.At(c.data, c.end, prefetchBytes)
	}
	if m.unsorted || len(m.tree) == 1 {
		return code(c.rank) << 8, c.rank == previousRank
	}
	key := c.loadedKey()
	level := sharedChunks(key, previous, 0)
	next := codeAt(key, level)
	return next, !next.partial() && next == codeAt(previous, level) && c.rank == previousRank
}

// loadedKey is the cursor's key, or the part of it that lies in a long record's head block.
func (c *cursor) loadedKey() []byte { return c.data[c.key:min(c.value, len(c.data))] }

// refill loads a cursor's next records into c.data, which is empty at the end. It reports whether they are the head of a
// long record.
func (m *Merge) refill(c *cursor) (long bool) {
	c.data, c.key, c.value, c.end = nil, 0, 0, 0
	switch {
	case c.input.More != nil:
		c.data = c.input.More()
	case c.position.left() > 0:
		data, kind, err := m.read(c.input.File, &c.position, c.buffer)
		if err == nil && (kind == tail || kind == head && len(data) < BlockSize) {
			err = corrupt("a block is out of place")
		}
		if err != nil {
			m.fail(c, err)
			return false
		}
		c.data, long = data, kind == head
	}
	if len(c.data) == 0 && c.left != 0 {
		m.fail(c, corrupt("a segment's records do not match its index"))
	}
	return long
}

// read reads the block at p into buffer, and returns its uncompressed bytes. It reads the size of the largest block, because
// one larger read is cheaper than a separate read of the header.
func (m *Merge) read(file io.ReaderAt, p *segmentPosition, buffer []byte) ([]byte, kind, error) {
	block := buffer[:min(headerSize+BlockSize, p.left())]
	if err := ReadAt(file, block, p.segment.Offset+p.stored); err != nil {
		return nil, 0, err
	}
	h, err := p.header(block)
	if err != nil {
		return nil, 0, err
	}
	stored, raw := block[headerSize:][:h.stored], buffer[headerSize:][:h.raw]
	if err := p.verifyAndAdvance(h, block, stored); err != nil {
		return nil, 0, err
	}
	if h.codec != None {
		compressed := m.memory[:copy(m.memory, stored)]
		if err := m.decompressor.decompress(h.codec, raw, compressed); err != nil {
			return nil, 0, err
		}
	}
	if err := m.onProgress(); err != nil && m.err == nil {
		m.err = err
	}
	return raw, h.kind, nil
}

// load returns at least the first n bytes of a record that is longer than a block. It reads the tail blocks at p into the
// merge's one large buffer. So at most one long record is in memory, however many inputs have one next.
func (m *Merge) load(c *cursor, p *segmentPosition, n int) []byte {
	m.long = m.long[:0]
	pair.Grow(&m.long, n)
	record := append(m.long, c.data...)
	for len(record) < n {
		data := m.readTail(c, p, len(record))
		if data == nil {
			return nil
		}
		record = append(record, data[:min(len(data), n-len(record))]...)
	}
	return record
}

// readTail returns the block at p, which follows the first read bytes of a cursor's record, or nil if the merge has failed.
func (m *Merge) readTail(c *cursor, p *segmentPosition, read int) []byte {
	data, kind, err := m.read(c.input.File, p, m.memory[BufferSize:2*BufferSize])
	if err == nil && (kind != tail || read+len(data) > c.end) {
		err = corrupt("a long record's tail is out of place")
	}
	if err != nil {
		m.fail(c, err)
		return nil
	}
	return data
}

// wholeKey returns a cursor's key without moving it.
func (m *Merge) wholeKey(c *cursor) []byte {
	if c.value <= len(c.data) {
		return c.data[c.key:c.value]
	}
	ahead := c.position
	if record := m.load(c, &ahead, c.value); record != nil {
		return record[c.key:]
	}
	return nil
}

// compareWith compares a key with a cursor's, which it reads a block at a time without moving the cursor.
func (m *Merge) compareWith(key []byte, c *cursor) int {
	ahead, read := c.position, len(c.data)
	for part := c.loadedKey(); ; read += len(part) {
		n := min(len(key), len(part))
		if order := bytes.Compare(key[:n], part); order != 0 || read >= c.value {
			return cmp.Or(order, len(key)-n)
		}
		if key, part = key[n:], m.readTail(c, &ahead, read); part == nil {
			return 0
		}
		part = part[:min(len(part), c.value-read)]
	}
}

// fail ends the merge with an error. It returns exhausted, as the cursor's new code.
func (m *Merge) fail(c *cursor, err error) code {
	if m.err == nil {
		if c.input.WrapError != nil {
			err = c.input.WrapError(err)
		}
		m.err = err
	}
	return exhausted
}
