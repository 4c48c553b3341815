package jobs

import (
	"iter"
	"math/bits"

	"github.com/shuffled/shuffled/internal/data/scan"
)

// Words yields the parts of text between runs of ASCII white space: space, tab, LF, VT, FF and CR.
// It is faster than [strings.FieldsSeq], and leaves all other bytes alone, UTF-8 or not.
func Words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			// Finding a window's words by arithmetic saves the mispredicted branch at each one's start and end.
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

// wordEdges finds the words that end within the first 64 bytes of text. Each has a bit in starts for its first byte,
// and a bit in ends for the byte after its last. A word that fills the window comes alone, with its length in stretch
// and its end at bit 0. The next window begins at done.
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
