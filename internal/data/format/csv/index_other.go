//go:build !amd64

package csv

// Without vector instructions nothing is indexed, and Dialect.split finds every row.
const vectors = false

func findEnds([]byte, byte, byte, *uint16, *uint16) int { return 0 }
