package block

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle/pair"
)

const (
	// Size is how much is read at once: little enough that a block is still in the CPU's cache when its records are used.
	Size = 256 << 10
	// overreadSize is how much is read past the end of a range, in the hope that it completes the last record.
	overreadSize = 4 << 10
	NoLimit      = math.MaxInt64
)

// Cutter cuts a stream into blocks of whole records.
type Cutter struct {
	Framing
	source io.Reader
	err    error // the source's, held back until the bytes before it are used

	// buffer[start:end] is read but not yet handed out. Its first clean bytes have been searched, and hold no record's end.
	buffer            []byte
	start, end, clean int

	Offset int64 // of buffer[start]
	Limit  int64 // records that start here or later belong to someone else
	BOM    int64
	// DropAt is the length from which a record is dropped unread, or 0.
	DropAt int

	block   Block
	scratch []byte
}

// Reset turns the cutter to another source, whose first byte lies at offset.
func (c *Cutter) Reset(source io.Reader, how Framing, offset, limit int64) {
	*c = Cutter{Framing: how, source: source, Offset: offset, Limit: limit, buffer: c.buffer, scratch: c.scratch}
}

// Next returns the next block, or io.EOF. It waits for no more input than completes a record.
func (c *Cutter) Next() (*Block, error) {
	for c.Offset < c.Limit {
		n, err := c.wholeRecords()
		switch {
		case err != nil:
			return nil, err
		case n > 0:
			return c.take(n)
		case c.err != nil:
			return nil, c.err
		case c.DropAt > 0 && c.end-c.start >= c.DropAt:
			err = c.Discard(c.Offset + 1)
		case c.end-c.start > c.longest():
			err = TooLong()
		default:
			c.fill()
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, io.EOF
}

// TooLong is the failure for a record above the size limit.
func TooLong() error {
	return spec.Failf(spec.CauseData, "a record is longer than the limit of %s", spec.Size(spec.MaxRecordBytes))
}

// longest is the most that a legal record takes up with its ending or its lengths.
func (c *Cutter) longest() int {
	return spec.MaxRecordBytes + len(c.Delimiter) + 2*binary.MaxVarintLen32
}

// wholeRecords returns how many of the pending bytes are whole records.
func (c *Cutter) wholeRecords() (int, error) {
	pending, ended := c.buffer[c.start:c.end], errors.Is(c.err, io.EOF)
	var n int
	switch {
	case c.Shape == FixedSize:
		n = len(pending) - len(pending)%c.RecordSize
	case c.Shape == Pairs:
		n = wholePairs(pending)
	case ended || c.Shape == Chunk:
		n = len(pending)
	case c.Shape == CRLFLines:
		n = throughLast(pending, c.clean, '\n')
	case len(c.Delimiter) == 1:
		n = throughLast(pending, c.clean, c.Delimiter[0])
	case c.Shape == Delimited:
		n = wholeDelimited(pending, c.clean, c.Delimiter)
	default:
		n = wholeLines(pending, c.clean)
	}
	if n == 0 && ended && len(pending) > 0 {
		return 0, spec.Failf(spec.CauseData, "the file ends %d bytes into a record: it is cut off, or of another format", len(pending))
	}
	// The last bytes may be the beginning of an ending.
	c.clean = max(0, len(pending)-n-max(1, len(c.Delimiter)-1))
	return n, nil
}

// throughLast returns the length of data up to and including its last ending, or 0. The first clean bytes hold none.
func throughLast(data []byte, clean int, ending byte) int {
	// A forward search is vectorised, so it is the quick way through a long line.
	if bytes.IndexByte(data[clean:], ending) < 0 {
		return 0
	}
	return bytes.LastIndexByte(data, ending) + 1
}

func wholeLines(data []byte, clean int) int {
	// Whether a CR at the very end stands alone is not known yet.
	data = bytes.TrimSuffix(data, []byte{'\r'})
	fresh := data[min(clean, len(data)):]
	if bytes.IndexByte(fresh, '\n') < 0 && bytes.IndexByte(fresh, '\r') < 0 {
		return 0
	}
	n := len(data)
	for data[n-1] != '\n' && data[n-1] != '\r' {
		n--
	}
	return n
}

// wholeDelimited returns the length of the whole records in data. It searches forward, since a backward search finds a
// delimiter that overlaps itself, such as "\n\n", at other places.
func wholeDelimited(data []byte, clean int, delimiter []byte) int {
	n := 0
	for from := clean; ; from = n {
		i := bytes.Index(data[from:], delimiter)
		if i < 0 {
			return n
		}
		n = from + i + len(delimiter)
	}
}

// take returns the first n pending bytes as a block, without the records that start at or after the limit.
func (c *Cutter) take(n int) (*Block, error) {
	b := c.view(n)
	if owned := c.Limit - c.Offset; owned < int64(n) {
		all := b.fromStart()
		for int64(all.next) < owned {
			all.Next()
		}
		b.data = b.data[:all.next]
	}
	// Reads are a block at a time, so only the first record can be long.
	if n > spec.MaxRecordBytes && c.Shape != Pairs {
		if first := b.fromStart(); first.Next() && len(first.Bytes()) > spec.MaxRecordBytes {
			return nil, TooLong()
		}
	}
	c.Advance(len(b.data))
	return b, nil
}

func (c *Cutter) view(n int) *Block {
	data := c.buffer[c.start : c.start+n]
	c.block = Block{Framing: c.Framing, data: data, offset: c.Offset, bom: c.BOM, scratch: &c.scratch}
	if data[n-1] == '\n' && c.endsOnlyAtLF(data) {
		c.block.Shape = LFLines
	}
	return &c.block
}

// endsOnlyAtLF reports whether a bare LF is the only ending in data, which is the quickest shape to cut.
func (c *Cutter) endsOnlyAtLF(data []byte) bool {
	if c.Shape == CRLFLines || c.Shape == AnyLines {
		return bytes.IndexByte(data, '\r') < 0
	}
	return string(c.Delimiter) == "\n"
}

func (c *Cutter) Advance(n int) {
	c.start += n
	c.Offset += int64(n)
	c.clean = 0
}

// Discard drops everything before the first line that starts at or after offset, without holding a long line.
func (c *Cutter) Discard(offset int64) error {
	for c.Offset < c.Limit {
		if n, _ := c.wholeRecords(); n > 0 {
			b := c.view(n)
			for b.Next() {
				if b.offset+int64(b.next) >= offset {
					c.Advance(b.next)
					return nil
				}
			}
			c.Advance(n)
			continue
		}
		if c.err != nil {
			return c.err
		}
		c.Advance(c.clean)
		c.fill()
	}
	return io.EOF
}

// Skip drops n lines, or all that there are.
func (c *Cutter) Skip(n int) error {
	for n > 0 {
		b, err := c.Next()
		if err != nil {
			return err
		}
		for n > 0 && b.Next() {
			n--
		}
		c.Advance(b.next - len(b.data))
	}
	return nil
}

// Peek returns the pending bytes, once there are n or the source has ended.
func (c *Cutter) Peek(n int) ([]byte, error) {
	for c.end-c.start < n && c.err == nil {
		c.fill()
	}
	if c.end-c.start < n && !errors.Is(c.err, io.EOF) {
		return nil, c.err
	}
	return c.buffer[c.start:c.end], nil
}

// fill moves the pending bytes to the front of the buffer, grows the buffer if it is full, and reads from the source once.
func (c *Cutter) fill() {
	if c.start > 0 {
		c.start, c.end = 0, copy(c.buffer, c.buffer[c.start:c.end])
	}
	if c.end == len(c.buffer) {
		size := max(Size, 2*c.end)
		if size >= spec.MaxRecordBytes {
			size = c.longest() + Size
		}
		c.block = Block{}
		pair.Grow(&c.buffer, size-c.end)
		c.buffer = c.buffer[:size]
	}

	want := min(Size, len(c.buffer)-c.end)
	if left := c.Limit - c.Offset - int64(c.end); left < int64(want) {
		want = min(want, int(max(left, -left))+overreadSize)
	}
	var n int
	n, c.err = c.source.Read(c.buffer[c.end : c.end+want])
	c.end += n
}

// wholePairs returns how many bytes of data are whole records.
func wholePairs(data []byte) int {
	for whole := 0; ; {
		key, _, end := pair.Bounds(data, whole)
		if key == 0 || end > len(data) {
			return whole
		}
		whole = end
	}
}

// Pending returns the bytes that have been read but not handed out, and the error, such as io.EOF, that follows them.
func (c *Cutter) Pending() ([]byte, error) { return c.buffer[c.start:c.end], c.err }
