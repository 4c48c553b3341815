#include "go_asm.h"
#include "textflag.h"

// Field offsets, which are the same in a record and in a slot.
#define HIGH 0
#define LOW 8
#define CELL 16

// func addAndPrefetch(slots []shortSlot, seed uint64, prefetched, filling *[64]shortSlot, prefetchedHomes, fillingHomes *[64]uint32) (missed uint64)
TEXT ·addAndPrefetch(SB), NOSPLIT, $0-72
	MOVQ slots_base+0(FP), BX
	MOVQ prefetched+32(FP), SI
	MOVQ filling+40(FP), DI
	MOVQ prefetchedHomes+48(FP), R8
	MOVQ fillingHomes+56(FP), R9
	MOVQ $const_highMask, R10
	MOVQ $const_golden, R11

	// Loop from the last record to the first, so that the first record's bit ends up lowest in the result, R12.
	MOVQ $(const_batchSize-1), CX
	ADDQ $((const_batchSize-1)*const_shortSlotSize), SI
	ADDQ $((const_batchSize-1)*const_shortSlotSize), DI

record:
	// Compute the filling record's home slot, as ShortKey.home does. Prefetch it and the slot after it.
	MOVQ       LOW(DI), AX
	XORQ       seed+24(FP), AX
	MOVQ       HIGH(DI), DX
	XORQ       R10, DX
	MULQ       DX
	XORQ       DX, AX
	IMULQ      R11, AX
	SHRQ       $32, AX
	IMULQ      slots_len+8(FP), AX
	SHRQ       $32, AX
	IMUL3L     $const_shortSlotSize, AX, AX
	MOVL       AX, (R9)(CX*4)
	PREFETCHT1 (BX)(AX*1)
	PREFETCHT1 (2*const_shortSlotSize-1)(BX)(AX*1)

	// NEGQ sets the carry flag if the prefetched record's key differs from the one in its home slot. Then 0 is added.
	MOVL    (R8)(CX*4), R13
	ADDQ    BX, R13
	MOVQ    LOW(SI), AX
	XORQ    LOW(R13), AX
	MOVQ    HIGH(SI), DX
	XORQ    HIGH(R13), DX
	ORQ     DX, AX
	XORL    DX, DX
	NEGQ    AX
	CMOVQCC CELL(SI), DX
	ADCQ    R12, R12
	ADDQ    DX, CELL(R13)
	JOS     overflow

next:
	SUBQ $const_shortSlotSize, SI
	SUBQ $const_shortSlotSize, DI
	DECQ CX
	JGE  record
	MOVQ R12, missed+64(FP)
	RET

overflow:
	// Take the addition back, and count the record as missed.
	SUBQ DX, CELL(R13)
	ORQ  $1, R12
	JMP  next
