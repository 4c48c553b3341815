//go:build !amd64

package csv

// Without vector instructions nothing is indexed, and Dialect.split finds every row.
var vectors, wideVectors = false, false

func findEnds([]byte, byte, byte, bool, *int16, *uint16) int { return 0 }
