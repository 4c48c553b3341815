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
func packShort(key []byte) (low, high uint64) {
	if loadable(key) {
		return loadShort(key)
	}
	return packShortPlain(key)
}

// loadable says whether a key is short, and starts at least 16 bytes before the end of its page.
func loadable(key []byte) bool {
	const page = 4096
	return uint(len(key)-1) < maxShort && uintptr(unsafe.Pointer(unsafe.SliceData(key)))%page <= page-16
}

// loadShort packs a loadable key. It loads 16 bytes whatever the length, because a branch on the lengths of words
// is mispredicted for most of them (see BenchmarkPackShort). What lies past the key is masked off.
//
//go:nocheckptr
//go:norace
func loadShort(key []byte) (low, high uint64) {
	loaded, mask := (*[16]byte)(unsafe.Pointer(unsafe.SliceData(key))), &shortMasks[len(key)&maxShort]
	return binary.LittleEndian.Uint64(loaded[:]) & mask[0], binary.LittleEndian.Uint64(loaded[8:])&mask[1] | uint64(len(key)+1)<<56
}

func packShortPlain(key []byte) (low, high uint64) {
	var padded [16]byte
	copy(padded[:], key)
	return binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:]) | uint64(len(key)+1)<<56
}
