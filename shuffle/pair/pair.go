// Package pair encodes a key and its value as one record, for the shuffle's buffers and runs and for the files between
// a job's steps. Read pair.go first. It is safe for concurrent use.
//
//	[key length: uvarint] [value length: uvarint] [key] [value]
package pair

import (
	"encoding/binary"
	"math/bits"
)

// MaxSize is the most bytes that a key and its value may have together.
const MaxSize = 64 << 20

// A usual record has a key length of one byte, and a value length of one or two. The functions below treat both without a
// branch, which values of around 128 bytes would make unpredictable.
func isUsual(key, value []byte) bool { return len(key)>>7|len(value)>>14 == 0 }

// secondByte returns 1 if a usual value's length takes two bytes, and otherwise 0.
func secondByte(length int) int { return int(uint(0x7f-length) >> 63) }

// Size is the length of a record.
func Size(key, value []byte) int { return SizeOf(len(key), len(value)) }

// SizeOf is the length of a record whose key and value have those lengths.
func SizeOf(key, value int) int { return uvarintSize(key) + uvarintSize(value) + key + value }

// uvarintSize divides the number of bits by 7 and rounds up, with a multiplication.
func uvarintSize(n int) int { return (bits.Len(uint(n)|1)*9 + 64) >> 6 }

// Put writes a record at the start of dst, which has room for it.
func Put(dst, key, value []byte) {
	at := 2
	if isUsual(key, value) {
		second := secondByte(len(value))
		dst[1+second] = byte(len(value) >> 7)
		dst[0], dst[1] = byte(len(key)), byte(len(value)|second<<7)
		at += second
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
	if at+2 < len(data) {
		k, low := int(data[at]), int(data[at+1])
		second := low >> 7
		if high := int(data[at+2]) & -second; k|high < 0x80 {
			key = at + 2 + second
			return key, key + k, key + k + (low&0x7f | high<<7)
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
