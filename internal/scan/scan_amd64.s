#include "textflag.h"

// SPACES sets bits to the white space among 16 bytes: those that are X3, or from X1 to X1+X2.
#define SPACES(offset, bits) \
	MOVOU    offset(SI), X4; \
	MOVO     X4, X5;         \
	PCMPEQB  X3, X5;         \
	PSUBB    X1, X4;         \
	MOVO     X4, X6;         \
	PMINUB   X2, X6;         \
	PCMPEQB  X4, X6;         \
	POR      X5, X6;         \
	PMOVMSKB X6, bits;       \
	SHLQ     $offset, bits

#define REPEAT(eight, vector) \
	MOVQ       $eight, AX; \
	MOVQ       AX, vector; \
	PUNPCKLQDQ vector, vector

// func Spaces(text string) uint64
//
// It loads 64 bytes whatever the length, as a branch on that would be mispredicted, but never enters a page that
// holds none of the text: near a page's end, a short text is loaded with the bytes before it.
TEXT ·Spaces(SB), NOSPLIT, $0-24
	MOVQ  text_base+0(FP), SI
	MOVQ  text_len+8(FP), DX
	MOVQ  $-1, R8
	TESTQ DX, DX
	JEQ   done

	// R8 is the bits beyond the end, and CX how far before the text the load starts.
	MOVQ    DX, CX
	SHLQ    CX, R8
	XORL    CX, CX
	CMPQ    DX, $64
	CMOVQCC CX, R8
	LEAL    64(SI), AX
	TESTL   $0xfc0, AX
	JNE     load
	CMPQ    DX, $64
	JCC     load
	MOVQ    $64, CX
	SUBQ    DX, CX
	SUBQ    CX, SI

load:
	REPEAT(0x0909090909090909, X1)
	REPEAT(0x0404040404040404, X2)
	REPEAT(0x2020202020202020, X3)
	SPACES(0, AX)
	SPACES(16, BX)
	SPACES(32, DX)
	SPACES(48, DI)
	ORQ  BX, AX
	ORQ  DI, DX
	ORQ  DX, AX
	SHRQ CX, AX
	ORQ  AX, R8

done:
	MOVQ R8, ret+16(FP)
	RET

// ENDS sets bits to the bytes, among 64, that are X1.
#define ENDS(offset, bits) \
	MOVOU    (offset+0)(SI), X2;  \
	MOVOU    (offset+16)(SI), X3; \
	MOVOU    (offset+32)(SI), X4; \
	MOVOU    (offset+48)(SI), X5; \
	PCMPEQB  X1, X2;              \
	PCMPEQB  X1, X3;              \
	PCMPEQB  X1, X4;              \
	PCMPEQB  X1, X5;              \
	PMOVMSKB X2, bits;            \
	PMOVMSKB X3, BX;              \
	PMOVMSKB X4, CX;              \
	PMOVMSKB X5, DX;              \
	SHLQ     $16, BX;             \
	SHLQ     $32, CX;             \
	SHLQ     $48, DX;             \
	ORQ      BX, bits;            \
	ORQ      DX, CX;              \
	ORQ      CX, bits

// func LineEnd(data []byte) int
//
// It searches 128 bytes without a branch, and leaves longer lines and shorter data to plainLineEnd.
TEXT ·LineEnd(SB), NOSPLIT, $0-32
	MOVQ data_base+0(FP), SI
	CMPQ data_len+8(FP), $128
	JLT  plain
	REPEAT(0x0a0a0a0a0a0a0a0a, X1)
	ENDS(0, R8)
	ENDS(64, R9)
	XORL    AX, AX
	MOVL    $64, BX
	TESTQ   R8, R8
	CMOVQEQ R9, R8
	CMOVQEQ BX, AX
	TESTQ   R8, R8
	JEQ     plain
	TZCNTQ  R8, R8 // which processors without it take as BSF, with the same result
	ADDQ    R8, AX
	MOVQ    AX, ret+24(FP)
	RET

plain:
	JMP ·plainLineEnd(SB)
