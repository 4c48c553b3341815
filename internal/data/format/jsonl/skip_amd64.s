#include "textflag.h"

// The letters that may follow a backslash, each at the place of its low four bits. The quote, whose place b has, is
// compared by itself.
DATA letters<>+0(SB)/8, $0x0066007400620000 // b at 2, t at 4, f at 6
DATA letters<>+8(SB)/8, $0x006e005c00000000 // \ at 12, n at 14
GLOBL letters<>(SB), RODATA|NOPTR, $16

#define SPLAT(char, x, y) \
	MOVL char, AX; \
	VMOVD AX, x; \
	VPBROADCASTB x, y

// func skipPlain(text []byte) int
TEXT ·skipPlain(SB), NOSPLIT, $0-32
	MOVQ text_base+0(FP), SI
	MOVQ text_len+8(FP), DI
	SUBQ $32, DI
	XORL CX, CX
	SPLAT($0x22, X8, Y8)  // quote
	SPLAT($0x5c, X9, Y9)  // backslash
	SPLAT($0x1f, X10, Y10) // the last control character
	SPLAT($0x72, X11, Y11) // r, whose place b has too
	VBROADCASTI128 letters<>(SB), Y12
	MOVQ $0xAAAAAAAAAAAAAAAA, R11

next:
	CMPQ CX, DI
	JGT  done
	VMOVDQU (SI)(CX*1), Y0
	VPCMPEQB Y8, Y0, Y1
	VPCMPEQB Y9, Y0, Y2
	VPMINUB Y10, Y0, Y3
	VPCMPEQB Y3, Y0, Y3
	VPSHUFB Y0, Y12, Y4
	VPCMPEQB Y4, Y0, Y4
	VPCMPEQB Y11, Y0, Y5
	VPOR Y5, Y4, Y4
	VPOR Y1, Y4, Y4
	VPANDN Y4, Y3, Y4
	VPMOVMSKB Y1, AX // quotes
	VPMOVMSKB Y2, BX // backslashes
	VPMOVMSKB Y3, DX // control characters
	VPMOVMSKB Y4, R8 // what may follow a backslash

	// R9 marks the characters that are escaped. In a run of backslashes every second one is, and the character after
	// a run of odd length. The subtraction carries through each run, and tells the odd places in it from the even.
	LEAQ (BX)(BX*1), R9
	ORQ  R11, R9
	SUBQ BX, R9
	XORQ R11, R9
	XORQ BX, R9

	ANDNL AX, R9, AX // quotes that end the string
	ANDNL R9, R8, R8 // other escapes
	SHRL $1, R8      // at their backslash
	ORL  DX, AX
	ORL  R8, AX
	JNZ  stop

	// If the last byte begins an escape, the next round starts with it.
	SHRQ $32, R9
	ADDQ $32, CX
	SUBQ R9, CX
	JMP  next

stop:
	TZCNTL AX, AX
	ADDQ AX, CX

done:
	VZEROUPPER
	MOVQ CX, ret+24(FP)
	RET
