package codec

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"runtime/debug"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	unxz "github.com/mikelolasagasti/xz"
)

const (
	// maxWindow bounds the history that a file may ask its decoder to keep. It admits xz -9 and zstd --long.
	maxWindow = 128 << 20
	// UsualWindow is the largest that xz and zstd choose without a flag.
	UsualWindow = 8 << 20
)

// A Budget limits the memory that the windows of some decoders take together. A window counts as far as it has been filled,
// since its other pages are never touched. It is safe for concurrent use.
type Budget struct {
	Limit int64
	used  atomic.Int64
}

// BudgetError says that a file's window does not fit a Budget. Nothing is wrong with the file.
type BudgetError struct {
	File string
	// Short is by how much the limit must be raised.
	Short int64
}

func (e *BudgetError) Error() string {
	return fmt.Sprintf("the window of %s does not fit the task's memory", e.File)
}

// An Unpacker opens files one after another, and reuses a window for the next file if it can. It must be closed.
type Unpacker struct {
	// Budget may be nil, for no limit.
	Budget *Budget
	last   *Reader
	held   int64 // of the budget
}

// Open is like [Decompress]. The file that it returned before must have been closed.
func (p *Unpacker) Open(r io.Reader, name string) (io.ReadCloser, error) {
	c := Of(name)
	if c == nil {
		return io.NopCloser(r), nil
	}
	u := &Reader{codec: c, name: name, source: watchedReader{Reader: r}, unpacker: p, largest: maxWindow}
	u.buffer = bufio.NewReaderSize(&u.source, 32<<10)
	head, _ := u.buffer.Peek(64)
	if u.Window = windowOf(c, head); p.Budget != nil {
		u.largest = min(max(u.Window, UsualWindow, p.Budget.Limit), maxWindow)
	}
	var err error
	if len(head) > 0 && p.canReuseFor(u) {
		u.decoder = p.last.decoder
		err = u.decoder.(interface{ Reset(io.Reader) error }).Reset(u.buffer)
	} else {
		if p.Close(); u.Window > UsualWindow {
			// Earlier windows must not stay beside this one. And Go would touch every page of it, to clear memory that it had kept.
			debug.FreeOSMemory()
		}
		u.decoder, err = c.open(u.buffer, u.largest)
	}
	if p.last = u; err != nil {
		return nil, u.explain(err)
	}
	return u, nil
}

func (p *Unpacker) canReuseFor(next *Reader) bool {
	if last := p.last; last == nil || !last.ended || last.codec != next.codec || last.largest != next.largest || last.Window != next.Window {
		return false
	}
	switch p.last.decoder.(type) {
	case *zstd.Decoder, *unxz.Reader:
		return true
	}
	return false
}

// Close drops the window, and returns its memory to the budget.
func (p *Unpacker) Close() {
	if p.Budget != nil {
		p.Budget.used.Add(-p.held)
	}
	p.last, p.held = nil, 0
}

// charge takes from the budget what the decoder has come to hold.
func (u *Reader) charge() error {
	p, holds := u.unpacker, min(u.Window, u.unpacked)
	if chunks, ok := u.decoder.(*chunkReader); ok {
		holds = int64(cap(chunks.packed) + cap(chunks.content))
	}
	if p.Budget == nil || holds <= p.held {
		return nil
	}
	used := p.Budget.used.Add(holds - p.held)
	if p.held = holds; used > p.Budget.Limit {
		return u.shortOf(max(u.Window, holds))
	}
	return nil
}

// shortOf returns the error for a window of that size, which does not fit the budget beside the other decoders'.
func (u *Reader) shortOf(window int64) error {
	budget := u.unpacker.Budget
	return &BudgetError{File: u.name, Short: budget.used.Load() - u.unpacker.held + window - budget.Limit}
}

// windowOf returns how much history a file's first header asks its decoder to keep, for codecs that let it choose.
func windowOf(c *Codec, head []byte) int64 {
	switch c.name {
	case "zstd":
		var header zstd.Header
		if header.Decode(head) == nil {
			if header.SingleSegment {
				return int64(min(header.FrameContentSize, maxWindow))
			}
			return int64(min(header.WindowSize, maxWindow))
		}
	case "lz4":
		if bytes.HasPrefix(head, []byte(LZ4LegacyMagic)) {
			return 8 << 20 // Its blocks are twice as large as any other frame's.
		}
	case "xz":
		// After the stream's header of 12 bytes, the LZMA2 filter has the ID 0x21 and one byte that encodes the size.
		if _, size, _ := bytes.Cut(head[min(12, len(head)):], []byte{0x21, 1}); len(size) > 0 {
			return min(int64(2|size[0]&1)<<(min(size[0], 40)/2+11), maxWindow)
		}
	}
	return 0
}
