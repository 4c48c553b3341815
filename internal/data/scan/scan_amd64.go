package scan

import (
	"math/bits"

	"golang.org/x/sys/cpu"
)

// vectors says that the processor has what the assembly uses.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// Lowest is [bits.TrailingZeros64]. That compiles to BSF, which AMD's processors take several times as long for.
func Lowest(mask uint64) int { return bits.OnesCount64(^mask & (mask - 1)) }

// Spaces has bit i set if text[i] is white space or lies beyond the end.
//
//go:noescape
func Spaces(text string) uint64

// LineEnds finds the first few LFs of data, and returns their number. It finds none if the first is far off.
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
