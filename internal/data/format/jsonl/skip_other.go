//go:build !amd64

package jsonl

var vectors = false

const vectorBytes = 32

func skipPlain([]byte) int { return 0 }
