package sortkey

import (
	"encoding/binary"
	"math/bits"
)

// AppendInteger appends n in as few bytes as it needs. The first is 80 plus the count of the others, which are n's lowest,
// big-endian. A negative n is ^n with every bit inverted. So the first byte is from 77 to 88, in hexadecimal.
func AppendInteger(key []byte, n int64) []byte {
	sign := uint64(n >> 63)
	size := (bits.Len64(uint64(n)^sign) + 7) / 8
	key = binary.BigEndian.AppendUint64(append(key, byte(0x80+size)^byte(sign)), uint64(n)<<(uint(64-8*size)&63))
	return key[:len(key)-8+size]
}

// CutInteger returns the number that AppendInteger has put at the start of key, and what follows it.
func CutInteger(key []byte) (n int64, rest []byte) {
	size := int(key[0]) - 0x80
	if size < 0 {
		n, size = -1, ^size
	}
	for _, b := range key[1 : 1+size] {
		n = n<<8 | int64(b)
	}
	return n, key[1+size:]
}
