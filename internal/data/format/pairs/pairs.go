// Package pairs reads and writes the checksummed files of keys and values that one step of a job writes for a later one.
// The layout is drawn at the top of pairs.go. A Reader or a Writer belongs to one goroutine.
package pairs

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// A file of pairs is a stream of records, laid over pages of one size so that a reader can enter it anywhere:
//
//	record: a key and its value, encoded by package pair
//	page:   CRC-32C (4 bytes) | first (4 bytes) | payload
//
// Numbers are little-endian. First is where in the payload the first record starts, or noRecord. The CRC covers
// the rest of the page and starts from the page's number, so a page out of place is noticed. The last page is
// always short, so a file that is cut off is noticed too. A record belongs to the range in which its page starts.
const (
	PageSize    = 32 << 10
	PageHeader  = 8
	PagePayload = PageSize - PageHeader
	noRecord    = 1<<32 - 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func pageSum(number int64, page []byte) uint32 {
	return crc32.Update(uint32(number)+1, castagnoli, page[4:])
}

// Writer writes a file of spec.Pairs.
type Writer struct {
	w      io.Writer
	page   []byte
	number int64
	first  uint32
	err    error
}

// NewWriter returns a writer to w, which needs no buffer of its own.
func NewWriter(w io.Writer) *Writer {
	return &Writer{w: w, page: make([]byte, PageHeader, PageSize), first: noRecord}
}

func (p *Writer) Write(key, value []byte) error {
	if len(key)+len(value) > pair.MaxSize {
		return block.TooLong()
	}
	if p.first == noRecord {
		p.first = uint32(len(p.page) - PageHeader)
	}
	var prefix [2 * binary.MaxVarintLen32]byte
	p.add(prefix[:pair.PutLengths(prefix[:], key, value)])
	p.add(key)
	p.add(value)
	return p.err
}

func (p *Writer) add(data []byte) {
	for len(p.page)+len(data) >= PageSize {
		n := PageSize - len(p.page)
		p.page, data = append(p.page, data[:n]...), data[n:]
		p.flush()
	}
	p.page = append(p.page, data...)
}

func (p *Writer) flush() {
	binary.LittleEndian.PutUint32(p.page[4:], p.first)
	binary.LittleEndian.PutUint32(p.page, pageSum(p.number, p.page))
	if p.err == nil {
		_, p.err = p.w.Write(p.page)
	}
	p.page, p.number, p.first = p.page[:PageHeader], p.number+1, noRecord
}

// Close writes the last page. It does not close the underlying writer.
func (p *Writer) Close() error {
	p.flush()
	return p.err
}

// Reader checks pages and yields their payload.
type Reader struct {
	source  io.Reader
	page    []byte
	payload []byte // what is left of it
	number  int64  // of the next page
	last    bool
}

// NewReader returns a reader of a source that starts at the page of that number. The buffer must hold one page.
func NewReader(source io.Reader, number int64, buffer []byte) *Reader {
	return &Reader{source: source, number: number, page: buffer}
}

func (p *Reader) Read(into []byte) (int, error) {
	for len(p.payload) == 0 {
		if _, err := p.nextPage(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.payload)
	p.payload = p.payload[n:]
	return n, nil
}

// Enter moves to the first record that starts before the page numbered limit, and returns its place in the stream.
func (p *Reader) Enter(limit int64) (int64, error) {
	for p.number < limit {
		first, err := p.nextPage()
		if err != nil {
			return 0, err
		}
		if int64(first) < int64(len(p.payload)) {
			p.payload = p.payload[first:]
			return (p.number-1)*PagePayload + int64(first), nil
		}
	}
	return 0, io.EOF
}

func (p *Reader) nextPage() (first uint32, err error) {
	if p.last {
		return 0, io.EOF
	}
	// Not io.ReadFull, whose result would not tell a short last page from the source's own io.ErrUnexpectedEOF.
	var n, more int
	for ; n < len(p.page) && err == nil; n += more {
		more, err = p.source.Read(p.page[n:])
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if n < PageHeader || binary.LittleEndian.Uint32(p.page) != pageSum(p.number, p.page[:n]) {
		return 0, DamagedPage(p.number)
	}
	p.payload, p.number, p.last = p.page[PageHeader:n], p.number+1, n < PageSize
	return binary.LittleEndian.Uint32(p.page[4:]), nil
}

// DamagedPage is the failure for a page that is missing, short or corrupt.
func DamagedPage(number int64) error {
	return spec.Failf(spec.CauseData, "the data of an earlier step is cut off or corrupt at byte %d", number*PageSize)
}
