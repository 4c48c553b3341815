package run

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/shuffled/shuffled/shuffle/crc32c"
)

// The index ends a file:
//
//	entry    [offset: 8] [length: 8] [raw length: 8] [records: 8] [chained checksums of the blocks: 4]
//	trailer  [digest: 8] [partitions: 4] [CRC-32C of the page sums and the 12 bytes before: 4] [version: 4] ["SHUF"]
//	index    [an entry per partition] [CRC-32C of each page of 128 entries: 4] [trailer]
//
// Through the page sums and the entries, the trailer's checksum covers every byte of the file. Yet verifying one entry takes
// two small reads, however many partitions there are. Every later version must also end in its version number and "SHUF".
const (
	// EntrySize is the length of an encoded Segment.
	EntrySize     = 36
	MaxPartitions = 1 << 17

	pageEntries = 128
	trailerSize = 24
	version     = 1
	magic       = "SHUF"
)

// Segment says where a partition lies in a file, and what it holds.
type Segment struct {
	Offset, Length int64
	Raw            int64 // the records' bytes, without headers and compression
	Records        int64
	Sum            uint32
}

// Append appends the segment's entry.
func (s Segment) Append(dst []byte) []byte {
	for _, n := range [...]int64{s.Offset, s.Length, s.Raw, s.Records} {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n))
	}
	return binary.LittleEndian.AppendUint32(dst, s.Sum)
}

// ParseSegment decodes an entry.
func ParseSegment(entry []byte) (Segment, error) {
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64(entry[8*i:])) }
	s := Segment{Offset: number(0), Length: number(1), Raw: number(2), Records: number(3), Sum: binary.LittleEndian.Uint32(entry[32:])}
	if uint64(s.Offset|s.Length|s.Raw|s.Records) >= 1<<60 || s.Records > s.Raw || (s.Length == 0) != (s.Raw == 0) {
		return Segment{}, corrupt("an index entry is malformed")
	}
	return s, nil
}

// BuildIndex appends the page sums and the trailer to a file's entries. It returns that index and its checksum.
func BuildIndex(entries []byte, digest uint64) (index []byte, sum uint32) {
	index = entries
	for at := 0; at < len(entries); at += pageEntries * EntrySize {
		page := entries[at:min(at+pageEntries*EntrySize, len(entries))]
		index = binary.LittleEndian.AppendUint32(index, crc32c.Update(0, page))
	}
	index = binary.LittleEndian.AppendUint64(index, digest)
	index = binary.LittleEndian.AppendUint32(index, uint32(len(entries)/EntrySize))
	sum = crc32c.Update(0, index[len(entries):])
	index = binary.LittleEndian.AppendUint32(index, sum)
	index = binary.LittleEndian.AppendUint32(index, version)
	return append(index, magic...), sum
}

// An Index looks up the segments of a file. Load can reuse it for another file.
type Index struct {
	Partitions int
	Sum        uint32
	Digest     uint64

	file    io.ReaderAt
	entries int64  // file offset of the first entry, which is also where the segments end
	sums    []byte // the page sums, as a slice of end
	end     [4*MaxPartitions/pageEntries + trailerSize]byte
	loaded  int // the number of the page that is in page, or -1
	page    [pageEntries * EntrySize]byte
}

// Load reads and checks the end of a file.
func (x *Index) Load(file io.ReaderAt, size int64) error {
	end := x.end[:min(size, int64(len(x.end)))]
	if err := ReadAt(file, end, size-int64(len(end))); err != nil {
		return err
	}
	if len(end) < trailerSize || string(end[len(end)-len(magic):]) != magic {
		return corrupt("the file does not end in an index")
	}
	trailer := end[len(end)-trailerSize:]
	if v := binary.LittleEndian.Uint32(trailer[16:]); v != version {
		return corrupt(fmt.Sprintf("the index has version %d, and this program reads version %d", v, version))
	}
	partitions := int64(binary.LittleEndian.Uint32(trailer[8:]))
	sums := 4 * ((partitions + pageEntries - 1) / pageEntries)
	entries := size - trailerSize - sums - partitions*EntrySize
	if partitions > MaxPartitions || entries < 0 {
		return corrupt("the index is longer than its file")
	}
	summed := end[len(end)-trailerSize-int(sums) : len(end)-12]
	x.Sum = binary.LittleEndian.Uint32(trailer[12:])
	if crc32c.Update(0, summed) != x.Sum {
		return corrupt("the index fails its checksum")
	}
	x.Partitions, x.Digest = int(partitions), binary.LittleEndian.Uint64(trailer)
	x.file, x.entries, x.sums, x.loaded = file, entries, summed[:sums], -1
	return nil
}

func (x *Index) Segment(partition int) (Segment, error) {
	if partition < 0 || partition >= x.Partitions {
		return Segment{}, fmt.Errorf("there is no partition %d among %d", partition, x.Partitions)
	}
	if n := partition / pageEntries; n != x.loaded {
		x.loaded = -1
		page := x.page[:min(pageEntries, x.Partitions-n*pageEntries)*EntrySize]
		if err := ReadAt(x.file, page, x.entries+int64(n*len(x.page))); err != nil {
			return Segment{}, err
		}
		if crc32c.Update(0, page) != binary.LittleEndian.Uint32(x.sums[4*n:]) {
			return Segment{}, corrupt("a page of the index fails its checksum")
		}
		x.loaded = n
	}
	segment, err := ParseSegment(x.page[partition%pageEntries*EntrySize:])
	if err == nil && segment.Offset+segment.Length > x.entries {
		return Segment{}, corrupt("a segment runs into the index")
	}
	return segment, err
}

// ReadAt fills data from a file. A file that is too short is corrupt.
func ReadAt(file io.ReaderAt, data []byte, offset int64) error {
	n, err := file.ReadAt(data, offset)
	switch {
	case n == len(data):
		return nil
	case errors.Is(err, io.EOF):
		return corrupt("the file is cut off")
	}
	return err
}
