package jobs

import (
	"iter"
	"math/bits"
	"unsafe"

	"github.com/shuffled/shuffled/internal/data/scan"
)

// Words yields the parts of text between runs of ASCII white space: space, tab, LF, VT, FF and CR.
// It is faster than [strings.FieldsSeq], and leaves all other bytes alone, UTF-8 or not.
func Words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			// Bit masks over 64 bytes at a time avoid a mispredicted branch at the start and end of each word.
			starts, ends, length, done := wordEdges(rest)
			for ; ends != 0; ends &= ends - 1 {
				if !yield(rest[scan.Lowest(starts) : scan.Lowest(ends)+length]) {
					return
				}
				starts &= starts - 1
			}
			rest = rest[done:]
		}
	}
}

// ByteWords is [Words] for bytes. The words are slices of text, which must not change during the loop.
func ByteWords(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for word := range Words(unsafe.String(unsafe.SliceData(text), len(text))) {
			if !yield(borrowBytes(word)) {
				return
			}
		}
	}
}

// wordEdges finds the words that end within the first 64 bytes of text. Each has a bit in starts for its first byte, and a
// bit in ends for the byte after its last. A word of 64 bytes or more is returned alone: both masks are 1, and length, which
// is otherwise 0, is its length. The next call should begin at done.
func wordEdges(text string) (starts, ends uint64, length, done int) {
	letters := ^scan.Spaces(text)
	starts, ends = letters&^(letters<<1), letters<<1&^letters
	if len(text) < 64 {
		return starts, ends, 0, len(text)
	}
	if unfinished := bits.LeadingZeros64(^letters); unfinished < 64 {
		return starts, ends, 0, 64 - unfinished
	}
	for letters == ^uint64(0) {
		letters = ^scan.Spaces(text[done:])
		done += bits.TrailingZeros64(^letters)
	}
	return 1, 1, done, done
}
