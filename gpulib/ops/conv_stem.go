package ops

import (
	"fmt"

	"github.com/warpbook/warpbook/gpulib"
)

// The sizes of kernels/conv/stem.cu.
const stemRows, stemCols, stemPixels, stemFilters, stemThreads = 7, 8, 256, 64, 128

// stemShared is the room for the weights and the patch of inputs, which the results then take over.
func (k *Kit) stemShared(c Conv) int {
	pack := k.Element().Pack()
	weights := stemFilters * (ceilDiv(c.Rows*c.Cols, 2)*2 + 1)
	patch := (2*stemRows*c.StrideY + c.Rows) * (2*stemCols*c.StrideX + c.Cols)
	return 16 * max(weights+patch, stemPixels*stemFilters/pack)
}

// RunsStem reports whether Stem can compute c. That takes tensor cores, pixels of 16 bytes, and
// filters of 7 rows at a stride of 2 that fit in the card's shared memory.
func (k *Kit) RunsStem(c Conv) bool {
	pack := k.Element().Pack()
	return k.onTensorCores() && c.In.Channels == pack && c.Rows == 7 && c.StrideY == 2 &&
		k.stemShared(c) <= portableShared(k.dev)
}

// Stem is Conv and then a 3x3 max pooling at stride 2 in one kernel, for a network's first layer. o.Out
// gets the pooled images, which are half the size, rounded up.
func (k *Kit) Stem(c Conv, o Operands) (Calls, error) {
	if !k.RunsStem(c) || o.Other != nil || o.Shortcut != nil || o.Planes != 0 && (c.StrideX > 2 || o.Planes*2/c.StrideX > c.In.Channels) {
		return nil, fmt.Errorf("cannot fuse the convolution %+v with its pooling; use Conv", c)
	}
	out := Images{c.Out.Batch, c.Out.Channels, ceilDiv(c.Out.Height, 2), ceilDiv(c.Out.Width, 2)}
	if err := k.checkConv(c, o, out); err != nil {
		return nil, err
	}
	shape := gpulib.Shape{
		Grid:        gpulib.Dim{X: out.Batch * ceilDiv(out.Height, stemRows) * ceilDiv(out.Width, stemCols), Y: ceilDiv(out.Channels, stemFilters)},
		Block:       gpulib.Dim{X: stemThreads},
		SharedBytes: k.stemShared(c),
		Overlap:     true,
	}
	return k.Call(Instance{"conv/stem.cu", "conv_stem", []any{k.Element(), c.Cols, c.StrideX, o.Planes, withReLU(c.ReLU, o.Formulas)}},
		shape, c.sizes(), o.In, o.Weight, o.Bias, o.Out, o.Formulas.Learned)
}
