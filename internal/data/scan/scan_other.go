//go:build !amd64

package scan

import "math/bits"

// Lowest is [bits.TrailingZeros64].
func Lowest(mask uint64) int { return bits.TrailingZeros64(mask) }

// Spaces has bit i set if text[i] is white space or lies beyond the end.
func Spaces(text string) uint64 { return plainSpaces(text) }

// LineEnds finds the first few LFs of data, and returns their number. It finds none if the first is far off.
func LineEnds(data []byte, ends *Ends) int { return plainLineEnds(data, ends) }
