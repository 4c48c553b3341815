package crc32c

import "golang.org/x/sys/cpu"

// stride is how many bytes the assembly takes at a time.
const stride = 256

var vectors = cpu.X86.HasAVX512F && cpu.X86.HasAVX512VPCLMULQDQ && cpu.X86.HasSSE42

// updateVectors adds as much of data to sum as the vector instructions can take, and returns the rest.
func updateVectors(sum uint32, data []byte) (_ uint32, rest []byte) {
	whole := len(data) / stride * stride
	if !vectors || whole == 0 {
		return sum, data
	}
	return ^fold(^sum, data[:whole]), data[whole:]
}

// fold updates a CRC's state with data, whose length is a positive multiple of stride.
//
//go:noescape
func fold(state uint32, data []byte) uint32
