package ops

import (
	"fmt"
	"slices"
	"testing"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/internal/gputest"
)

// The splits cut the sums before the shortcut's first step, at it and after it.
func (c visionCase[T]) checkShortcuts(tiles []convTile) {
	if !c.onTensorCores() {
		c.t.Skip("this card has no tensor cores")
	}
	side := squareConv(2, 136, 13, 9, 72, 1, 2, false)
	shortcut, added := c.operands(side)
	for _, conv := range []Conv{squareConv(2, 200, 7, 5, 72, 1, 1, false), squareConv(2, 8, 7, 5, 72, 3, 1, false)} {
		b, want := c.operands(conv)
		for i := range want {
			want[i] += added[i]
		}
		o := b.operands()
		o.Shortcut = &Shortcut{side, shortcut.In, shortcut.Weight, shortcut.Bias}
		tuned := gputest.Must(first(c.kit.Conv(c.stream, conv, o)))(c.t)
		c.expect("tuned", tuned, b.Out, want, c.tolerance())
		c.inspect("tuned", tuned)
		for _, tile := range tiles {
			for split := 1; split <= 4 && c.dynamicShared(conv, convTiling{tile, split}) <= c.dev.Info().SharedPerBlock && tile.Taps == 0; split++ {
				c.expect(fmt.Sprint(tile, split), gputest.Must(first(c.tiled(conv, convTiling{tile, split}, o)))(c.t), b.Out, want, c.tolerance())
			}
		}
		o.Other = b.Out
		_, err := c.kit.Conv(c.stream, conv, o)
		gputest.Fails(c.t, err, "no Other")
	}
}

func TestAShortcutJoinsTheSums(t *testing.T) {
	some := []convTile{tensorTiles[0], tensorTiles[15], tensorTiles[17]}
	t.Run("fp16", func(t *testing.T) {
		newVisionCase[gpulib.Half](t, "", FP16).checkShortcuts(slices.Concat(some, hopperTiles))
	})
	t.Run("tf32", func(t *testing.T) { newVisionCase[float32](t, "", TF32).checkShortcuts(some[2:]) })
}
