package run

import "math"

// A code describes a key relative to a base, which is a key that is not greater. This is known as offset-value coding. Keys
// are read in chunks of 6 bytes, and the code holds the first chunk that the key does not share with its base:
//
//	[maxLevel - the number of shared chunks: 1] [the chunk, padded with zeros: 6] [the bytes left from there, at most 7: 1]
//
// Keys with the same base and different codes are in the order of their codes, and the greater one has the same code
// relative to the lesser. So a merge compares numbers, however long a prefix its keys have in common.
type code uint64

const (
	chunkBytes = 6
	// maxLevel is the most shared chunks that a code counts, and codedBytes how much of a key can affect its code.
	maxLevel   = 255
	codedBytes = (maxLevel+1)*chunkBytes + 1

	// exhausted is the code of a cursor that has no more records. No key has it.
	exhausted code = math.MaxUint64
)

// codeAt returns the code of a key that shares level chunks with its base.
func codeAt(key []byte, level int) code {
	rest := key[level*chunkBytes:]
	return code(maxLevel-level)<<56 | code(Prefix(rest))>>8&^0xff | code(min(len(rest), chunkBytes+1))
}

func (c code) level() int { return maxLevel - int(c>>56) }

// partial reports whether the key goes on after the code's chunk. If not, keys with the same code are equal.
func (c code) partial() bool { return byte(c) == chunkBytes+1 }

// sharedChunks counts the leading chunks that two keys share, given that they share at least level. A key's last chunk never
// counts as shared.
func sharedChunks(a, b []byte, level int) int {
	limit := min(len(a), len(b), maxLevel*chunkBytes+1)
	for at := level * chunkBytes; at+chunkBytes < limit && [chunkBytes]byte(a[at:]) == [chunkBytes]byte(b[at:]); at += chunkBytes {
		level++
	}
	return level
}
