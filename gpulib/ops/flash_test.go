package ops

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/internal/gputest"
)

// flashCase is attention's operands, on the host and on the device.
type flashCase[T Float] struct {
	textCase[T]
	h               Heads
	q, keys, values []float32
	dq, dk, dv, out *gpulib.Buffer[T]
}

func (c textCase[T]) flashCase(h Heads, past int) flashCase[T] {
	width := h.Heads * h.HeadSize
	f := flashCase[T]{textCase: c, h: h, q: c.noise(h.Batch * h.Tokens * width)}
	f.keys, f.values = c.noise(h.Batch*(past+h.Tokens)*width/h.Group), c.noise(h.Batch*(past+h.Tokens)*width/h.Group)
	upload := func(values []float32) *gpulib.Buffer[T] { return onDevice(c, FromFloats[T](values)...) }
	f.dq, f.dk, f.dv, f.out = upload(f.q), upload(f.keys), upload(f.values), upload(nans(len(f.q)))
	return f
}

func (f flashCase[T]) check(what string, want []float32, calls Calls, err error) {
	f.t.Helper()
	f.ok(err)
	f.ok(f.out.Write(FromFloats[T](nans(f.out.Len()))))
	f.inspect(what, calls)
	gputest.Near(f.t, ToFloats(fromDevice(f.textCase, f.out)), want, map[bool]float64{true: 3e-3, false: 1e-5}[isHalf[T]()])
}

func (c textCase[T]) checkFlash() {
	for _, h := range []Heads{{2, 67, 2, 32, 2, true, 0.2}, {2, 65, 1, 32, 1, false, 0.2}, {1, 1, 1, 32, 1, true, 0.2}, {1, 35, 3, 14, 3, true, 0.3}} {
		f := c.flashCase(h, 0)
		for _, r := range FlashLadder().On(c.dev) {
			calls, err := Flash(c.dev, r, h, f.dq, f.dk, f.dv, f.out)
			if r.half && (!isHalf[T]() || h.HeadSize%16 != 0) {
				gputest.Fails(c.t, err, "take a lower rung")
				continue
			}
			f.check(fmt.Sprint(r.Name, h), FlashReference(h, f.q, f.keys, f.values), calls, err)
		}
	}
}

func TestFlashRungsMatchTheReference(t *testing.T) {
	newTextCase[float32](t, "").checkFlash()
	newTextCase[gpulib.Half](t, "").checkFlash()
}

// Tuning may pick any tile, and a model calls it after earlier tokens.
func TestEveryFlashTileMatchesTheReference(t *testing.T) {
	for device, tiles := range map[string][]flashTile{"": flashTiles, "sim:7.5": flashTiles[:1]} {
		c, h := newTextCase[gpulib.Half](t, device), Heads{1, 131, 1, 48, 1, true, 0.2}
		if !c.onTensorCores() {
			t.Skip("this card has no tensor cores")
		}
		f := c.flashCase(h, 29)
		o := HeadOperands{Q: Rows{f.dq, 48}, Keys: Rows{f.dk, 48}, Values: Rows{f.dv, 48}, Out: f.out, Past: onDevice(c, int32(29)), Scores: FuseScores(true)}
		for _, tile := range tiles {
			instance, shape, args := h.flashLaunch(FlashLadder().top(), tile, o)
			calls, err := c.Call(instance, shape, args...)
			f.check(fmt.Sprint(tile), FlashReference(h, f.q, f.keys, f.values), calls, err)

			// Again with a cache that lacks the new tokens.
			fresh, old := o, 29*48
			stale := func(all []float32) *gpulib.Buffer[gpulib.Half] {
				return onDevice(c, gpulib.Halves(append(all[:old:old], nans(len(all)-old)...))...)
			}
			added := func(all []float32) Rows { return Rows{onDevice(c, gpulib.Halves(all[old:])...), 48} }
			keys, values := stale(f.keys), stale(f.values)
			fresh.Keys.Memory, fresh.Values.Memory, fresh.NewKeys, fresh.NewValues = keys, values, added(f.keys), added(f.values)
			instance, shape, args = h.flashLaunch(FlashLadder().top(), tile, fresh)
			calls, err = c.Call(instance, shape, args...)
			f.check(fmt.Sprint(tile, " remembering"), FlashReference(h, f.q, f.keys, f.values), calls, err)
			gputest.Near(t, gpulib.Floats(slices.Concat(fromDevice(c, keys), fromDevice(c, values))), slices.Concat(f.keys, f.values), 0)
		}
	}
}

// A window hides whole tiles of keys, which must leave no trace, however the formula says "never".
func TestAScoreFormulaRunsInsideEveryRung(t *testing.T) {
	c, h := newTextCase[gpulib.Half](t, ""), Heads{1, 140, 1, 16, 1, true, 0.2}
	f := c.flashCase(h, 0)
	var want []float32
	for token := range h.Tokens {
		from, to := max(token-4, 0)*16, (token+1)*16
		want = slices.Concat(want, AttentionReference(f.q[to-16:to], f.keys[from:to], f.values[from:to], 1, 16, h.Scale))
	}
	for _, never := range []string{"-INFINITY", "-1e9f"} {
		window := Formula{Name: "window", Source: "#include <math.h>\n#define Keys 5\n__device__ float window(float s, int, int q, int k) { return q - k < Keys ? s : " + never + "; }"}
		for _, r := range FlashLadder().On(c.dev) {
			calls, err := Flash(c.dev, r, h, f.dq, f.dk, f.dv, f.out, window)
			f.check(r.Name+never, want, calls, err)
		}
	}
}

func TestEveryBarrierOfFlashIsNeeded(t *testing.T) {
	c := newTextCase[gpulib.Half](t, "sim")
	f := c.flashCase(Heads{1, 100, 1, 16, 1, false, 0.2}, 0)
	for _, r := range FlashLadder()[1:] {
		withoutEachBarrier(t, r.File, r.Source, regexp.MustCompile(`__syncthreads\(\);|wait_copies<.*>\(\);`), func(t *testing.T, source string, judge func([]gpulib.Finding)) {
			broken := r
			broken.Source = source
			call := gputest.Must(Flash(c.dev, broken, f.h, f.dq, f.dk, f.dv, f.out))(t)[0]
			judge(gputest.Must(call.Kernel.Inspect(call.Shape, call.Args...))(t).Findings)
		})
	}
}
