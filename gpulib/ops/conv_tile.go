package ops

import "github.com/warpbook/warpbook/gpulib"

// convTile holds the template arguments of rung 2, which has PerThread, of rung 5, which has Taps, or of rung 4.
type convTile struct {
	Pixels, Filters, Packs         int
	WarpsDown, WarpsAcross, Stages int
	PerThread, Taps                int
	On                             units // of rungs 4 and 5
}

// units names a struct of conv/sums.cuh.
type units string

const (
	onLanes units = "Lanes" // floats, without the tensor cores
	onMma   units = "Mma"
	onWgmma units = "Wgmma"
)

// convTiling is a tile and the number of blocks that share each tile's sums.
type convTiling struct {
	Tile  convTile
	Split int
}

func (t convTile) count(c Conv) int {
	return ceilDiv(c.pixels(), t.Pixels) * ceilDiv(c.Out.Channels, t.Filters)
}

// runs reports whether the tile's rung can compute c.
func (t convTile) runs(c Conv) bool {
	return t.Taps == 0 || c.Rows == 3 && c.Cols == 3 && c.StrideY == 1 && c.StrideX == 1 && c.PadY == 1 && c.PadX == 1 &&
		c.In.Height == c.Out.Height && c.In.Width == c.Out.Width
}

// stripRows is how many input pixels lie under a tile of rung 5, in whole turns of the swizzle.
func (t convTile) stripRows(c Conv) int { return ceilDiv(t.Pixels+2*c.In.Width+2, 8) * 8 }

// steps is the number of pieces that a tile's sums can be split into.
func (k *Kit) steps(c Conv, t convTile) int {
	pack := k.Element().Pack()
	if t.Taps > 0 {
		return ceilDiv(c.In.Channels, t.Packs*pack)
	}
	return ceilDiv(c.depth(), t.Packs*pack)
}

func (k *Kit) dynamicShared(c Conv, t convTiling) int {
	rows := (t.Tile.Pixels + t.Tile.Filters) * t.Tile.Stages
	if t.Tile.Taps > 0 {
		strips := min(2, ceilDiv(k.steps(c, t.Tile), t.Split))
		rows = t.Tile.Filters*t.Tile.Taps*t.Tile.Stages + 1 + strips*t.Tile.stripRows(c)
	}
	return rows * t.Tile.Packs * 16
}

func (k *Kit) tiled(c Conv, tiling convTiling, o Operands) (Calls, error) {
	t := tiling.Tile
	file, function := "conv/4_pipelined.cu", "conv_pipelined"
	sizes, threads := []any{t.Pixels, t.Filters, t.Packs, t.WarpsDown, t.WarpsAcross, t.Stages, t.On, o.Shortcut != nil}, 32*t.WarpsDown*t.WarpsAcross
	more := []any{k.partial, k.arrived, o.Shortcut.argument()}
	switch {
	case t.PerThread > 0:
		more = more[:2]
		file, function = "conv/2_implicit_gemm.cu", "conv_implicit_gemm"
		sizes, threads = []any{t.Pixels, t.Filters, t.PerThread}, t.Pixels/t.PerThread*t.Filters/t.PerThread
	case t.Taps > 0:
		more = more[:2]
		file, function = "conv/5_strips.cu", "conv_strips"
		sizes = []any{t.Pixels, t.Filters, t.WarpsDown, t.WarpsAcross, t.Stages, t.Taps, t.On}
	}
	shape := gpulib.Shape{Grid: gpulib.Dim{X: t.count(c), Z: tiling.Split}, Block: xy(threads, 1), SharedBytes: k.dynamicShared(c, tiling)}
	shape.Overlap = k.onTensorCores() || !c.Large()
	return k.convCall(file, function, sizes, shape, c, o, more...)
}

// argument is struct Shortcut of conv.cuh.
func (s *Shortcut) argument() (a struct {
	C                convSizes
	In, Weight, Bias gpulib.Memory
}) {
	if s != nil {
		a.C, a.In, a.Weight, a.Bias = s.sizes(), s.In, s.Weight, s.Bias
	}
	return a
}
