package run

import (
	"encoding/binary"

	"github.com/shuffled/shuffled/shuffle/crc32c"
)

const (
	// BlockSize is the most raw bytes in a block. A few blocks fit a core's cache, where they are checked and merged.
	BlockSize = 64 << 10
	// BufferSize is the memory that holds any block with its header. It keeps buffers aligned to cache lines.
	BufferSize = BlockSize + 64

	headerSize = 12
)

// kind says what a block's bytes are.
type kind byte

const (
	whole kind = iota // whole records
	head              // the first BlockSize bytes of one record
	tail              // more of that record
)

// header is the start of a block.
type header struct {
	sum         uint32
	stored, raw int
	codec       Codec
	kind        kind
}

// encode writes the header at the start of a block whose stored bytes are in place, and returns the block's checksum.
func (h header) encode(block []byte) uint32 {
	binary.LittleEndian.PutUint32(block[4:], uint32(h.stored)|uint32(h.codec)<<24)
	binary.LittleEndian.PutUint32(block[8:], uint32(h.raw)|uint32(h.kind)<<24)
	sum := crc32c.Update(0, block[4:])
	binary.LittleEndian.PutUint32(block, sum)
	return sum
}

// A segmentPosition is how far a segment has been read. It verifies each block, and after the last one it compares the
// totals with the segment's index entry.
type segmentPosition struct {
	segment     Segment
	stored, raw int64 // bytes read so far
	sum         uint32
}

func (p *segmentPosition) left() int64 { return p.segment.Length - p.stored }

// header decodes the next block's header, and makes sure that its lengths are safe to act on.
func (p *segmentPosition) header(data []byte) (header, error) {
	if len(data) < headerSize {
		return header{}, corrupt("a block's header is cut off")
	}
	h := header{
		sum:    binary.LittleEndian.Uint32(data),
		stored: int(binary.LittleEndian.Uint32(data[4:]) & 0xffffff),
		codec:  Codec(data[7]),
		raw:    int(binary.LittleEndian.Uint32(data[8:]) & 0xffffff),
		kind:   kind(data[11]),
	}
	switch {
	case h.codec > Zstd, h.kind > tail, h.stored == 0, h.stored > h.raw, h.raw > BlockSize, h.codec == None && h.stored != h.raw:
		return header{}, corrupt("a block's header is malformed")
	case int64(headerSize+h.stored) > p.left(), int64(h.raw) > p.segment.Raw-p.raw:
		return header{}, corrupt("a block runs past its segment")
	}
	return h, nil
}

// verifyAndAdvance verifies a block, given as its encoded header and its stored bytes, and moves past it.
func (p *segmentPosition) verifyAndAdvance(h header, encoded, stored []byte) error {
	if crc32c.Update(crc32c.Update(0, encoded[4:headerSize]), stored) != h.sum {
		return corrupt("a block fails its checksum")
	}
	p.stored += int64(headerSize + h.stored)
	p.raw += int64(h.raw)
	p.sum = chainChecksum(p.sum, h.sum)
	if p.left() == 0 && (p.raw != p.segment.Raw || p.sum != p.segment.Sum) {
		return corrupt("a segment does not match its index")
	}
	return nil
}

// chainChecksum extends a segment's checksum by that of its next block.
func chainChecksum(segment, block uint32) uint32 {
	mixed := Mix(uint64(segment)<<32, uint64(block))
	return uint32(mixed ^ mixed>>32)
}
