package jsonl

import "golang.org/x/sys/cpu"

// vectors says that the processor has the instructions that the assembly uses.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

const vectorBytes = 32

// skipPlain returns how many bytes at the start of a string's text are plain characters, or escapes other than \u and
// \/. It stops early if fewer than vectorBytes are left, but never within an escape. Scanner.text does the same in plain Go.
//
//go:noescape
func skipPlain(text []byte) int
