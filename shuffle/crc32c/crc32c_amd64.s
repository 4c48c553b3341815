#include "textflag.h"

// A CRC is the remainder of a polynomial division. Multiplying 16 bytes by the remainders of the right powers of x gives
// 16 bytes that have the same effect on the CRC when they stand 256 bytes later. So Z0 to Z3 hold 256 bytes that stand in
// for all the data so far, and the CRC32 instruction has to read only those at the end.

// FOLD moves sum 256 bytes on, and adds the data that lies there.
#define FOLD(offset, sum) \
	VPCLMULQDQ $0x00, Z4, sum, Z5; \
	VPCLMULQDQ $0x11, Z4, sum, sum; \
	VPTERNLOGD $0x96, offset(SI), Z5, sum

// x^(2048+31) and x^(2048-33), modulo the Castagnoli polynomial, with their bits reversed.
DATA powers<>+0(SB)/8, $0xdcb17aa4
DATA powers<>+8(SB)/8, $0xb9e02b86
GLOBL powers<>(SB), RODATA|NOPTR, $16

// func fold(state uint32, data []byte) uint32
TEXT ·fold(SB), NOSPLIT, $256-36
	MOVL            state+0(FP), AX
	MOVQ            data_base+8(FP), SI
	MOVQ            data_len+16(FP), CX
	VBROADCASTI32X4 powers<>(SB), Z4
	VMOVD           AX, X0
	VPXORD          (SI), Z0, Z0
	VMOVDQU64       64(SI), Z1
	VMOVDQU64       128(SI), Z2
	VMOVDQU64       192(SI), Z3
	JMP             more

stride:
	FOLD(0, Z0)
	FOLD(64, Z1)
	FOLD(128, Z2)
	FOLD(192, Z3)

more:
	ADDQ $256, SI
	SUBQ $256, CX
	JNZ  stride

	VMOVDQU64 Z0, (SP)
	VMOVDQU64 Z1, 64(SP)
	VMOVDQU64 Z2, 128(SP)
	VMOVDQU64 Z3, 192(SP)
	VZEROUPPER
	XORL      AX, AX

word:
	CRC32Q (SP)(CX*8), AX
	INCQ   CX
	CMPQ   CX, $32
	JNE    word
	MOVL   AX, ret+32(FP)
	RET
