package ops

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/warpbook/warpbook/gpulib"
)

// The tiles to choose from. Large ones load less per multiply-add; small ones give a small layer
// enough blocks to fill the card.
var (
	plainTiles = []convTile{
		{Pixels: 128, Filters: 128, Packs: 8, PerThread: 8},
		{Pixels: 128, Filters: 64, Packs: 8, PerThread: 8},
		{Pixels: 64, Filters: 64, Packs: 8, PerThread: 8},
		{Pixels: 64, Filters: 64, Packs: 8, PerThread: 4},
		{Pixels: 32, Filters: 32, Packs: 8, PerThread: 4},
	}
	tensorTiles = []convTile{
		// pixels, filters, packs, warps down, warps across, stages
		{128, 128, 8, 2, 2, 3, 0, 0, onMma},
		{128, 128, 8, 2, 2, 2, 0, 0, onMma},
		{128, 128, 8, 2, 4, 3, 0, 0, onMma},
		{128, 128, 4, 2, 4, 3, 0, 0, onMma},
		{256, 64, 8, 4, 1, 2, 0, 0, onMma},
		{256, 64, 4, 4, 1, 3, 0, 0, onMma},
		{192, 64, 8, 4, 1, 2, 0, 0, onMma},
		{96, 128, 8, 2, 2, 3, 0, 0, onMma},
		{96, 64, 8, 2, 2, 3, 0, 0, onMma},
		{128, 64, 8, 2, 2, 3, 0, 0, onMma},
		{128, 64, 8, 2, 2, 2, 0, 0, onMma},
		{128, 64, 4, 2, 2, 3, 0, 0, onMma},
		{64, 128, 8, 2, 2, 3, 0, 0, onMma},
		{64, 128, 8, 1, 4, 2, 0, 0, onMma},
		{64, 64, 8, 2, 2, 3, 0, 0, onMma},
		{64, 32, 16, 4, 1, 4, 0, 0, onMma},
		{32, 64, 16, 2, 2, 4, 0, 0, onMma},
		{32, 32, 8, 2, 1, 6, 0, 0, onMma},
		{32, 32, 8, 2, 1, 3, 0, 0, onMma},
		{128, 96, 8, 4, 1, 3, 0, 0, onMma},
	}
	laneTiles = []convTile{
		// as above, without the tensor cores
		{128, 128, 4, 2, 2, 3, 0, 0, onLanes},
		{128, 128, 8, 2, 2, 2, 0, 0, onLanes},
		{128, 128, 4, 4, 2, 3, 0, 0, onLanes},
		{256, 64, 4, 4, 1, 2, 0, 0, onLanes},
		{192, 64, 4, 4, 1, 3, 0, 0, onLanes},
		{128, 64, 4, 4, 1, 3, 0, 0, onLanes},
		{128, 64, 4, 2, 1, 3, 0, 0, onLanes},
		{96, 128, 4, 2, 2, 3, 0, 0, onLanes},
		{96, 64, 4, 2, 1, 3, 0, 0, onLanes},
		{64, 128, 4, 2, 2, 3, 0, 0, onLanes},
		{64, 64, 4, 2, 1, 3, 0, 0, onLanes},
		{64, 64, 8, 4, 1, 3, 0, 0, onLanes},
		{32, 32, 8, 2, 1, 4, 0, 0, onLanes},
	}
	stripTiles = []convTile{
		// as above, and the taps in a stage
		{256, 64, 8, 4, 1, 2, 0, 1, onMma},
		{192, 64, 8, 4, 1, 2, 0, 1, onMma},
		{192, 64, 8, 4, 1, 3, 0, 1, onMma},
		{128, 64, 8, 4, 1, 3, 0, 1, onMma},
		{96, 64, 8, 2, 2, 2, 0, 3, onMma},
		{64, 32, 8, 4, 1, 4, 0, 3, onMma},
		{32, 32, 8, 2, 1, 4, 0, 3, onMma},
	}
	hopperTiles = []convTile{
		// as above, on wgmma, with all of Hopper's shared memory to choose from
		{192, 192, 8, 12, 1, 4, 0, 0, onWgmma},
		{128, 192, 8, 8, 1, 4, 0, 0, onWgmma},
		{128, 192, 8, 8, 1, 2, 0, 0, onWgmma},
		{128, 128, 8, 8, 1, 3, 0, 0, onWgmma},
		{128, 128, 8, 8, 1, 5, 0, 0, onWgmma},
		{64, 128, 8, 4, 1, 3, 0, 0, onWgmma},
		{64, 128, 8, 4, 1, 2, 0, 0, onWgmma},
		{64, 64, 8, 4, 1, 6, 0, 0, onWgmma},
		{128, 64, 8, 4, 1, 3, 0, 1, onWgmma},
		{128, 128, 8, 8, 1, 3, 0, 3, onWgmma},
		{64, 128, 8, 4, 1, 3, 0, 1, onWgmma},
		{64, 64, 8, 4, 1, 3, 0, 3, onWgmma},
	}
)

// Only a tiling on wgmma takes more shared memory than a desktop card has, so that a large card times what they run.
const desktopShared = 99 << 10

// portableShared is the shared memory that a block may take on both this card and a desktop one.
func portableShared(dev *gpulib.Device) int { return min(dev.Info().SharedPerBlock, desktopShared) }

// tilings lists the ways to run c on this card, the likeliest to be fast first.
func (k *Kit) tilings(c Conv, tiles []convTile) []convTiling {
	info := k.dev.Info()
	var all []convTiling
	for _, t := range tiles {
		// A tile that would be mostly empty is not worth compiling.
		if !t.runs(c) || t.Pixels >= 4*max(c.pixels(), 32) {
			continue
		}
		room := portableShared(k.dev)
		if t.On == onWgmma {
			room = info.SharedPerBlock
		}
		count, parts := t.count(c), k.steps(c, t)
		if t.Taps == 0 {
			parts /= 2 // a block needs two steps, unless they are rung 5's, of nine taps each
		}
		for _, split := range []int{1, 2, 3, 4, 6, 8, 12, 16} {
			splits := count*split <= 4*info.SMs && split <= parts && count <= splitTiles && count*split*t.Pixels*t.Filters <= partialSums
			if (split == 1 || splits) && k.dynamicShared(c, convTiling{t, split}) <= room {
				all = append(all, convTiling{t, split})
			}
		}
	}
	// A rough cost, counted in multiply-adds: each multiprocessor works through its blocks, a load
	// costs about 32 multiply-adds, and a split tile is written and read back.
	cost := func(t convTiling) int {
		area, loads := t.Tile.Pixels*t.Tile.Filters, t.Tile.Pixels+t.Tile.Filters
		if t.Tile.Taps > 0 {
			loads = t.Tile.stripRows(c)/9 + t.Tile.Filters
		}
		perBlock := ceilDiv(c.depth(), t.Split) * (area + 32*loads)
		return ceilDiv(t.Tile.count(c)*t.Split, info.SMs)*perBlock + (t.Split-1)*128*area
	}
	slices.SortStableFunc(all, func(a, b convTiling) int { return cmp.Compare(cost(a), cost(b)) })
	return all
}

// tuned prepares the fastest tiling. Tiles are timed without the formulas, so that one set of kernels
// serves all layers, and a new formula costs a compile of the winners only.
func (k *Kit) tuned(s *gpulib.Stream, c Conv, tiles []convTile, o Operands) (Calls, error) {
	plain, bare := c, o
	if s := o.Shortcut; s != nil { // the deeper of the two stands for both
		tiles = slices.DeleteFunc(slices.Clone(tiles), func(t convTile) bool { return t.Taps > 0 })
		if s.depth() > c.depth() {
			plain, bare.In, bare.Weight = s.Conv, s.In, s.Weight
		}
	}
	bare.Shortcut = nil
	plain.ReLU, bare.Formulas, bare.Other, bare.Out = false, Fusion{}, k.asElements(o.Other), k.asElements(o.Out)
	best, err := fastest(k.tuner(s), k.tilings(plain, tiles), func(t convTiling) (Calls, error) { return k.tiled(plain, t, bare) },
		k.precision, k.portable, plain.like(), bare.Other != nil, o.Waits, tiles)
	if err != nil {
		return nil, err
	}
	return k.tiled(c, best, o)
}

// like is what a tuned choice is remembered by. Batches of about the same size share one, as long as it is valid for them.
func (c Conv) like() Conv {
	c.In.Batch, c.Out.Batch = bits.Len(uint(c.In.Batch-1)), 0
	return c
}

// asElements views floats as the kit's element type.
func (k *Kit) asElements(m gpulib.Memory) gpulib.Memory {
	if floats, ok := m.(*gpulib.Buffer[float32]); ok && k.precision == FP16 {
		halves, _ := gpulib.As[gpulib.Half](floats) // any floats make whole halves
		return halves
	}
	return m
}
