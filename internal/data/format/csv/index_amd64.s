#include "textflag.h"

// MATCH sets a bit of mask for each of the 64 bytes in Y0 and Y1 that equals the byte in pattern.
#define MATCH(pattern, mask) \
	VPCMPEQB  Y0, pattern, Y2; \
	VPCMPEQB  Y1, pattern, Y3; \
	VPMOVMSKB Y2, mask;        \
	VPMOVMSKB Y3, R15;         \
	SHLQ      $32, R15;        \
	ORQ       R15, mask

// MATCH_WIDE does the same for the 64 bytes in Z0.
#define MATCH_WIDE(pattern, mask) \
	VPCMPEQB Z0, pattern, K1; \
	KMOVQ    K1, mask

// AFTER turns mask into that of the bytes that follow its own. The bit that is shifted out waits in carry for the next 64 bytes.
#define AFTER(mask, carry) \
	MOVQ mask, R15;  \
	ADDQ mask, mask; \
	ORQ  carry, mask; \
	SHRQ $63, R15;   \
	MOVQ R15, carry

// NOTE stores the position of the lowest bit of AX as the nth field end from R11, and clears that bit.
#define NOTE(n) \
	TZCNTQ AX, R15;         \
	ADDL   CX, R15;         \
	MOVW   R15, (2*n)(R11); \
	BLSRQ  AX, AX

// NOTE_WIDE stores the 32 positions in offsets, which count from the start of these 64 bytes, as the nth 32 field ends from R11.
#define NOTE_WIDE(offsets, n) \
	VPMOVZXBW offsets, Z3;  \
	VPADDW    Z4, Z3, Z3; \
	VMOVDQU16 Z3, (64*n)(R11)

// ascending holds the bytes 0 to 63.
DATA ascending<>+0(SB)/8, $0x0706050403020100
DATA ascending<>+8(SB)/8, $0x0f0e0d0c0b0a0908
DATA ascending<>+16(SB)/8, $0x1716151413121110
DATA ascending<>+24(SB)/8, $0x1f1e1d1c1b1a1918
DATA ascending<>+32(SB)/8, $0x2726252423222120
DATA ascending<>+40(SB)/8, $0x2f2e2d2c2b2a2928
DATA ascending<>+48(SB)/8, $0x3736353433323130
DATA ascending<>+56(SB)/8, $0x3f3e3d3c3b3a3938
GLOBL ascending<>(SB), RODATA|NOPTR, $64

// func findEnds(data []byte, separator, quote byte, wide bool, fieldEnds *int16, rowEnds *uint16) (rows int)
//
// CX is the position, R12 and R13 count field ends and rows, and R14 is all ones if the last 64 bytes ended within quotes.
TEXT ·findEnds(SB), NOSPLIT, $32-56
	MOVQ         data_base+0(FP), SI
	MOVQ         rowEnds+40(FP), DI
	MOVBLZX      separator+24(FP), AX
	VMOVD        AX, X8
	VPBROADCASTB X8, Y8
	MOVBLZX      quote+25(FP), AX
	VMOVD        AX, X9
	VPBROADCASTB X9, Y9
	NEGQ         AX
	SBBQ         AX, AX
	MOVQ         AX, quoting-8(SP)   // all ones unless the quote is 0
	MOVL         $10, AX
	VMOVD        AX, X10
	VPBROADCASTB X10, Y10
	MOVL         $13, AX
	VMOVD        AX, X11
	VPBROADCASTB X11, Y11
	VPCMPEQB     X12, X12, X12
	MOVQ         $1, mayOpen-16(SP)
	MOVQ         $0, closed-24(SP)
	MOVQ         $0, returned-32(SP)
	XORL         CX, CX
	XORL         R12, R12
	XORL         R13, R13
	XORL         R14, R14
	CMPB         wide+26(FP), $0
	JEQ          next
	VPBROADCASTB X8, Z8
	VPBROADCASTB X9, Z9
	VPBROADCASTB X10, Z10
	VPBROADCASTB X11, Z11
	VMOVDQU8     ascending<>(SB), Z13

next:
	CMPQ     CX, data_len+8(FP)
	JGE      done
	CMPB     wide+26(FP), $0
	JEQ      narrow
	VMOVDQU8 (SI)(CX*1), Z0
	MATCH_WIDE(Z8, AX)
	MATCH_WIDE(Z10, BX)
	MATCH_WIDE(Z9, DX)
	MATCH_WIDE(Z11, R8)
	JMP      matched

narrow:
	VMOVDQU (SI)(CX*1), Y0
	VMOVDQU 32(SI)(CX*1), Y1
	MATCH(Y8, AX)
	MATCH(Y10, BX)
	MATCH(Y9, DX)
	MATCH(Y11, R8)

matched:
	ANDQ quoting-8(SP), DX

	// R9 is the quoted stretches, each from its opening quote up to its closing one. Multiplying by all ones
	// without carries gives each bit the parity of the quotes so far.
	VMOVQ      DX, X2
	VPCLMULQDQ $0, X12, X2, X2
	VMOVQ      X2, R9
	XORQ       R14, R9
	MOVQ       R9, R14
	SARQ       $63, R14

	// Outside them, AX is the field ends, BX the line ends, R8 the CRs and R10 the closing quotes.
	ORQ   BX, AX
	ANDNQ AX, R9, AX
	ANDNQ BX, R9, BX
	ANDNQ R8, R9, R8
	ANDNQ DX, R9, R10

	// A quote opens only after a field's end, or after a closing quote if it is the second of a pair.
	ANDQ  DX, R9
	MOVQ  AX, R11
	ORQ   R10, R11
	AFTER(R11, mayOpen-16(SP))
	ANDNQ R9, R11, R9

	// A closing quote stands before a field's end, a CR or a quote, and a CR stands before a line end.
	AFTER(R10, closed-24(SP))
	ORQ   AX, DX
	ORQ   R8, DX
	ANDNQ R10, DX, R10
	ORQ   R10, R9
	AFTER(R8, returned-32(SP))
	ANDNQ R8, BX, R8
	ORQ   R8, R9
	JNE   done

	// The first row's entry is written even if no line ends here, which saves a branch that would be mispredicted.
	POPCNTQ BX, R8
	LEAQ    (DI)(R13*2), R11
	ADDQ    R8, R13

rows:
	BLSMSKQ BX, R8
	ANDQ    AX, R8
	POPCNTQ R8, R8
	ADDL    R12, R8
	MOVW    R8, (R11)
	ADDQ    $2, R11
	BLSRQ   BX, BX
	JNE     rows

	MOVQ    fieldEnds+32(FP), R11
	LEAQ    (R11)(R12*2), R11
	POPCNTQ AX, R8
	ADDQ    R8, R12
	CMPB    wide+26(FP), $0
	JEQ     fields

	// One instruction gathers the offsets of all the field ends. Keeping the rest of Z2 is faster than zeroing it on AMD's processors.
	KMOVQ         AX, K1
	VMOVDQA64     Z13, Z2
	VPCOMPRESSB   Z13, K1, Z2
	VPBROADCASTW  CX, Z4
	ADDQ          $64, CX
	NOTE_WIDE(Y2, 0)
	CMPL          R8, $32
	JLE           next
	VEXTRACTI64X4 $1, Z2, Y2
	NOTE_WIDE(Y2, 1)
	JMP           next

fields:
	NOTE(0)
	NOTE(1)
	NOTE(2)
	NOTE(3)
	NOTE(4)
	NOTE(5)
	NOTE(6)
	NOTE(7)
	NOTE(8)
	NOTE(9)
	NOTE(10)
	NOTE(11)
	NOTE(12)
	NOTE(13)
	LEAQ 28(R11), R11
	JNE  fields
	ADDQ $64, CX
	JMP  next

done:
	VZEROUPPER
	MOVQ R13, rows+48(FP)
	RET
