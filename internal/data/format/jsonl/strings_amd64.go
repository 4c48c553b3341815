package jsonl

import (
	"math/bits"

	"golang.org/x/sys/cpu"
)

// vectors says that the processor has the instructions that the assembly uses.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

const vectorBytes = 32

// skipPlain returns how many bytes at the start of a string's text are plain characters, or escapes other than \u and
// \/. It stops early if fewer than vectorBytes are left, but never within an escape. Scanner.text does the same in plain Go.
//
//go:noescape
func skipPlain(text []byte) int

// unescapeVectors does copyShortEscapes's work for vectorBytes at a time, up to the first of those that has a \u.
// Dst must be as long as the text.
//
//go:noescape
func unescapeVectors(dst, text []byte) (written, read int)

// setBits lists the places of the set bits of each byte. It is the shuffle that keeps those of 8 bytes.
//
//nolint:unused // The assembly reads it.
var setBits = func() (table [256][8]uint8) {
	for mask := range table {
		for rest, n := uint8(mask), 0; rest != 0; rest, n = rest&(rest-1), n+1 {
			table[mask][n] = uint8(bits.TrailingZeros8(rest))
		}
	}
	return table
}()
