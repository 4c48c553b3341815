#include "textflag.h"

// Each kind of white space stands at the index of its own low four bits. So a byte is white space if it finds itself.
DATA spaces<>+0(SB)/8, $0x0000000000000020
DATA spaces<>+8(SB)/8, $0x00000d0c0b0a0900
GLOBL spaces<>(SB), RODATA|NOPTR, $16

// func Spaces(text string) uint64
//
// It loads 64 bytes whatever the length, as a branch on that would be mispredicted, but never enters a page that
// holds none of the text: near a page's end, a short text is loaded with the bytes before it.
TEXT ·Spaces(SB), NOSPLIT, $0-24
	CMPB  ·vectors(SB), $0
	JEQ   plain
	MOVQ  text_base+0(FP), SI
	MOVQ  text_len+8(FP), DX
	MOVQ  $-1, R8
	TESTQ DX, DX
	JEQ   done

	// R8 is the bits beyond the end, and CX how far before the text the load starts.
	SHLXQ   DX, R8, R8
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
	VBROADCASTI128 spaces<>(SB), Y0
	VPSHUFB        (SI), Y0, Y1
	VPSHUFB        32(SI), Y0, Y2
	VPCMPEQB       (SI), Y1, Y1
	VPCMPEQB       32(SI), Y2, Y2
	VPMOVMSKB      Y1, AX
	VPMOVMSKB      Y2, BX
	VZEROUPPER
	SHLQ           $32, BX
	ORQ            BX, AX
	SHRXQ          CX, AX, AX
	ORQ            AX, R8

done:
	MOVQ R8, ret+16(FP)
	RET

plain:
	JMP ·plainSpaces(SB)

// NOTE stores the position of the lowest bit of AX as the nth end from DI, and clears that bit.
#define NOTE(n) \
	TZCNTQ AX, BX;        \
	ADDL   CX, BX;        \
	MOVW   BX, (2*n)(DI); \
	BLSRQ  AX, AX

// func lineEnds(data []byte, ends *Ends) int
//
// The length of data is a multiple of 64, and not 0. Ends are stored four at a time whether there are so many or not,
// which saves a mispredicted branch for each.
TEXT ·lineEnds(SB), NOSPLIT, $0-40
	MOVQ         data_base+0(FP), SI
	MOVQ         data_len+8(FP), DX
	MOVQ         ends+24(FP), DI
	LEAQ         (2*(256-64))(DI), R8 // up to here, the ends of any 64 bytes fit
	MOVL         $0x0a, AX
	VMOVD        AX, X0
	VPBROADCASTB X0, Y0
	XORL         CX, CX

window:
	VPCMPEQB  (SI)(CX*1), Y0, Y1
	VPCMPEQB  32(SI)(CX*1), Y0, Y2
	VPMOVMSKB Y1, AX
	VPMOVMSKB Y2, BX
	SHLQ      $32, BX
	ORQ       BX, AX
	POPCNTQ   AX, R9
	LEAQ      (DI)(R9*2), R9

four:
	NOTE(0)
	NOTE(1)
	NOTE(2)
	NOTE(3)
	LEAQ 8(DI), DI
	JNE  four

	MOVQ R9, DI
	ADDQ $64, CX
	CMPQ DI, R8
	JHI  done
	CMPQ CX, DX
	JLT  window

done:
	VZEROUPPER
	SUBQ ends+24(FP), DI
	SHRQ $1, DI
	MOVQ DI, ret+32(FP)
	RET
