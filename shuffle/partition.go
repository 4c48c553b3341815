package shuffle

import "encoding/binary"

// HashPartition chooses one of n partitions for a key, exactly as Hadoop's HashPartitioner does for a Text key.
func HashPartition(key []byte, n int) int { return int(textHash(key) & 0x7fffffff % uint32(n)) }

// textHash is Hadoop's Text.hashCode: starting from 1, hash = 31*hash + b for each signed byte b of the key.
func textHash(key []byte) uint32 {
	hash := uint32(1)
	if n := len(key); n < 16 && cap(key) >= 16 { // true of short keys from the hash table; this path has no branch on the length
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
	// The last 8 bytes overlap the word before. The overlap is zeroed, since leading zeros add nothing to hashWord.
	shared := 8 * (8 - len(key)) & 63
	return powers[len(key)]*hash + hashWord(last>>shared<<shared)
}

// powers holds 31 to the power of 0 to 8, modulo 2³².
var powers = [9]uint32{1, 31, 961, 29791, 923521, 28629151, 887503681, 1742810335, 2487512833}

// hashWord applies eight steps of the hash at once, starting from 0. It combines adjacent bytes into pairs, and pairs into
// fours. Adding 128 makes each byte unsigned, so that no partial sum borrows from the next. The excess is subtracted at the
// end.
func hashWord(word uint64) uint32 {
	const bytes, pairs = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff
	const added = 128 * (31*31*31*31*31*31*31*31 - 1) / 30 % (1 << 32)
	word ^= 0x8080808080808080
	word = 31*(word&bytes) + word>>8&bytes
	word = 31*31*(word&pairs) + word>>16&pairs
	return 31*31*31*31*uint32(word) + uint32(word>>32) - added
}
