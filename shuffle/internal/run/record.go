// Package run owns the format of sorted runs, on disk and on the wire, and the k-way merge that reads them.
// Read record.go first, then writer.go and merge.go.
//
// A run is a file of segments, one per partition; a segment is blocks; a block is records:
//
//	record  [rank: uvarint, in ranked runs only] [key and value, see package pair]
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

// ErrCorrupt marks data that fails a checksum or does not follow the format.
var ErrCorrupt = errors.New("corrupt data")

func corrupt(what string) error { return fmt.Errorf("%w: %s", ErrCorrupt, what) }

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
