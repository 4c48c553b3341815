#include "textflag.h"

// func Each(memory []byte, offsets []uint32, size int)
//
// It prefetches into the second-level cache. AMD's processors drop most of a burst of prefetches into the first level.
TEXT ·Each(SB), NOSPLIT, $0-56
	MOVQ memory_base+0(FP), SI
	MOVQ offsets_base+24(FP), DI
	MOVQ offsets_len+32(FP), CX
	MOVQ size+48(FP), DX
	JMP  more

offset:
	MOVL (DI), AX
	ADDQ $4, DI
	ADDQ SI, AX
	LEAQ -1(AX)(DX*1), BX // the last byte
	JMP  test

line:
	PREFETCHT1 (AX)
	ADDQ       $64, AX

test:
	CMPQ       AX, BX
	JCS        line
	PREFETCHT1 (BX)

more:
	DECQ CX
	JGE  offset
	RET
