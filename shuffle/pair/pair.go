// Package pair encodes a key and its value as one record, for the shuffle's buffers and runs and for the files between
// a job's steps. It is this one file, and is safe for concurrent use.
//
//	[key length: uvarint] [value length: uvarint] [key] [value]
package pair

import (
	"encoding/binary"
	"math/bits"
)

// MaxSize is the most bytes that a key and its value may have together.
const MaxSize = 64 << 20

// Size is the length of a record.
func Size(key, value []byte) int { return SizeOf(len(key), len(value)) }

// SizeOf is the length of a record whose key and value have those lengths.
func SizeOf(key, value int) int {
	if key|value < 0x80 {
		return 2 + key + value
	}
	return uvarintSize(key) + uvarintSize(value) + key + value
}

func uvarintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// Put writes a record at the start of dst, which has room for it.
func Put(dst, key, value []byte) {
	at := 2
	if len(key)|len(value) < 0x80 {
		dst[0], dst[1] = byte(len(key)), byte(len(value))
	} else {
		at = PutLengths(dst, key, value)
	}
	at += copy(dst[at:], key)
	if len(value) > 0 {
		copy(dst[at:], value)
	}
}

// PutLengths writes only the two lengths that start a record, and returns how many bytes they take.
func PutLengths(dst, key, value []byte) int {
	n := binary.PutUvarint(dst, uint64(len(key)))
	return n + binary.PutUvarint(dst[n:], uint64(len(value)))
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
	if n <= 0 || k > MaxSize {
		return 0, 0, 0
	}
	v, m := binary.Uvarint(data[at+n:])
	if m <= 0 || v > MaxSize-k {
		return 0, 0, 0
	}
	key = at + n + m
	return key, key + int(k), key + int(k+v)
}
