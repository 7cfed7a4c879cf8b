// AVX2 forms of the commonest instructions and of the loops in portable.go. A row is four vectors.
// Each routine reads a vector of all its sources before it writes that vector of the result.

#include "go_asm.h"
#include "textflag.h"

DATA laneBits<>+0(SB)/8, $0x0000000200000001
DATA laneBits<>+8(SB)/8, $0x0000000800000004
DATA laneBits<>+16(SB)/8, $0x0000002000000010
DATA laneBits<>+24(SB)/8, $0x0000008000000040
GLOBL laneBits<>(SB), RODATA|NOPTR, $32

DATA wordOffsets<>+0(SB)/8, $0x0000000400000000
DATA wordOffsets<>+8(SB)/8, $0x0000000c00000008
DATA wordOffsets<>+16(SB)/8, $0x0000001400000010
DATA wordOffsets<>+24(SB)/8, $0x0000001c00000018
GLOBL wordOffsets<>(SB), RODATA|NOPTR, $32

#define EACH(STEP) STEP(0); STEP(32); STEP(64); STEP(96)
#define DONE VZEROUPPER; RET

// OP is the body of a vectorOp. It puts d, a, b and c in DI, AX, BX and CX, all ones in Y15, and
// the GPU's NaN in Y14.
#define ARGS MOVQ d+0(FP), DI; MOVQ a+8(FP), AX; MOVQ b+16(FP), BX; MOVQ c+24(FP), CX; VPCMPEQD Y15, Y15, Y15; VPSRLD $1, Y15, Y14
#define OP(STEP) ARGS; EACH(STEP); DONE

// The moves of a tile have its next row in DI, and the bytes to the one after in DX.
#define TILE MOVQ corner+0(FP), DI; MOVQ stride+8(FP), DX; SHLQ $2, DX

#define A(o) VMOVDQU o(AX), Y0
#define OUT(o) VMOVDQU Y0, o(DI)
#define OUT64(o) VMOVDQU Y0, o(DI); VMOVDQU Y1, (128+o)(DI)
#define OUTF(o) VCMPPS $3, Y0, Y0, Y1; VBLENDVPS Y1, Y14, Y0, Y0; OUT(o)

#define BINARY(I, o) A(o); I o(BX), Y0, Y0; OUT(o)
#define BINARYF(I, o) A(o); I o(BX), Y0, Y0; OUTF(o)
#define BINARY64(I, o) A(o); VMOVDQU (128+o)(AX), Y1; I o(BX), Y0, Y0; I (128+o)(BX), Y1, Y1; OUT64(o)
#define OP2(FORM, I) ARGS; FORM(I, 0); FORM(I, 32); FORM(I, 64); FORM(I, 96); DONE

// LANES turns the next eight bits of the mask in Y13 into a vector mask in Y2.
#define MASK(from) VPBROADCASTD from, Y13; VMOVDQU laneBits<>(SB), Y12
#define LANES VPAND Y12, Y13, Y2; VPCMPEQD Y12, Y2, Y2; VPSRLD $8, Y13, Y13

// BITS collects a vector mask in Y0 into DX. A comparison is made in Y0, and its result is DX ^ flip.
#define BITS(o) VMOVMSKPS Y0, R8; SHLL $(o/4), R8; ORL R8, DX
#define COMPARE(STEP, flip) ARGS; XORL DX, DX; EACH(STEP); XORL $flip, DX; MOVL DX, (DI); DONE

// ABOVE sets m where x > y as unsigned numbers.
#define ABOVE(x, y, m) VPMINUD x, y, m; VPCMPEQD x, m, m; VPXOR Y15, m, m

// PRODUCT leaves the 64-bit products of a and b in Y0 and Y1.
#define PRODUCT(I, o) \
	A(o); VMOVDQU o(BX), Y1; I Y0, Y1, Y2; \
	VPSRLQ $32, Y0, Y0; VPSRLQ $32, Y1, Y1; I Y0, Y1, Y3; \
	VPSLLQ $32, Y3, Y0; VPBLENDD $0x55, Y2, Y0, Y0; \
	VPSRLQ $32, Y2, Y1; VPBLENDD $0xaa, Y3, Y1, Y1
#define WIDE(I, o) PRODUCT(I, o); OUT64(o)
#define HIGH(I, o) PRODUCT(I, o); VMOVDQU Y1, o(DI)

// QUOTIENT divides in doubles, which is exact for 32-bit integers. Y3 marks division by zero.
#define QUOTIENT(o) \
	VCVTDQ2PD o(AX), Y0; VCVTDQ2PD o(BX), Y2; VDIVPD Y2, Y0, Y0; VCVTTPD2DQY Y0, X0; \
	VCVTDQ2PD (16+o)(AX), Y1; VCVTDQ2PD (16+o)(BX), Y2; VDIVPD Y2, Y1, Y1; VCVTTPD2DQY Y1, X1; \
	VINSERTI128 $1, X1, Y0, Y0; VPXOR Y3, Y3, Y3; VPCMPEQD o(BX), Y3, Y3

// EXTREME is min or max as on a GPU: a NaN loses to a number, and -0 is below +0.
#define EXTREME(I, ZEROS, o) \
	A(o); VMOVDQU o(BX), Y1; \
	VCMPPS $3, Y0, Y0, Y2; VBLENDVPS Y2, Y1, Y0, Y0; \
	VCMPPS $3, Y1, Y1, Y2; VBLENDVPS Y2, Y0, Y1, Y1; \
	I Y0, Y1, Y2; I Y1, Y0, Y0; ZEROS Y2, Y0, Y0; OUTF(o)

#define MOV32(o) A(o); OUT(o)
#define MOV64(o) A(o); VMOVDQU (128+o)(AX), Y1; OUT64(o)
#define NEG32(o) VPXOR Y0, Y0, Y0; VPSUBD o(AX), Y0, Y0; OUT(o)
#define ABS32(o) VPABSD o(AX), Y0; OUT(o)
#define NOT32(o) VPXOR o(AX), Y15, Y0; OUT(o)
#define MAD32(o) A(o); VPMULLD o(BX), Y0, Y0; VPADDD o(CX), Y0, Y0; OUT(o)
#define DIVS32(o) QUOTIENT(o); VPOR Y3, Y0, Y0; OUT(o)
#define REMS32(o) QUOTIENT(o); VPMULLD o(BX), Y0, Y1; A(o); VPSUBD Y1, Y0, Y0; VPOR Y3, Y0, Y0; OUT(o)
#define ADD64(o) \
	VMOVDQU o(AX), Y2; VPADDD o(BX), Y2, Y0; ABOVE(Y2, Y0, Y3); \
	VMOVDQU (128+o)(AX), Y1; VPADDD (128+o)(BX), Y1, Y1; VPSUBD Y3, Y1, Y1; OUT64(o)
#define SUB64(o) \
	VMOVDQU o(AX), Y2; VPSUBD o(BX), Y2, Y0; ABOVE(Y0, Y2, Y3); \
	VMOVDQU (128+o)(AX), Y1; VPSUBD (128+o)(BX), Y1, Y1; VPADDD Y3, Y1, Y1; OUT64(o)
#define MUL64(o) \
	PRODUCT(VPMULUDQ, o); VMOVDQU o(AX), Y2; VPMULLD (128+o)(BX), Y2, Y2; VPADDD Y2, Y1, Y1; \
	VMOVDQU o(BX), Y2; VPMULLD (128+o)(AX), Y2, Y2; VPADDD Y2, Y1, Y1; OUT64(o)

// A shift by 32 or more, or by a negative count, gives 0, so the three parts can simply be joined.
#define SHL64(o) \
	VPSRLD $31, Y15, Y5; VPSLLD $5, Y5, Y5; VMOVDQU o(BX), Y4; A(o); VMOVDQU (128+o)(AX), Y1; VPSLLVD Y4, Y1, Y1; \
	VPSUBD Y4, Y5, Y2; VPSRLVD Y2, Y0, Y2; VPOR Y2, Y1, Y1; \
	VPSUBD Y5, Y4, Y2; VPSLLVD Y2, Y0, Y2; VPOR Y2, Y1, Y1; VPSLLVD Y4, Y0, Y0; OUT64(o)
#define ZEXT32(o) A(o); VPXOR Y1, Y1, Y1; OUT64(o)
#define SEXT32(o) A(o); VPSRAD $31, Y0, Y1; OUT64(o)
#define LOW16(o) VPSRLD $16, Y15, Y0; VPAND o(AX), Y0, Y0
#define ZEXT16(o) LOW16(o); OUT(o)
#define ZEXT16TO64(o) LOW16(o); VPXOR Y1, Y1, Y1; OUT64(o)
#define PACK16(o) VMOVDQU o(BX), Y1; VPSLLD $16, Y1, Y1; LOW16(o); VPOR Y1, Y0, Y0; OUT(o)
#define PACK32(o) A(o); VMOVDQU o(BX), Y1; OUT64(o)
#define CHOOSE(o, y) VMOVDQU (o)(BX), y; VBLENDVPS Y2, (o)(AX), y, y
#define SELECT32(o) LANES; CHOOSE(o, Y0); OUT(o)
#define SELECT64(o) LANES; CHOOSE(o, Y0); CHOOSE(128+o, Y1); OUT64(o)

#define EQ32(o) A(o); VPCMPEQD o(BX), Y0, Y0; BITS(o)
#define EQ64(o) A(o); VPCMPEQD o(BX), Y0, Y0; VMOVDQU (128+o)(AX), Y1; VPCMPEQD (128+o)(BX), Y1, Y1; VPAND Y1, Y0, Y0; BITS(o)
#define GTS32(o) A(o); VPCMPGTD o(BX), Y0, Y0; BITS(o)
#define LTS32(o) VMOVDQU o(BX), Y0; VPCMPGTD o(AX), Y0, Y0; BITS(o)
#define GEU32(o) A(o); VPMAXUD o(BX), Y0, Y1; VPCMPEQD Y1, Y0, Y0; BITS(o)
#define LEU32(o) A(o); VPMINUD o(BX), Y0, Y1; VPCMPEQD Y1, Y0, Y0; BITS(o)
#define LTF32(o) A(o); VCMPPS $0x11, o(BX), Y0, Y0; BITS(o)
#define LEF32(o) A(o); VCMPPS $0x12, o(BX), Y0, Y0; BITS(o)
#define GEF32(o) A(o); VCMPPS $0x1d, o(BX), Y0, Y0; BITS(o)
#define GTF32(o) A(o); VCMPPS $0x1e, o(BX), Y0, Y0; BITS(o)

#define FMAF32(o) VMOVDQU o(CX), Y0; VMOVDQU o(AX), Y1; VFMADD231PS o(BX), Y1, Y0; OUTF(o)
#define MINF32(o) EXTREME(VMINPS, VPOR, o)
#define MAXF32(o) EXTREME(VMAXPS, VPAND, o)
#define INTTOSINGLE(o) VCVTDQ2PS o(AX), Y0; OUT(o)
#define HALFTOSINGLE(o) LOW16(o); VEXTRACTI128 $1, Y0, X1; VPACKUSDW X1, X0, X0; VCVTPH2PS X0, Y0; OUTF(o)
#define SINGLETOHALF(o) A(o); VCMPPS $3, Y0, Y0, Y1; VBLENDVPS Y1, Y14, Y0, Y0; VCVTPS2PH $0, Y0, X0; VPMOVZXWD X0, Y0; OUT(o)

#define EQ16(o) A(o); VPXOR o(BX), Y0, Y0; VPSLLD $16, Y0, Y0; VPXOR Y1, Y1, Y1; VPCMPEQD Y1, Y0, Y0; BITS(o)

// DOUBLES joins the halves of eight doubles into two vectors, and OUTD parts those in Y0 and Y1 again.
#define DOUBLES(o, r, x, y) VMOVDQU o(r), y; VPUNPCKLDQ (128+o)(r), y, x; VPUNPCKHDQ (128+o)(r), y, y
#define OUTD(o) VSHUFPS $0x88, Y1, Y0, Y2; VSHUFPS $0xdd, Y1, Y0, Y1; VMOVDQU Y2, o(DI); VMOVDQU Y1, (128+o)(DI)
#define BINARYD(I, o) DOUBLES(o, AX, Y0, Y1); DOUBLES(o, BX, Y2, Y3); I Y2, Y0, Y0; I Y3, Y1, Y1; OUTD(o)
#define SUBF64(o) \
	DOUBLES(o, AX, Y0, Y1); DOUBLES(o, BX, Y2, Y3); VPSLLQ $63, Y15, Y4; VPXOR Y4, Y2, Y2; VPXOR Y4, Y3, Y3; \
	VADDPD Y2, Y0, Y0; VADDPD Y3, Y1, Y1; OUTD(o)
#define SQRTF64(o) DOUBLES(o, AX, Y0, Y1); VSQRTPD Y0, Y0; VSQRTPD Y1, Y1; OUTD(o)
#define FMAF64(o) \
	DOUBLES(o, CX, Y0, Y1); DOUBLES(o, AX, Y2, Y3); DOUBLES(o, BX, Y4, Y5); \
	VFMADD231PD Y4, Y2, Y0; VFMADD231PD Y5, Y3, Y1; OUTD(o)
#define TESTD(test, o) \
	DOUBLES(o, AX, Y0, Y1); DOUBLES(o, BX, Y2, Y3); VCMPPD $test, Y2, Y0, Y0; VCMPPD $test, Y3, Y1, Y1; \
	VSHUFPS $0x88, Y1, Y0, Y0; BITS(o)
#define COMPARE2(FORM, test) ARGS; XORL DX, DX; FORM(test, 0); FORM(test, 32); FORM(test, 64); FORM(test, 96); MOVL DX, (DI); DONE

TEXT ·mov32(SB), NOSPLIT, $0-32
	OP(MOV32)
TEXT ·mov64(SB), NOSPLIT, $0-32
	OP(MOV64)
TEXT ·neg32(SB), NOSPLIT, $0-32
	OP(NEG32)
TEXT ·abs32(SB), NOSPLIT, $0-32
	OP(ABS32)
TEXT ·not32(SB), NOSPLIT, $0-32
	OP(NOT32)
TEXT ·mad32(SB), NOSPLIT, $0-32
	OP(MAD32)
TEXT ·divS32(SB), NOSPLIT, $0-32
	OP(DIVS32)
TEXT ·remS32(SB), NOSPLIT, $0-32
	OP(REMS32)
TEXT ·add64(SB), NOSPLIT, $0-32
	OP(ADD64)
TEXT ·sub64(SB), NOSPLIT, $0-32
	OP(SUB64)
TEXT ·mul64(SB), NOSPLIT, $0-32
	OP(MUL64)
TEXT ·shl64(SB), NOSPLIT, $0-32
	OP(SHL64)
TEXT ·zeroExtend32(SB), NOSPLIT, $0-32
	OP(ZEXT32)
TEXT ·signExtend32(SB), NOSPLIT, $0-32
	OP(SEXT32)
TEXT ·zeroExtend16(SB), NOSPLIT, $0-32
	OP(ZEXT16)
TEXT ·zeroExtend16To64(SB), NOSPLIT, $0-32
	OP(ZEXT16TO64)
TEXT ·pack16(SB), NOSPLIT, $0-32
	OP(PACK16)
TEXT ·pack32(SB), NOSPLIT, $0-32
	OP(PACK32)
TEXT ·fmaF32(SB), NOSPLIT, $0-32
	OP(FMAF32)
TEXT ·minF32(SB), NOSPLIT, $0-32
	OP(MINF32)
TEXT ·maxF32(SB), NOSPLIT, $0-32
	OP(MAXF32)
TEXT ·intToSingle(SB), NOSPLIT, $0-32
	OP(INTTOSINGLE)
TEXT ·halfToSingle(SB), NOSPLIT, $0-32
	OP(HALFTOSINGLE)
TEXT ·singleToHalf(SB), NOSPLIT, $0-32
	OP(SINGLETOHALF)
TEXT ·add32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPADDD)
TEXT ·sub32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPSUBD)
TEXT ·mul32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPMULLD)
TEXT ·minS32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPMINSD)
TEXT ·minU32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPMINUD)
TEXT ·maxS32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPMAXSD)
TEXT ·maxU32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPMAXUD)
TEXT ·and32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPAND)
TEXT ·or32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPOR)
TEXT ·xor32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPXOR)
TEXT ·shl32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPSLLVD)
TEXT ·shrU32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPSRLVD)
TEXT ·shrS32(SB), NOSPLIT, $0-32
	OP2(BINARY, VPSRAVD)
TEXT ·addF32(SB), NOSPLIT, $0-32
	OP2(BINARYF, VADDPS)
TEXT ·subF32(SB), NOSPLIT, $0-32
	OP2(BINARYF, VSUBPS)
TEXT ·mulF32(SB), NOSPLIT, $0-32
	OP2(BINARYF, VMULPS)
TEXT ·divF32(SB), NOSPLIT, $0-32
	OP2(BINARYF, VDIVPS)
TEXT ·and64(SB), NOSPLIT, $0-32
	OP2(BINARY64, VPAND)
TEXT ·or64(SB), NOSPLIT, $0-32
	OP2(BINARY64, VPOR)
TEXT ·mulHiS32(SB), NOSPLIT, $0-32
	OP2(HIGH, VPMULDQ)
TEXT ·mulHiU32(SB), NOSPLIT, $0-32
	OP2(HIGH, VPMULUDQ)
TEXT ·mulWideS32(SB), NOSPLIT, $0-32
	OP2(WIDE, VPMULDQ)
TEXT ·mulWideU32(SB), NOSPLIT, $0-32
	OP2(WIDE, VPMULUDQ)
TEXT ·select32(SB), NOSPLIT, $0-32
	ARGS; MASK((CX)); EACH(SELECT32); DONE
TEXT ·select64(SB), NOSPLIT, $0-32
	ARGS; MASK((CX)); EACH(SELECT64); DONE
TEXT ·eq32(SB), NOSPLIT, $0-32
	COMPARE(EQ32, 0)
TEXT ·ne32(SB), NOSPLIT, $0-32
	COMPARE(EQ32, -1)
TEXT ·eq64(SB), NOSPLIT, $0-32
	COMPARE(EQ64, 0)
TEXT ·ne64(SB), NOSPLIT, $0-32
	COMPARE(EQ64, -1)
TEXT ·gtS32(SB), NOSPLIT, $0-32
	COMPARE(GTS32, 0)
TEXT ·leS32(SB), NOSPLIT, $0-32
	COMPARE(GTS32, -1)
TEXT ·ltS32(SB), NOSPLIT, $0-32
	COMPARE(LTS32, 0)
TEXT ·geS32(SB), NOSPLIT, $0-32
	COMPARE(LTS32, -1)
TEXT ·geU32(SB), NOSPLIT, $0-32
	COMPARE(GEU32, 0)
TEXT ·ltU32(SB), NOSPLIT, $0-32
	COMPARE(GEU32, -1)
TEXT ·leU32(SB), NOSPLIT, $0-32
	COMPARE(LEU32, 0)
TEXT ·gtU32(SB), NOSPLIT, $0-32
	COMPARE(LEU32, -1)
TEXT ·ltF32(SB), NOSPLIT, $0-32
	COMPARE(LTF32, 0)
TEXT ·leF32(SB), NOSPLIT, $0-32
	COMPARE(LEF32, 0)
TEXT ·gtF32(SB), NOSPLIT, $0-32
	COMPARE(GTF32, 0)
TEXT ·geF32(SB), NOSPLIT, $0-32
	COMPARE(GEF32, 0)
TEXT ·eq16(SB), NOSPLIT, $0-32
	COMPARE(EQ16, 0)
TEXT ·ne16(SB), NOSPLIT, $0-32
	COMPARE(EQ16, -1)
TEXT ·ltF64(SB), NOSPLIT, $0-32
	COMPARE2(TESTD, 0x11)
TEXT ·leF64(SB), NOSPLIT, $0-32
	COMPARE2(TESTD, 0x12)
TEXT ·gtF64(SB), NOSPLIT, $0-32
	COMPARE2(TESTD, 0x1e)
TEXT ·geF64(SB), NOSPLIT, $0-32
	COMPARE2(TESTD, 0x1d)
TEXT ·addF64(SB), NOSPLIT, $0-32
	OP2(BINARYD, VADDPD)
TEXT ·subF64(SB), NOSPLIT, $0-32
	OP(SUBF64)
TEXT ·mulF64(SB), NOSPLIT, $0-32
	OP2(BINARYD, VMULPD)
TEXT ·divF64(SB), NOSPLIT, $0-32
	OP2(BINARYD, VDIVPD)
TEXT ·sqrtF64(SB), NOSPLIT, $0-32
	OP(SQRTF64)
TEXT ·fmaF64(SB), NOSPLIT, $0-32
	OP(FMAF64)

#define BLEND(o) LANES; VMOVDQU o(DI), Y0; VBLENDVPS Y2, o(AX), Y0, Y0; OUT(o)
TEXT ·blendAVX(SB), NOSPLIT, $0-20
	MOVQ  d+0(FP), DI
	MOVQ  a+8(FP), AX
	MOVL  lanes+16(FP), DX
	VMOVD DX, X13
	MASK(X13)
	EACH(BLEND)
	DONE

#define BROADCAST(o) LANES; VMOVDQU o(DI), Y0; VBLENDVPS Y2, Y1, Y0, Y0; OUT(o)
TEXT ·broadcastAVX(SB), NOSPLIT, $0-16
	MOVQ         d+0(FP), DI
	MOVL         value+8(FP), AX
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1
	MOVL         lanes+12(FP), DX
	VMOVD        DX, X13
	MASK(X13)
	EACH(BROADCAST)
	DONE

#define FIT(o) \
	VPADDD o(AX), Y9, Y1; VPCMPEQD o(BX), Y8, Y0; \
	VPMINUD Y10, Y1, Y2; VPCMPEQD Y1, Y2, Y2; VPAND Y2, Y0, Y0; \
	VPADDD Y11, Y1, Y2; VPAND Y12, Y2, Y2; VPCMPEQD Y13, Y2, Y2; VPAND Y2, Y0, Y0; \
	BITS(o); VPAND Y1, Y0, Y0; OUT(o)
TEXT ·fitAVX(SB), NOSPLIT, $0-36
	MOVQ         offsets+0(FP), DI
	MOVQ         lo+8(FP), AX
	MOVQ         hi+16(FP), BX
	MOVQ         b+24(FP), CX
	VPBROADCASTD 0(CX), Y8
	VPBROADCASTD 4(CX), Y9
	VPBROADCASTD 8(CX), Y10
	VPBROADCASTD 12(CX), Y11
	VPBROADCASTD 16(CX), Y12
	VPXOR        Y13, Y13, Y13
	XORL         DX, DX
	EACH(FIT)
	MOVL         DX, lanes+32(FP)
	DONE

// The gathers load lane by lane, which on many processors beats VPGATHERDD. SI is the data and BX the offsets.
#define FETCH1(o, y) MOVL (o)(BX), AX; VPBROADCASTD (SI)(AX*1), y
#define PAIR1(o, bit, y) FETCH1(o, y); FETCH1(o+4, Y4); VPBLENDD $(2*bit), Y4, y, y
#define SCATTERED(o) \
	PAIR1(o, 1, Y0); PAIR1(o+8, 4, Y1); PAIR1(o+16, 16, Y2); PAIR1(o+24, 64, Y3); \
	VPBLENDD $0x0c, Y1, Y0, Y0; VPBLENDD $0xc0, Y3, Y2, Y2; VPBLENDD $0xf0, Y2, Y0, Y0

// gather1 takes eight lanes at a time. Most often they read neighbouring words, or all the same one.
TEXT ·gather1(SB), NOSPLIT, $0-24
	MOVQ out+0(FP), DI
	MOVQ data+8(FP), SI
	MOVQ offsets+16(FP), BX
	LEAQ 128(BX), DX

eight:
	MOVL         (BX), AX
	VPBROADCASTD (BX), Y1
	VPCMPEQD     (BX), Y1, Y2
	VMOVMSKPS    Y2, CX
	CMPL         CX, $0xff
	JEQ          same
	VPADDD       wordOffsets<>(SB), Y1, Y1
	VPCMPEQD     (BX), Y1, Y2
	VMOVMSKPS    Y2, CX
	CMPL         CX, $0xff
	JEQ          neighbours
	SCATTERED(0)
	JMP          next

same:
	VPBROADCASTD (SI)(AX*1), Y0
	JMP          next

neighbours:
	VMOVDQU (SI)(AX*1), Y0

next:
	OUT(0)
	ADDQ $32, DI
	ADDQ $32, BX
	CMPQ BX, DX
	JNE  eight
	DONE

#define WINDOW(o) A(o); VPBROADCASTD o(AX), Y1; VPSUBD Y1, Y0, Y0; VPOR Y0, Y2, Y2; VPSRLD $2, Y0, Y0; OUT(o)
TEXT ·windowsAVX(SB), NOSPLIT, $0-17
	MOVQ         words+0(FP), DI
	MOVQ         offsets+8(FP), AX
	VPXOR        Y2, Y2, Y2
	EACH(WINDOW)
	VPBROADCASTD wordOffsets<>+28(SB), Y1
	VPTEST       Y2, Y1
	SETCS        ret+16(FP)
	DONE

#define PICK(o) MOVL (burstSpan_span+span_offsets+o)(AX), CX; VMOVDQU (burstSpan_words+o)(AX), Y0; VPERMD (SI)(CX*1), Y0, Y0; OUT(o)
#define OPERAND(field, base, r) MOVL field(R8), r; ADDQ base, r
TEXT ·fusedAVX(SB), NOSPLIT, $0-32
	MOVQ     ops+0(FP), R8
	MOVQ     n+8(FP), R9
	MOVQ     rows+16(FP), R10
	MOVQ     bursts+24(FP), R11
	VPCMPEQD Y15, Y15, Y15
	VPSRLD   $1, Y15, Y14

operation:
	OPERAND(fusedOp_d, R10, DI)
	MOVL  fusedOp_skip(R8), SI
	TESTL SI, SI
	JS    multiply
	OPERAND(fusedOp_a, R11, AX)
	ADDQ  (burstSpan_span+span_data)(AX), SI
	EACH(PICK)
	JMP   next

multiply:
	OPERAND(fusedOp_a, R10, AX)
	OPERAND(fusedOp_b, R10, BX)
	OPERAND(fusedOp_c, R10, CX)
	EACH(FMAF32)

next:
	ADDQ $fusedOp__size, R8
	DECQ R9
	JNZ  operation
	DONE

#define FETCH2(o, y) MOVL (o)(BX), AX; VPBROADCASTQ (SI)(AX*1), y
#define QUAD2(o, y) \
	FETCH2(o, y); FETCH2(o+4, Y4); VPBLENDD $0x0c, Y4, y, y; \
	FETCH2(o+16, Y4); FETCH2(o+20, Y5); VPBLENDD $0xc0, Y5, Y4, Y4; VPBLENDD $0xf0, Y4, y, y
#define GATHER2(o) \
	QUAD2(o, Y0); QUAD2(o+8, Y1); \
	VSHUFPS $0x88, Y1, Y0, Y2; VMOVDQU Y2, o(R8); VSHUFPS $0xdd, Y1, Y0, Y2; VMOVDQU Y2, o(R9)
TEXT ·gather2(SB), NOSPLIT, $0-24
	MOVQ out+0(FP), DI
	MOVQ data+8(FP), SI
	MOVQ offsets+16(FP), BX
	MOVQ 0(DI), R8
	MOVQ 8(DI), R9
	EACH(GATHER2)
	DONE

#define FETCH4(o, x, y) MOVL (o)(BX), AX; VMOVDQU (SI)(AX*1), x; MOVL (o+16)(BX), AX; VINSERTI128 $1, (SI)(AX*1), y, y
#define GATHER4(o) \
	FETCH4(o, X0, Y0); FETCH4(o+4, X1, Y1); FETCH4(o+8, X2, Y2); FETCH4(o+12, X3, Y3); \
	VUNPCKLPS Y1, Y0, Y4; VUNPCKHPS Y1, Y0, Y5; VUNPCKLPS Y3, Y2, Y6; VUNPCKHPS Y3, Y2, Y7; \
	VUNPCKLPD Y6, Y4, Y0; VMOVDQU Y0, o(R8); VUNPCKHPD Y6, Y4, Y0; VMOVDQU Y0, o(R9); \
	VUNPCKLPD Y7, Y5, Y0; VMOVDQU Y0, o(R10); VUNPCKHPD Y7, Y5, Y0; VMOVDQU Y0, o(R11)
TEXT ·gather4(SB), NOSPLIT, $0-24
	MOVQ out+0(FP), DI
	MOVQ data+8(FP), SI
	MOVQ offsets+16(FP), BX
	MOVQ 0(DI), R8
	MOVQ 8(DI), R9
	MOVQ 16(DI), R10
	MOVQ 24(DI), R11
	EACH(GATHER4)
	DONE

// ROWS does something for each of eight rows that lie step bytes apart from R8.
#define ROWS(DO, step) DO(Y0, step); DO(Y1, step); DO(Y2, step); DO(Y3, step); DO(Y4, step); DO(Y5, step); DO(Y6, step); DO(Y7, step)
#define LOADROW(y, step) VMOVUPS (R8), y; ADDQ step, R8
#define STOREROW(y, step) VMOVUPS y, (R8); ADDQ step, R8
#define ADDROW(y, step) VBROADCASTSS (R8), Y9; VFMADD231PS Y8, Y9, y; ADDQ step, R8
TEXT ·multiply8x8(SB), NOSPLIT, $0-40
	MOVQ c+0(FP), DI
	MOVQ a+8(FP), AX
	MOVQ b+16(FP), BX
	MOVQ k+24(FP), CX
	MOVQ n+32(FP), DX
	SHLQ $2, DX
	LEAQ (CX*4), SI
	MOVQ DI, R8
	ROWS(LOADROW, DX)

column:
	VMOVUPS (BX), Y8
	MOVQ    AX, R8
	ROWS(ADDROW, SI)
	ADDQ    $4, AX
	ADDQ    DX, BX
	DECQ    CX
	JNZ     column
	MOVQ    DI, R8
	ROWS(STOREROW, DX)
	DONE

#define LOWBITS(o) A(o); VPSLLD $31, Y0, Y0; BITS(o)
TEXT ·lowBitsAVX(SB), NOSPLIT, $0-12
	MOVQ r+0(FP), AX
	XORL DX, DX
	EACH(LOWBITS)
	MOVL DX, lanes+8(FP)
	DONE

// In SHUFFLE, Y8 holds the lanes' numbers, Y9 to Y11 the pattern, Y12 31, Y13 8, and Y14 all ones for up.
#define SHUFFLE(o) \
	VPAND (128+o)(AX), Y12, Y1; VMOVDQU (256+o)(AX), Y2; VPSRLD $8, Y2, Y3; \
	VPANDN Y2, Y3, Y2; VPAND Y8, Y3, Y4; VPOR Y4, Y2, Y2; VPAND Y12, Y2, Y2; \
	VPANDN Y9, Y3, Y3; VPANDN Y8, Y3, Y0; VPOR Y10, Y3, Y3; VPAND Y1, Y3, Y3; VPXOR Y3, Y0, Y0; \
	VPSIGND Y11, Y1, Y1; VPADDD Y1, Y0, Y0; \
	VPCMPGTD Y2, Y0, Y3; VPCMPGTD Y0, Y2, Y4; VBLENDVPS Y14, Y4, Y3, Y3; \
	VBLENDVPS Y3, Y8, Y0, Y0; VPAND Y12, Y0, Y0; VMOVDQU Y0, o(BX); \
	VPANDN Y12, Y3, Y3; VPSRLD $4, Y3, Y3; VMOVDQU Y3, (128+o)(DI); \
	VPERMD (AX), Y0, Y1; VPERMD 32(AX), Y0, Y2; VPERMD 64(AX), Y0, Y3; VPERMD 96(AX), Y0, Y4; \
	VPSLLD $28, Y0, Y5; VBLENDVPS Y5, Y2, Y1, Y1; VBLENDVPS Y5, Y4, Y3, Y3; \
	VPSLLD $27, Y0, Y5; VBLENDVPS Y5, Y3, Y1, Y0; OUT(o); VPADDD Y13, Y8, Y8
TEXT ·shuffleAVX(SB), NOSPLIT, $0-32
	MOVQ         out+0(FP), DI
	MOVQ         from+8(FP), BX
	MOVQ         in+16(FP), AX
	MOVQ         p+24(FP), CX
	VMOVDQU      wordOffsets<>(SB), Y8
	VPSRLD       $2, Y8, Y8
	VPBROADCASTD 0(CX), Y9
	VPBROADCASTD 4(CX), Y10
	VPBROADCASTD 8(CX), Y11
	VPSRAD       $31, Y11, Y14
	VPCMPEQD     Y12, Y12, Y12
	VPSRLD       $31, Y12, Y13
	VPSLLD       $3, Y13, Y13
	VPSRLD       $27, Y12, Y12
	EACH(SHUFFLE)
	DONE

#define PUTROW(y) VMOVDQU y, (DI); ADDQ DX, DI
#define WIDEN(x) VCVTPH2PS x, Y15; PUTROW(Y15)
#define WIDENTWO(o) WIDEN(o(AX)); WIDEN((o+16)(AX))
TEXT ·widenTile(SB), NOSPLIT, $0-24
	TILE
	MOVQ halves+16(FP), AX
	EACH(WIDENTWO)
	DONE

#define ZIP16(o, lo, hi) VMOVDQU o(AX), hi; VPUNPCKLWD (o+16)(AX), hi, lo; VPUNPCKHWD (o+16)(AX), hi, hi
#define ZIP64(a, b) VPUNPCKLQDQ b, a, X10; VPUNPCKHQDQ b, a, X11; WIDEN(X10); WIDEN(X11)
#define FOURCOLUMNS(a, b, c, d) \
	VPUNPCKLDQ b, a, X8; VPUNPCKLDQ d, c, X9; ZIP64(X8, X9); \
	VPUNPCKHDQ b, a, X8; VPUNPCKHDQ d, c, X9; ZIP64(X8, X9)
TEXT ·widenTileTransposed(SB), NOSPLIT, $0-24
	TILE
	MOVQ halves+16(FP), AX
	ZIP16(0, X0, X4)
	ZIP16(32, X1, X5)
	ZIP16(64, X2, X6)
	ZIP16(96, X3, X7)
	FOURCOLUMNS(X0, X1, X2, X3)
	FOURCOLUMNS(X4, X5, X6, X7)
	DONE

#define JOINTWO(o) \
	A(o); VPUNPCKLDQ o(BX), Y0, Y1; VPUNPCKHDQ o(BX), Y0, Y2; \
	VPERM2I128 $0x20, Y2, Y1, Y0; PUTROW(Y0); VPERM2I128 $0x31, Y2, Y1, Y0; PUTROW(Y0)
TEXT ·joinTile(SB), NOSPLIT, $0-32
	TILE
	MOVQ even+16(FP), AX
	MOVQ odd+24(FP), BX
	EACH(JOINTWO)
	DONE

#define PARTTWO(o) \
	VMOVDQU (DI), Y0; VPERM2I128 $0x20, (DI)(DX*1), Y0, Y1; VPERM2I128 $0x31, (DI)(DX*1), Y0, Y2; LEAQ (DI)(DX*2), DI; \
	VSHUFPS $0x88, Y2, Y1, Y0; VMOVDQU Y0, o(AX); VSHUFPS $0xdd, Y2, Y1, Y0; VMOVDQU Y0, o(BX)
TEXT ·partTile(SB), NOSPLIT, $0-32
	TILE
	MOVQ even+16(FP), AX
	MOVQ odd+24(FP), BX
	EACH(PARTTWO)
	DONE
