package ops

import (
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/warpbook/warpbook/gpulib"
)

// SoftmaxLadder gives the rungs for Softmax.
func SoftmaxLadder() Ladder { return rowLadder("softmax") }

// LayerNormLadder gives the rungs for LayerNorm.
func LayerNormLadder() Ladder { return rowLadder("layernorm") }

// rowLadder is a thread per row, twice a warp per row, and a block per row.
func rowLadder(name string) Ladder {
	warpPerRow := Rung{block: xy(256, 1), covers: xy(8, 1)}
	return newLadder(name, name, Rung{block: xy(128, 1), covers: xy(128, 1)}, warpPerRow, warpPerRow, Rung{covers: xy(1, 1)})
}

func (r Rung) coverRows(rows, cols int) gpulib.Shape {
	shape := r.cover(rows, 1)
	if r.Name == "registers" {
		const held = 16 // elements that a thread keeps
		shape.Block.X = min(32*ceilDiv(cols, 32*held), 1024)
	}
	return shape
}

// Softmax prepares out = the softmax of each row of in, which is rows x cols and stored row by row.
// An element of -infinity is masked out, and gives 0.
func Softmax(dev *gpulib.Device, r Rung, in, out *gpulib.Buffer[float32], rows, cols int) (Calls, error) {
	if err := r.check(dev, "softmax", mostElements, matrixOf("out", out, rows, cols), matrixOf("in", in, rows, cols)); err != nil {
		return nil, err
	}
	return r.call(dev, r.kernel, r.coverRows(rows, cols), in, out, rows, cols)
}

// LayerNorm prepares out = (in - mean) / sqrt(variance + eps) * gain + bias, with the mean and the
// variance of each row of in, which is rows x cols. gain and bias have an element per column.
func LayerNorm(dev *gpulib.Device, r Rung, in, gain, bias, out *gpulib.Buffer[float32], rows, cols int, eps float32) (Calls, error) {
	err := r.check(dev, "layernorm", mostElements, matrixOf("out", out, rows, cols),
		matrixOf("in", in, rows, cols), matrixOf("gain", gain, 1, cols), matrixOf("bias", bias, 1, cols))
	if err != nil {
		return nil, err
	}
	return r.call(dev, r.kernel, r.coverRows(rows, cols), in, gain, bias, out, rows, cols, eps)
}

// Norm prepares a layer norm or, with a nil bias, an RMS norm, on the top rung. Each of in's rows holds
// `groups` runs of cols that are normalised alone. out has no gaps between its rows.
func (k *Kit) Norm(in Rows, gain, bias, out gpulib.Memory, rows, groups, cols int, eps float32) (Calls, error) {
	shape := topLayerNorm().coverRows(rows, cols)
	aligned := (cols|in.Pitch)%4 == 0 && (in.Address()|out.Address()|gain.Address()|addressOf(bias))%16 == 0
	shape.Grid.Y, shape.Overlap = groups, true
	return k.Call(Instance{"norm/rows.cu", "norm_rows", []any{elementOf(in.Memory), elementOf(out), bias != nil, cols, shape.Block.X, aligned}}, shape, in.Memory, gain, bias, out, in.Pitch, eps)
}

var topLayerNorm = sync.OnceValue(func() Rung { return LayerNormLadder().top() })

// SoftmaxReference is Softmax as plain loops, in float64.
func SoftmaxReference(in []float32, rows, cols int) []float32 {
	out := make([]float32, rows*cols)
	eachRow(rows, func(row int) {
		x := in[row*cols:][:cols]
		top, sum := float64(slices.Max(x)), 0.0
		for _, v := range x {
			sum += math.Exp(float64(v) - top)
		}
		for col, v := range x {
			out[row*cols+col] = float32(math.Exp(float64(v)-top) / sum)
		}
	})
	return out
}

// LayerNormReference is LayerNorm as plain loops, in float64.
func LayerNormReference(in, gain, bias []float32, rows, cols int, eps float32) []float32 {
	out := make([]float32, rows*cols)
	eachRow(rows, func(row int) {
		x := in[row*cols:][:cols]
		mean, variance := 0.0, 0.0
		for _, v := range x {
			mean += float64(v)
		}
		mean /= float64(cols)
		for _, v := range x {
			variance += (float64(v) - mean) * (float64(v) - mean)
		}
		deviation := math.Sqrt(variance/float64(cols) + float64(eps))
		for col, v := range x {
			out[row*cols+col] = float32((float64(v)-mean)/deviation*float64(gain[col]) + float64(bias[col]))
		}
	})
	return out
}

// eachRow shares the rows of a reference among the CPU's cores: a benchmark checks a gigabyte with it.
func eachRow(rows int, do func(row int)) {
	var workers sync.WaitGroup
	share := ceilDiv(rows, runtime.GOMAXPROCS(0))
	for first := 0; first < rows; first += share {
		workers.Go(func() {
			for row := first; row < min(first+share, rows); row++ {
				do(row)
			}
		})
	}
	workers.Wait()
}
