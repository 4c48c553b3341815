// Package crc32c computes the checksum of the shuffle's blocks and of a job's parts. It gives the same results as
// hash/crc32 with the Castagnoli table, several times faster on processors with AVX-512. Read crc32c.go first. It is safe
// for concurrent use.
package crc32c

import "hash/crc32"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Update returns the checksum of data that follows bytes with the checksum sum. The checksum of no bytes is 0.
func Update(sum uint32, data []byte) uint32 {
	sum, rest := updateVectors(sum, data)
	return crc32.Update(sum, castagnoli, rest)
}
