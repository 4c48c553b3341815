package jobs

import (
	"iter"
	"math/bits"
)

// Words yields the parts of text between runs of ASCII white space: space, tab, LF, VT, FF and CR.
// It is faster than [strings.FieldsSeq], and leaves all other bytes alone, UTF-8 or not.
func Words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			// Finding a window's words by arithmetic saves the mispredicted branch at each one's start and end.
			starts, ends, stretch, done := wordEdges(rest)
			for ; ends != 0; ends &= ends - 1 {
				if !yield(rest[bits.TrailingZeros64(starts) : bits.TrailingZeros64(ends)+stretch]) {
					return
				}
				starts &= starts - 1
			}
			rest = rest[done:]
		}
	}
}

// wordEdges finds the words that end within the first 64 bytes of text. Each has a bit in starts for its first byte,
// and a bit in ends for the byte after its last. A word that fills the window comes alone, with its length in stretch
// and its end at bit 0. The next window begins at done.
func wordEdges(text string) (starts, ends uint64, stretch, done int) {
	letters := ^spaceMask(text)
	starts, ends = letters&^(letters<<1), letters<<1&^letters
	if len(text) < 64 {
		return starts, ends, 0, len(text)
	}
	if unfinished := bits.LeadingZeros64(^letters); unfinished < 64 {
		return starts, ends, 0, 64 - unfinished
	}
	for letters == ^uint64(0) {
		letters = ^spaceMask(text[done:])
		done += bits.TrailingZeros64(^letters)
	}
	return 1, 1, done, done
}

// spaceMask has bit i set if text[i] is white space or lies beyond the end.
func spaceMask(text string) uint64 {
	n := min(len(text), 64)
	var mask uint64
	if n < 8 {
		var word uint64
		for i := range n {
			word |= uint64(text[i]) << (8 * i & 63)
		}
		return spaceBits(word) | ^uint64(0)<<n
	}
	for i := 0; i < n-8; i += 8 {
		mask |= spaceBits(load64(text[i:i+8])) << (i & 63)
	}
	return mask | spaceBits(load64(text[n-8:n]))<<((n-8)&63) | ^uint64(0)<<n
}

// spaceBits has bit i set if byte i of word is white space.
func spaceBits(word uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// With the top bits off, adding 128-c to each byte sets its top bit if it is c or more, and never carries.
	low := word &^ tops
	control := (low + (128-'\t')*ones) &^ (low + (128-'\r'-1)*ones)
	blank := (low + (128-' ')*ones) &^ (low + (128-' '-1)*ones)
	return (control | blank) &^ word & tops * 0x0002040810204081 >> 56
}

func load64(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
