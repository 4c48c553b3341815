package shuffle

import "encoding/binary"

// HashPartition places a key among n partitions as Hadoop places a Text key.
func HashPartition(key []byte, n int) int { return int(textHash(key) & 0x7fffffff % uint32(n)) }

// textHash is hash = 31*hash + b over a key's signed bytes, from 1.
func textHash(key []byte) uint32 {
	hash := uint32(1)
	if n := len(key); n < 16 && cap(key) >= 16 { // as keys leave a fold's table: no branch depends on their length
		key, first := key[:16], min(n, 8)
		hash = powers[first] + hashWord(binary.LittleEndian.Uint64(key)<<(64-8*first))
		return powers[n-first]*hash + hashWord(binary.LittleEndian.Uint64(key[8:])<<(64-8*(n-first)))
	}
	if len(key) < 8 {
		for _, b := range key {
			hash = 31*hash + uint32(int8(b))
		}
		return hash
	}
	last := binary.LittleEndian.Uint64(key[len(key)-8:])
	for ; len(key) > 8; key = key[8:] {
		hash = powers[8]*hash + hashWord(binary.LittleEndian.Uint64(key))
	}
	// The last word overlaps the one before. Zeros in place of what they share add nothing.
	shared := 8 * (8 - len(key)) & 63
	return powers[len(key)]*hash + hashWord(last>>shared<<shared)
}

// powers are those of 31.
var powers = [9]uint32{1, 31, 961, 29791, 923521, 28629151, 887503681, 1742810335, 2487512833}

// hashWord is eight steps of the hash, from 0: neighbouring bytes are joined into pairs, and those into fours.
// Adding 128 to each byte keeps the sums apart, and is taken off at the end.
func hashWord(word uint64) uint32 {
	const bytes, pairs = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff
	const added = 128 * (31*31*31*31*31*31*31*31 - 1) / 30 % (1 << 32)
	word ^= 0x8080808080808080
	word = 31*(word&bytes) + word>>8&bytes
	word = 31*31*(word&pairs) + word>>16&pairs
	return 31*31*31*31*uint32(word) + uint32(word>>32) - added
}
