package format

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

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
	pageSize      = 32 << 10
	pageHeader    = 8
	pagePayload   = pageSize - pageHeader
	noRecord      = 1<<32 - 1
	maxPairPrefix = 2 * binary.MaxVarintLen32
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func pageSum(number int64, page []byte) uint32 {
	return crc32.Update(uint32(number)+1, castagnoli, page[4:])
}

// PairWriter writes a file of spec.Pairs.
type PairWriter struct {
	w      io.Writer
	page   []byte
	number int64
	first  uint32
	err    error
}

// NewPairWriter returns a writer to w, which needs no buffer of its own.
func NewPairWriter(w io.Writer) *PairWriter {
	return &PairWriter{w: w, page: make([]byte, pageHeader, pageSize), first: noRecord}
}

// Write adds a record.
func (p *PairWriter) Write(key, value []byte) error {
	if len(key)+len(value) > pair.MaxSize {
		return tooLong()
	}
	if p.first == noRecord {
		p.first = uint32(len(p.page) - pageHeader)
	}
	var prefix [maxPairPrefix]byte
	p.add(prefix[:pair.PutLengths(prefix[:], key, value)])
	p.add(key)
	p.add(value)
	return p.err
}

func (p *PairWriter) add(data []byte) {
	for len(p.page)+len(data) >= pageSize {
		n := pageSize - len(p.page)
		p.page, data = append(p.page, data[:n]...), data[n:]
		p.flush()
	}
	p.page = append(p.page, data...)
}

func (p *PairWriter) flush() {
	binary.LittleEndian.PutUint32(p.page[4:], p.first)
	binary.LittleEndian.PutUint32(p.page, pageSum(p.number, p.page))
	if p.err == nil {
		_, p.err = p.w.Write(p.page)
	}
	p.page, p.number, p.first = p.page[:pageHeader], p.number+1, noRecord
}

// Close writes the last page. It does not close the underlying writer.
func (p *PairWriter) Close() error {
	p.flush()
	return p.err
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

// pageReader checks pages and yields their payload.
type pageReader struct {
	source  io.Reader
	page    []byte
	payload []byte // what is left of it
	number  int64  // of the next page
	last    bool
}

func (p *pageReader) Read(into []byte) (int, error) {
	for len(p.payload) == 0 {
		if _, err := p.turn(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.payload)
	p.payload = p.payload[n:]
	return n, nil
}

// enter moves to the first record that starts before the page numbered limit, and returns its place in the stream.
func (p *pageReader) enter(limit int64) (int64, error) {
	for p.number < limit {
		first, err := p.turn()
		if err != nil {
			return 0, err
		}
		if int64(first) < int64(len(p.payload)) {
			p.payload = p.payload[first:]
			return (p.number-1)*pagePayload + int64(first), nil
		}
	}
	return 0, io.EOF
}

func (p *pageReader) turn() (first uint32, err error) {
	if p.last {
		return 0, io.EOF
	}
	n, err := readFull(p.source, p.page)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if n < pageHeader || binary.LittleEndian.Uint32(p.page) != pageSum(p.number, p.page[:n]) {
		return 0, damagedPage(p.number)
	}
	p.payload, p.number, p.last = p.page[pageHeader:n], p.number+1, n < pageSize
	return binary.LittleEndian.Uint32(p.page[4:]), nil
}

func damagedPage(number int64) error {
	return spec.Failf(spec.CauseData, "the data of an earlier step is cut off or corrupt at byte %d", number*pageSize)
}

// readFull differs from io.ReadFull in that the source's own io.ErrUnexpectedEOF is not mistaken for its end.
func readFull(source io.Reader, into []byte) (n int, err error) {
	for n < len(into) && err == nil {
		var more int
		more, err = source.Read(into[n:])
		n += more
	}
	return n, err
}
