//go:build !amd64

package scan

// Spaces has bit i set if text[i] is white space or lies beyond the end.
func Spaces(text string) uint64 { return plainSpaces(text) }

// LineEnd returns the index of the first LF, or -1.
func LineEnd(data []byte) int { return plainLineEnd(data) }
