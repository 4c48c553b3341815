package scan

// Spaces has bit i set if text[i] is white space or lies beyond the end.
//
//go:noescape
func Spaces(text string) uint64

// LineEnd returns the index of the first LF, or -1.
//
//go:noescape
func LineEnd(data []byte) int
