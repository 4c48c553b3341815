package format

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// blockSize is small enough that a block is still in the CPU's cache when its records are used.
	blockSize = 256 << 10
	// overreadSize is how much is read past the end of a range, in the hope that it completes the last record.
	overreadSize = 4 << 10
	endless      = math.MaxInt64
)

// A cutter cuts a stream into blocks of whole records.
type cutter struct {
	framing
	source io.Reader
	err    error // the source's, held back until the bytes before it are used

	// buffer[start:end] is read but not yet handed out. Its first clean bytes are known to complete no record.
	buffer            []byte
	start, end, clean int

	offset int64 // of buffer[start]
	limit  int64 // records that start here or later belong to someone else
	bom    int64
	// dropAt is the length from which a record is dropped unread, or 0.
	dropAt int

	block   Block
	scratch []byte
}

// reset turns the cutter to another source, whose first byte lies at offset.
func (c *cutter) reset(source io.Reader, how framing, offset, limit int64) {
	*c = cutter{framing: how, source: source, offset: offset, limit: limit, buffer: c.buffer, scratch: c.scratch}
}

// Next returns the next block, or io.EOF. It waits for no more input than completes a record.
func (c *cutter) Next() (*Block, error) {
	for c.offset < c.limit {
		n, err := c.whole()
		switch {
		case err != nil:
			return nil, err
		case n > 0:
			return c.take(n)
		case c.err != nil:
			return nil, c.err
		case c.dropAt > 0 && c.end-c.start >= c.dropAt:
			err = c.discard(c.offset + 1)
		case c.end-c.start > c.longest():
			err = tooLong()
		default:
			c.fill()
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, io.EOF
}

func tooLong() error {
	return spec.Failf(spec.CauseData, "a record is longer than the limit of %s", spec.Size(spec.MaxRecordBytes))
}

// longest is the most that a legal record takes up with its ending or its lengths.
func (c *cutter) longest() int { return spec.MaxRecordBytes + len(c.delimiter) + maxPairPrefix }

// whole returns how many of the pending bytes are whole records.
func (c *cutter) whole() (int, error) {
	pending, ended := c.buffer[c.start:c.end], errors.Is(c.err, io.EOF)
	var n int
	switch {
	case c.shape == fixedSize:
		n = len(pending) - len(pending)%c.size
	case c.shape == pairs:
		n = wholePairs(pending)
	case ended || c.shape == chunk:
		n = len(pending)
	case c.shape == crlfLines:
		n = throughLast(pending, c.clean, '\n')
	case len(c.delimiter) == 1:
		n = throughLast(pending, c.clean, c.delimiter[0])
	case c.shape == delimited:
		n = wholeDelimited(pending, c.clean, c.delimiter)
	default:
		n = wholeLines(pending, c.clean)
	}
	if n == 0 && ended && len(pending) > 0 {
		return 0, spec.Failf(spec.CauseData, "the file ends %d bytes into a record: it is cut off, or of another format", len(pending))
	}
	// The last bytes may be the beginning of an ending.
	c.clean = max(0, len(pending)-n-max(1, len(c.delimiter)-1))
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

// wholeDelimited searches forward, since a delimiter that overlaps itself is found elsewhere from the back.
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

// take hands out the first n pending bytes, less the records that start past the limit.
func (c *cutter) take(n int) (*Block, error) {
	b := c.view(n)
	if owned := c.limit - c.offset; owned < int64(n) {
		all := b.rewound()
		for int64(all.next) < owned {
			all.Next()
		}
		b.data = b.data[:all.next]
	}
	// Reads are a block at a time, so only the first record can be long.
	if n > spec.MaxRecordBytes && c.shape != pairs {
		if first := b.rewound(); first.Next() && len(first.Bytes()) > spec.MaxRecordBytes {
			return nil, tooLong()
		}
	}
	c.advance(len(b.data))
	return b, nil
}

func (c *cutter) view(n int) *Block {
	data := c.buffer[c.start : c.start+n]
	c.block = Block{framing: c.framing, data: data, offset: c.offset, bom: c.bom, scratch: &c.scratch}
	if data[n-1] == '\n' && c.endsOnlyAtLF(data) {
		c.block.shape = lfLines
	}
	return &c.block
}

// endsOnlyAtLF reports whether a bare LF is the only ending in data, which is the quickest shape to cut.
func (c *cutter) endsOnlyAtLF(data []byte) bool {
	if c.shape == crlfLines || c.shape == anyLines {
		return bytes.IndexByte(data, '\r') < 0
	}
	return string(c.delimiter) == "\n"
}

func (c *cutter) advance(n int) {
	c.start += n
	c.offset += int64(n)
	c.clean = 0
}

// discard drops everything before the first line that starts at or after offset, without holding a long line.
func (c *cutter) discard(offset int64) error {
	for c.offset < c.limit {
		if n, _ := c.whole(); n > 0 {
			b := c.view(n)
			for b.Next() {
				if b.offset+int64(b.next) >= offset {
					c.advance(b.next)
					return nil
				}
			}
			c.advance(n)
			continue
		}
		if c.err != nil {
			return c.err
		}
		c.advance(c.clean)
		c.fill()
	}
	return io.EOF
}

// skip drops n lines, or all that there are.
func (c *cutter) skip(n int) error {
	for n > 0 {
		b, err := c.Next()
		if err != nil {
			return err
		}
		for n > 0 && b.Next() {
			n--
		}
		c.advance(b.next - len(b.data))
	}
	return nil
}

// peek returns the pending bytes, once there are n or the source has ended.
func (c *cutter) peek(n int) ([]byte, error) {
	for c.end-c.start < n && c.err == nil {
		c.fill()
	}
	if c.end-c.start < n && !errors.Is(c.err, io.EOF) {
		return nil, c.err
	}
	return c.buffer[c.start:c.end], nil
}

// fill reads once.
func (c *cutter) fill() {
	pending := c.buffer[c.start:c.end]
	if len(pending) == len(c.buffer) {
		size := max(blockSize, 2*len(pending))
		if size >= spec.MaxRecordBytes {
			size = c.longest() + blockSize
		}
		c.buffer = make([]byte, size)
	}
	if len(pending) > 0 && &pending[0] != &c.buffer[0] {
		copy(c.buffer, pending)
	}
	c.start, c.end = 0, len(pending)

	want := min(blockSize, len(c.buffer)-c.end)
	if left := c.limit - c.offset - int64(c.end); left < int64(want) {
		want = min(want, int(max(left, -left))+overreadSize)
	}
	var n int
	n, c.err = c.source.Read(c.buffer[c.end : c.end+want])
	c.end += n
}
