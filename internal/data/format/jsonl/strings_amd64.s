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

// ESCAPED turns BX, a mask of backslashes, into R9, a mask of the characters that are escaped. In a run of backslashes every
// second one is, and the character after a run of odd length. The subtraction carries through each run, and tells the odd
// places in it from the even. R11 must hold the odd places.
#define ESCAPED \
	LEAQ (BX)(BX*1), R9; \
	ORQ  R11, R9; \
	SUBQ BX, R9; \
	XORQ R11, R9; \
	XORQ BX, R9

// NEXT_ROUND moves CX on by 32 bytes, or by 31 if R9 shows that the last byte begins an escape. With a branch for that, the
// next load need not wait for this round's result.
#define NEXT_ROUND \
	ADDQ $32, CX; \
	BTQ  $32, R9; \
	JCC  next;    \
	DECQ CX;      \
	JMP  next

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

	ESCAPED
	ANDNL AX, R9, AX // quotes that end the string
	ANDNL R9, R8, R8 // other escapes
	SHRL $1, R8      // at their backslash
	ORL  DX, AX
	ORL  R8, AX
	JNZ  stop

	NEXT_ROUND

stop:
	TZCNTL AX, AX
	ADDQ AX, CX

done:
	VZEROUPPER
	MOVQ CX, ret+24(FP)
	RET

// What the letters b, f, n, r and t stand for, each at the place of its bits 1 to 4.
DATA controls<>+0(SB)/8, $0x0a0000000c000800
DATA controls<>+8(SB)/8, $0x0000000000090d00
GLOBL controls<>(SB), RODATA|NOPTR, $16

// For each byte of a vector, the byte of a mask that has its bit.
DATA maskBytes<>+0(SB)/8, $0x0000000000000000
DATA maskBytes<>+8(SB)/8, $0x0101010101010101
DATA maskBytes<>+16(SB)/8, $0x0202020202020202
DATA maskBytes<>+24(SB)/8, $0x0303030303030303
GLOBL maskBytes<>(SB), RODATA|NOPTR, $32

// KEEP writes those of the low 8 bytes of a register that the low byte of BX marks, and moves BX on to its next byte.
#define KEEP(x) \
	MOVBLZX BL, AX; \
	VMOVQ   (R10)(AX*8), X3; \
	VPSHUFB X3, x, X3; \
	VMOVQ   X3, (DX); \
	POPCNTL AX, AX; \
	ADDQ    AX, DX; \
	SHRL    $8, BX

// func unescapeVectors(dst, text []byte) (written, read int)
TEXT ·unescapeVectors(SB), NOSPLIT, $0-64
	MOVQ dst_base+0(FP), DX
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), DI
	SUBQ $32, DI
	XORL CX, CX
	LEAQ ·setBits(SB), R10
	SPLAT($0x75, X8, Y8)   // u
	SPLAT($0x5c, X9, Y9)   // backslash
	SPLAT($0x60, X10, Y10) // the character before a
	SPLAT($0x0f, X11, Y11)
	VBROADCASTI128 controls<>(SB), Y12
	VMOVDQU maskBytes<>(SB), Y13
	MOVQ $0x8040201008040201, AX
	VMOVQ AX, X14
	VPBROADCASTQ X14, Y14
	MOVQ $0xAAAAAAAAAAAAAAAA, R11

next:
	CMPQ CX, DI
	JGT  done
	VMOVDQU (SI)(CX*1), Y0
	VPCMPEQB Y9, Y0, Y1
	VPCMPEQB Y8, Y0, Y2
	VPMOVMSKB Y1, BX
	VPMOVMSKB Y2, AX
	ESCAPED
	TESTL AX, R9
	JNZ   done

	// Each escaped letter becomes its control character.
	VMOVD R9, X1
	VPBROADCASTD X1, Y1
	VPSHUFB Y13, Y1, Y1
	VPAND Y14, Y1, Y1
	VPCMPEQB Y14, Y1, Y1
	VPCMPGTB Y10, Y0, Y2
	VPAND Y2, Y1, Y1
	VPSRLW $1, Y0, Y2
	VPAND Y11, Y2, Y2
	VPSHUFB Y2, Y12, Y2
	VPBLENDVB Y1, Y2, Y0, Y0

	// The backslash that begins each escape is dropped.
	MOVQ R9, BX
	SHRQ $1, BX
	NOTL BX
	VEXTRACTI128 $1, Y0, X1
	KEEP(X0)
	VPSRLDQ $8, X0, X0
	KEEP(X0)
	KEEP(X1)
	VPSRLDQ $8, X1, X1
	KEEP(X1)

	NEXT_ROUND

done:
	VZEROUPPER
	SUBQ dst_base+0(FP), DX
	MOVQ DX, written+48(FP)
	MOVQ CX, read+56(FP)
	RET
