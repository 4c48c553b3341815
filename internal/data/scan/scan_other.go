//go:build !amd64

package scan

import "math/bits"

// Lowest is [bits.TrailingZeros64].
func Lowest(mask uint64) int { return bits.TrailingZeros64(mask) }

// Spaces returns a mask of the first 64 bytes: bit i is set if text[i] is white space or i is past the end.
func Spaces(text string) uint64 { return plainSpaces(text) }

// LineEnds stores the offsets of the first LFs of data in ends, and returns how many it stored. It looks at no more
// than 32 KiB, so it may find none although data has one.
func LineEnds(data []byte, ends *Ends) int { return plainLineEnds(data, ends) }
