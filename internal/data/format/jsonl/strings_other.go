//go:build !amd64

package jsonl

var vectors = false

const vectorBytes = 32

func skipPlain([]byte) int { return 0 }

func unescapeVectors(_, _ []byte) (written, read int) { return 0, 0 }
