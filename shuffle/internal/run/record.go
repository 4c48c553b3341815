// Package run owns the format of sorted runs, on disk and on the wire, and the k-way merge that reads them.
// Read record.go first, then writer.go and merge.go.
//
// A run is a file of segments, one per partition; a segment is blocks; a block is records:
//
//	record  [rank: uvarint, in ranked runs only] [key length: uvarint] [value length: uvarint] [key] [value]
//	block   [CRC-32C of the rest: 4] [stored length: 3] [codec: 1] [raw length: 3] [kind: 1] [stored bytes]
//	file    [segment 0] … [segment n-1] [index, see index.go]
//
// Fixed-size numbers are little-endian. A block holds whole records, up to BlockSize bytes of them. A longer record
// is split into one head block and some tail blocks, so a reader can step through any run with a buffer of one block.
// A rank is the number of the map that a record came from. Reducers' merges store it to keep a key's values in order.
//
// Nothing here is safe for concurrent use.
package run

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// MaxRecord is the most bytes that a key and its value may have together.
const MaxRecord = 64 << 20

// ErrCorrupt marks data that fails a checksum or does not follow the format.
var ErrCorrupt = errors.New("corrupt data")

func corrupt(what string) error { return fmt.Errorf("%w: %s", ErrCorrupt, what) }

// Size is the length of a record without a rank.
func Size(key, value []byte) int {
	if len(key)|len(value) < 0x80 {
		return 2 + len(key) + len(value)
	}
	return uvarintSize(len(key)) + uvarintSize(len(value)) + len(key) + len(value)
}

func uvarintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// Put writes a record without a rank at the start of dst, which has room for it.
func Put(dst, key, value []byte) {
	at := 2
	if len(key)|len(value) < 0x80 {
		dst[0], dst[1] = byte(len(key)), byte(len(value))
	} else {
		at = binary.PutUvarint(dst, uint64(len(key)))
		at += binary.PutUvarint(dst[at:], uint64(len(value)))
	}
	at += copy(dst[at:], key)
	if len(value) > 0 {
		copy(dst[at:], value)
	}
}

// Bounds decodes the lengths of the record at data[at], and returns the offsets of its key, its value and its end. These may
// lie beyond data. If the lengths are malformed, key is 0.
func Bounds(data []byte, at int) (key, value, end int) {
	if at+1 < len(data) {
		if k, v := int(data[at]), int(data[at+1]); k|v < 0x80 {
			return at + 2, at + 2 + k, at + 2 + k + v
		}
	}
	k, n := binary.Uvarint(data[at:])
	if n <= 0 || k > MaxRecord {
		return 0, 0, 0
	}
	v, m := binary.Uvarint(data[at+n:])
	if m <= 0 || v > MaxRecord-k {
		return 0, 0, 0
	}
	key = at + n + m
	return key, key + int(k), key + int(k+v)
}

// PrefixBytes is how much of a key a prefix holds.
const PrefixBytes = 7

// Prefix packs the start of a key into a number that is cheap to compare: 7 bytes of the key, padded with zeros, and then
// its length, capped at 8. Keys with different prefixes are in the order of their prefixes. Keys with the same prefix are
// equal, unless the prefix is [Partial].
func Prefix(key []byte) uint64 {
	if len(key) > PrefixBytes {
		return binary.BigEndian.Uint64(key)&^0xff | 8
	}
	if cap(key) >= 8 { // nearly always true, since keys lie in buffers; one load replaces the loop
		return binary.BigEndian.Uint64(key[:8])&^(^uint64(0)>>(8*uint(len(key))&63)) | uint64(len(key))
	}
	prefix := uint64(len(key))
	for i, b := range key {
		prefix |= uint64(b) << (56 - 8*uint(i))
	}
	return prefix
}

// Partial says whether a prefix leaves out some of its key.
func Partial(prefix uint64) bool { return byte(prefix) == 8 }

// Mix adds a word to a checksum. The result depends on the order of the words.
func Mix(sum, word uint64) uint64 {
	return bits.RotateLeft64((sum^word)*0x9e3779b97f4a7c15, 29) + 0x2545f4914f6cdd1d
}
