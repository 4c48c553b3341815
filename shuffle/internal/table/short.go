package table

import (
	"encoding/binary"
	"unsafe"
)

// shortMasks selects the bytes of a key of each length from two words.
var shortMasks = func() (masks [maxShort + 1][2]uint64) {
	for length := range masks {
		for i := range length {
			masks[length][i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return masks
}()

// packShort returns the two words that stand for a key of at most maxShort bytes.
//
// It loads 16 bytes whatever the length, because a branch on the lengths of words is mispredicted for most of them
// (see BenchmarkPackShort). Loading past the key is harmless within the page where it starts, and is masked off.
//
//go:nocheckptr
//go:norace
func packShort(key []byte) (low, high uint64) {
	const page = 4096
	start := unsafe.Pointer(unsafe.SliceData(key))
	if len(key) == 0 || uintptr(start)%page > page-16 {
		return packShortPlain(key)
	}
	loaded, mask := (*[16]byte)(start), &shortMasks[len(key)%len(shortMasks)]
	return binary.LittleEndian.Uint64(loaded[:]) & mask[0], binary.LittleEndian.Uint64(loaded[8:])&mask[1] | uint64(len(key)+1)<<56
}

func packShortPlain(key []byte) (low, high uint64) {
	var padded [16]byte
	copy(padded[:], key)
	return binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:]) | uint64(len(key)+1)<<56
}
