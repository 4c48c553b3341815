package scan

import (
	"math/bits"

	"golang.org/x/sys/cpu"
)

// vectors is true if the processor has the instructions that the assembly for LineEnds uses.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// Lowest is [bits.TrailingZeros64], computed with POPCNT. The library's version compiles to BSF, which is several times
// slower on AMD's processors.
func Lowest(mask uint64) int { return bits.OnesCount64(^mask & (mask - 1)) }

// Spaces returns a mask of the first 64 bytes: bit i is set if text[i] is white space or i is past the end.
//
//go:noescape
func Spaces(text string) uint64

// LineEnds stores the offsets of the first LFs of data in ends, and returns how many it stored. It looks at no more
// than 32 KiB, so it may find none although data has one.
func LineEnds(data []byte, ends *Ends) int {
	if vectors && len(data) >= 64 {
		if n := lineEnds(data[:min(len(data), span)&^63], ends); n > 0 {
			return n
		}
	}
	return plainLineEnds(data, ends)
}

//go:noescape
func lineEnds(data []byte, ends *Ends) int
