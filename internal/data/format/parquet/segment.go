package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// maxWordSegment is the size of the longest segment of a word.
const maxWordSegment = 1 + 8

// wordOf returns the word in a segment's content, or in a statistic.
func wordOf(content []byte) int64 {
	var whole [8]byte
	copy(whole[:], content)
	return extend(binary.LittleEndian.Uint64(whole[:]), len(content))
}

// extend returns the signed number in the lowest bytes of a word.
func extend(word uint64, bytes int) int64 {
	shift := uint(64-8*bytes) & 63
	return int64(word<<shift) >> shift
}

// putWord writes a word's segment, and returns its size. It may overwrite the bytes after the segment.
func putWord(dst *[maxWordSegment]byte, word int64) int {
	size := bits.Len64(uint64(word^word>>63))>>3 + 2
	dst[0] = byte(size)
	binary.LittleEndian.PutUint64(dst[1:], uint64(word))
	return size
}

// AppendIntegerSegment appends the segment of a value that is stored as an integer, or as the bits of a double.
func AppendIntegerSegment(dst []byte, n int64) []byte {
	var segment [maxWordSegment]byte
	size := putWord(&segment, n)
	return append(dst, segment[:]...)[:len(dst)+size]
}

// Split appends the contents of a run of segments. That of a null is nil.
func Split(contents [][]byte, segments []byte) [][]byte {
	for len(segments) > 0 {
		var content []byte
		content, segments = cut(segments)
		contents = append(contents, content)
	}
	return contents
}

// Find returns the content at a path, given the contents of a row's columns.
func (p Path) Find(contents [][]byte) []byte {
	if len(p) == 0 {
		return nil
	}
	return p.within(contents[p[0]])
}

// within returns the content at a path, given that of the row's column where it begins.
func (p Path) within(content []byte) []byte {
	for _, at := range p[1:] {
		for rest, i := content, 0; i <= at; i++ {
			content, rest = cut(rest)
		}
	}
	return content
}

// cut returns the first segment's content. The fields of a null group are null.
func cut(segments []byte) (content, rest []byte) {
	if len(segments) == 0 {
		return nil, nil
	}
	size, n := uint64(segments[0]), 1
	if size == 0 {
		return nil, segments[1:]
	} else if size >= 0x80 {
		size, n = binary.Uvarint(segments)
	}
	end := n + int(size) - 1
	return segments[n:end:end], segments[end:]
}

// AppendSegment appends the segment of some content, which is null if that is nil.
func AppendSegment(dst, content []byte) []byte {
	if content == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(content))+1), content...)
}

// endSegment makes a segment of what follows the one spare byte at start.
func endSegment(dst []byte, start int) []byte {
	size := uint64(len(dst) - start)
	if size < 0x80 {
		dst[start] = byte(size)
		return dst
	}
	var head [binary.MaxVarintLen64]byte
	return slices.Replace(dst, start, start+1, head[:binary.PutUvarint(head[:], size)]...)
}
