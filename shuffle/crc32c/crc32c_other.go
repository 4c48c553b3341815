//go:build !amd64

package crc32c

func updateVectors(sum uint32, data []byte) (_ uint32, rest []byte) { return sum, data }
