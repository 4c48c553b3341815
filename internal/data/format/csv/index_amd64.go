package csv

import "golang.org/x/sys/cpu"

// vectors says that the processor has the instructions that the assembly uses.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT && cpu.X86.HasPCLMULQDQ

// wideVectors says that it also has those of AVX-512, with which the assembly is much faster.
var wideVectors = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2

//go:noescape
func findEnds(data []byte, separator, quote byte, wide bool, fieldEnds *int16, rowEnds *uint16) (rows int)
