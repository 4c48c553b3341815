package csv

import "golang.org/x/sys/cpu"

// vectors says that the processor has the instructions that the assembly uses.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT && cpu.X86.HasPCLMULQDQ

//go:noescape
func findEnds(data []byte, separator, quote byte, fieldEnds, rowEnds *uint16) (rows int)
