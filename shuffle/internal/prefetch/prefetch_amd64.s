#include "textflag.h"

// func Each(memory []byte, offsets []uint32, size int)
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

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JCS        line
	PREFETCHT0 (BX)

more:
	DECQ CX
	JGE  offset
	RET
