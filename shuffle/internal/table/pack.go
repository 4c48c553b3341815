package table

import (
	"encoding/binary"
	"unsafe"
)

// maxShort is the longest key that lies in its slot.
const maxShort = 15

// A Short is a short key in two numbers. The empty key too has a high that is not 0.
//
//	high: [length + 1: 8 bits] [bytes 8-14]     low: bytes 0-7
type ShortKey struct{ high, low uint64 }

// shortMasks selects the bytes of a key of each length from two words.
var shortMasks = func() (masks [maxShort + 1][2]uint64) {
	for length := range masks {
		for i := range length {
			masks[length][i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return masks
}()

// packShort packs a key of at most maxShort bytes.
func packShort(key []byte) ShortKey {
	if Loadable(key) {
		return Load(key)
	}
	return packShortPlain(key)
}

// Loadable says whether a key is short, and starts at least 16 bytes before the end of its page.
func Loadable(key []byte) bool {
	const page = 4096
	return uint(len(key)-1) < maxShort && uintptr(unsafe.Pointer(unsafe.SliceData(key)))%page <= page-16
}

// Load packs a Loadable key. It loads 16 bytes whatever the length, because a branch on the lengths of words
// is mispredicted for most of them (see BenchmarkPackShort). What lies past the key is masked off.
//
//go:nocheckptr
//go:norace
func Load(key []byte) ShortKey {
	loaded, mask := (*[16]byte)(unsafe.Pointer(unsafe.SliceData(key))), &shortMasks[len(key)&maxShort]
	return ShortKey{binary.LittleEndian.Uint64(loaded[8:])&mask[1] | uint64(len(key)+1)<<56, binary.LittleEndian.Uint64(loaded[:]) & mask[0]}
}

func packShortPlain(key []byte) ShortKey {
	var padded [16]byte
	copy(padded[:], key)
	return ShortKey{binary.LittleEndian.Uint64(padded[8:]) | uint64(len(key)+1)<<56, binary.LittleEndian.Uint64(padded[:])}
}

// unpack returns the key, in buffer.
func (w ShortKey) unpack(buffer *[16]byte) []byte {
	binary.LittleEndian.PutUint64(buffer[:], w.low)
	binary.LittleEndian.PutUint64(buffer[8:], w.high)
	return buffer[:w.high>>56-1]
}
