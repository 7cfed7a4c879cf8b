package sim

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/cpu"
)

func init() {
	// Every processor with AVX2 and FMA also has the half-precision conversions.
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return
	}
	blend, broadcast, fit, gather, multiply = blendAVX, broadcastAVX, fitAVX, gatherAVX, multiplyAVX
	shuffle, lowBits, windows, runFused = shuffleAVX, lowBitsAVX, windowsAVX, fusedAVX
	tiles = &tileMoves{widenTile, widenTileTransposed, joinTile, partTile}
	for opcodes, op := range avxOps {
		for opcode := range strings.FieldsSeq(opcodes) {
			vectorOps[opcode] = op
		}
	}
}

var avxOps = map[string]vectorOp{
	"mov.b32 cvt.u32.u64 cvt.s32.s64 cvt.u32.s64 cvt.s32.u64 cvt.u32.u32 cvt.s32.s32": mov32,
	"mov.b64 cvt.u64.u64 cvt.s64.s64":                                                 mov64,

	"add.s32 add.u32": add32, "sub.s32 sub.u32": sub32, "neg.s32": neg32, "abs.s32": abs32,
	"mul.lo.s32 mul.lo.u32": mul32, "mad.lo.s32 mad.lo.u32": mad32,
	"mul.hi.s32": mulHiS32, "mul.hi.u32": mulHiU32, "mul.wide.s32": mulWideS32, "mul.wide.u32": mulWideU32,
	"div.s32": divS32, "rem.s32": remS32,
	"min.s32": minS32, "min.u32": minU32, "max.s32": maxS32, "max.u32": maxU32,
	"and.b32": and32, "or.b32": or32, "xor.b32": xor32, "not.b32": not32,
	"shl.b32": shl32, "shr.u32 shr.b32": shrU32, "shr.s32": shrS32,
	"add.s64 add.u64": add64, "sub.s64 sub.u64": sub64, "mul.lo.s64 mul.lo.u64": mul64,
	"shl.b64": shl64, "and.b64": and64, "or.b64": or64,
	"cvt.u64.u32 cvt.s64.u32": zeroExtend32, "cvt.s64.s32 cvt.u64.s32": signExtend32,
	"cvt.u32.u16 cvt.u16.u32": zeroExtend16, "cvt.u64.u16": zeroExtend16To64, "pack16": pack16, "pack32": pack32,
	"selp.b32 selp.u32 selp.s32 selp.f32": select32, "selp.b64 selp.u64 selp.s64 selp.f64": select64,

	"setp.eq.s32 setp.eq.u32 setp.eq.b32": eq32, "setp.ne.s32 setp.ne.u32 setp.ne.b32": ne32,
	"setp.lt.s32": ltS32, "setp.le.s32": leS32, "setp.gt.s32": gtS32, "setp.ge.s32": geS32,
	"setp.lt.u32": ltU32, "setp.le.u32": leU32, "setp.gt.u32": gtU32, "setp.ge.u32": geU32,
	"setp.eq.s64 setp.eq.u64 setp.eq.b64": eq64, "setp.ne.s64 setp.ne.u64 setp.ne.b64": ne64,
	"setp.lt.f32": ltF32, "setp.le.f32": leF32, "setp.gt.f32": gtF32, "setp.ge.f32": geF32,

	"add.f32 add.rn.f32": addF32, "sub.f32 sub.rn.f32": subF32, "mul.f32 mul.rn.f32": mulF32,
	"div.rn.f32": divF32, "fma.rn.f32": fmaF32, "min.f32": minF32, "max.f32": maxF32,
	"cvt.rn.f32.s32": intToSingle, "cvt.f32.f16": halfToSingle, "cvt.rn.f16.f32": singleToHalf,

	"setp.eq.s16 setp.eq.u16 setp.eq.b16": eq16, "setp.ne.s16 setp.ne.u16 setp.ne.b16": ne16,
	"setp.lt.f64": ltF64, "setp.le.f64": leF64, "setp.gt.f64": gtF64, "setp.ge.f64": geF64,
	"add.f64 add.rn.f64": addF64, "sub.f64 sub.rn.f64": subF64, "mul.f64 mul.rn.f64": mulF64,
	"div.rn.f64": divF64, "sqrt.rn.f64": sqrtF64, "fma.rn.f64": fmaF64,
}

func gatherAVX(out *[4]*row, words int, data []byte, offsets *row) {
	switch words {
	case 1:
		gather1(out[0], &data[0], offsets)
	case 2:
		gather2(out, &data[0], offsets)
	default:
		gather4(out, &data[0], offsets)
	}
}

func multiplyAVX(c, a, b []float32, k, n int) {
	_, _, _ = c[7*n+7], a[8*k-1], b[(k-1)*n+7]
	multiply8x8(&c[0], &a[0], &b[0], k, n)
}

func blendAVX(d, a *row, lanes uint32)
func broadcastAVX(d *row, value, lanes uint32)
func fitAVX(offsets, lo, hi *row, b *bounds) (lanes uint32)
func gather1(out *row, data *byte, offsets *row)
func gather2(out *[4]*row, data *byte, offsets *row)
func gather4(out *[4]*row, data *byte, offsets *row)
func windowsAVX(words, offsets *row) bool
func fusedAVX(ops *fusedOp, n int, rows unsafe.Pointer, bursts *[openBursts]burstSpan)
func widenTile(corner *float32, stride int, halves *row)
func widenTileTransposed(corner *float32, stride int, halves *row)
func joinTile(corner *float32, stride int, even, odd *row)
func partTile(corner *float32, stride int, even, odd *row)
func shuffleAVX(out *[2]row, from *row, in *[3]row, p *shufflePattern)
func lowBitsAVX(r *row) (lanes uint32)
func multiply8x8(c, a, b *float32, k, n int)

func mov32(d, a, b, c *row)
func mov64(d, a, b, c *row)
func neg32(d, a, b, c *row)
func abs32(d, a, b, c *row)
func not32(d, a, b, c *row)
func mad32(d, a, b, c *row)
func divS32(d, a, b, c *row)
func remS32(d, a, b, c *row)
func add64(d, a, b, c *row)
func sub64(d, a, b, c *row)
func mul64(d, a, b, c *row)
func shl64(d, a, b, c *row)
func zeroExtend32(d, a, b, c *row)
func signExtend32(d, a, b, c *row)
func zeroExtend16(d, a, b, c *row)
func zeroExtend16To64(d, a, b, c *row)
func pack16(d, a, b, c *row)
func pack32(d, a, b, c *row)
func fmaF32(d, a, b, c *row)
func minF32(d, a, b, c *row)
func maxF32(d, a, b, c *row)
func intToSingle(d, a, b, c *row)
func halfToSingle(d, a, b, c *row)
func singleToHalf(d, a, b, c *row)
func add32(d, a, b, c *row)
func sub32(d, a, b, c *row)
func mul32(d, a, b, c *row)
func minS32(d, a, b, c *row)
func minU32(d, a, b, c *row)
func maxS32(d, a, b, c *row)
func maxU32(d, a, b, c *row)
func and32(d, a, b, c *row)
func or32(d, a, b, c *row)
func xor32(d, a, b, c *row)
func shl32(d, a, b, c *row)
func shrU32(d, a, b, c *row)
func shrS32(d, a, b, c *row)
func addF32(d, a, b, c *row)
func subF32(d, a, b, c *row)
func mulF32(d, a, b, c *row)
func divF32(d, a, b, c *row)
func and64(d, a, b, c *row)
func or64(d, a, b, c *row)
func mulHiS32(d, a, b, c *row)
func mulHiU32(d, a, b, c *row)
func mulWideS32(d, a, b, c *row)
func mulWideU32(d, a, b, c *row)
func select32(d, a, b, c *row)
func select64(d, a, b, c *row)
func eq32(d, a, b, c *row)
func ne32(d, a, b, c *row)
func eq64(d, a, b, c *row)
func ne64(d, a, b, c *row)
func gtS32(d, a, b, c *row)
func leS32(d, a, b, c *row)
func ltS32(d, a, b, c *row)
func geS32(d, a, b, c *row)
func geU32(d, a, b, c *row)
func ltU32(d, a, b, c *row)
func leU32(d, a, b, c *row)
func gtU32(d, a, b, c *row)
func ltF32(d, a, b, c *row)
func leF32(d, a, b, c *row)
func gtF32(d, a, b, c *row)
func geF32(d, a, b, c *row)
func eq16(d, a, b, c *row)
func ne16(d, a, b, c *row)
func ltF64(d, a, b, c *row)
func leF64(d, a, b, c *row)
func gtF64(d, a, b, c *row)
func geF64(d, a, b, c *row)
func addF64(d, a, b, c *row)
func subF64(d, a, b, c *row)
func mulF64(d, a, b, c *row)
func divF64(d, a, b, c *row)
func sqrtF64(d, a, b, c *row)
func fmaF64(d, a, b, c *row)
