package table

import (
	"encoding/binary"
	"unsafe"
)

// maxShort is the length of the longest key that is stored in its slot.
const maxShort = 15

// A ShortKey is a key of up to maxShort bytes, packed into two words. High is never 0, even for the empty key.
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

// Loadable reports whether a key is short and not empty, and 16 bytes can be read at its start without crossing into the
// next page.
func Loadable(key []byte) bool {
	const page = 4096
	return uint(len(key)-1) < maxShort && uintptr(unsafe.Pointer(unsafe.SliceData(key)))%page <= page-16
}

// Load packs a Loadable key. It always reads 16 bytes and masks off those past the key, because a branch on the length is
// mispredicted for most words of a text (see BenchmarkPackShort).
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
