package ops

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/warpbook/warpbook/gpulib"
)

// FlashLadder gives the rungs for Flash.
func FlashLadder() Ladder {
	return newLadder("flash", "flash", Rung{}, Rung{}, Rung{half: true, least: 75}, Rung{half: true, least: 75})
}

// Heads is the geometry of attention over many tokens. kernels/flash/heads.cuh gives the layouts.
type Heads struct {
	Batch, Tokens   int     // how many texts, and the new tokens in each
	Heads, HeadSize int     // of the queries
	Group           int     // how many query heads share one of keys and values
	Causal          bool    // a token sees only itself and those before it
	Scale           float32 // of the scores; usually 1 / sqrt(HeadSize)
}

// Rows is a matrix whose rows may lie apart.
type Rows struct {
	gpulib.Memory     // from its first element on
	Pitch         int // elements from the start of one row to that of the next
}

// HeadOperands are those of attention. All but Past have one element type.
type HeadOperands struct {
	Q, Keys, Values Rows          // a row for each token
	Out             gpulib.Memory // [Batch][Tokens][Heads][HeadSize]
	Past            gpulib.Memory // how many tokens Keys and Values hold before the new ones; may be nil
	Scores          Fusion        // from FuseScores, with the same Causal
	// Unless these are nil, Keys and Values lack the new tokens, and get them from here. It needs Kit.Remembers.
	NewKeys, NewValues Rows
}

// fresh is struct Fresh of flash/4_pipelined.cu.
type fresh struct {
	Keys, Values         gpulib.Memory
	KeyPitch, ValuePitch int32
}

// headSizes is struct Heads of heads.cuh.
type headSizes struct {
	Tokens, Heads, Group, QPitch, KeyPitch, ValuePitch, Causal int32
	Scale                                                      float32
}

func (h Heads) sizes(o HeadOperands) headSizes {
	s := headSizes{int32(h.Tokens), int32(h.Heads), int32(h.Group), int32(o.Q.Pitch), int32(o.Keys.Pitch), int32(o.Values.Pitch), 0, h.Scale}
	if h.Causal {
		s.Causal = 1
	}
	return s
}

func (h Heads) check() error {
	if min(h.Batch, h.Tokens, h.Heads, h.Group) < 1 || h.Heads%h.Group != 0 || max(h.Batch, h.Heads) > 65535 || h.HeadSize < 1 || h.HeadSize > MostHeadSize {
		return fmt.Errorf("cannot run attention on %+v: a head has 1 to %d values, Group divides Heads, and Batch is 1 to 65535", h, MostHeadSize)
	}
	return nil
}

// flashTile is the template arguments of rungs 3 and 4. Only rung 4 has Ways and Stages, which are 1 and 2 for rung 3.
type flashTile struct{ Warps, Down, Keys, Ways, Stages int }

// The first suits short texts. The next load each key for more queries, and take more registers. The last
// ones share a query's keys among warps, for when there are too few queries to fill the card.
var flashTiles = []flashTile{{4, 1, 64, 1, 2}, {4, 2, 64, 1, 2}, {4, 2, 48, 1, 2}, {2, 1, 64, 2, 4}, {2, 1, 64, 4, 2}}

func (t flashTile) queries() int { return 16 * t.Down * t.Warps }
func (t flashTile) shared(h Heads) int {
	return (t.queries() + t.Stages*t.Ways*t.Keys) * (h.HeadSize + 8) * 2
}

// flashLaunch lays out a rung from 2 on.
func (h Heads) flashLaunch(r Rung, t flashTile, o HeadOperands) (Instance, gpulib.Shape, []any) {
	const warps = 16
	scores := o.Scores.orElse(plainScore)
	instance := Instance{r.File, r.kernel, []any{elementOf(o.Out), h.HeadSize, warps, scores}}
	shape := gpulib.Shape{Grid: gpulib.Dim{X: ceilDiv(h.Tokens, warps), Y: h.Heads, Z: h.Batch}, Block: xy(32*warps, 1), Overlap: r.Name != "tensor_cores"}
	args := []any{h.sizes(o), o.Q.Memory, o.Keys.Memory, o.Values.Memory, o.Out, o.Past, o.Scores.Learned}
	if r.half {
		instance.Arguments = []any{h.HeadSize, t.Warps, t.Down, t.Keys, scores}
		if r.Name != "tensor_cores" {
			instance.Arguments = append(instance.Arguments, t.Ways, t.Stages, o.NewKeys.Memory != nil)
			args = append(args, fresh{o.NewKeys.Memory, o.NewValues.Memory, int32(o.NewKeys.Pitch), int32(o.NewValues.Pitch)})
		}
		shape.Grid.X, shape.Block.X, shape.SharedBytes = ceilDiv(h.Tokens, t.queries()), 32*t.Warps*t.Ways, t.shared(h)
	}
	return instance, shape, args
}

// A caller compiles an instance and prepares its launch.
type caller func(Instance, gpulib.Shape, ...any) (Calls, error)

// flash prepares a rung from 2 on. On a GPU it times the tiles that fit, without the past and the formulas.
func (h Heads) flash(t tuner, r Rung, o HeadOperands, call caller) (calls Calls, err error) {
	tiled := func(tile flashTile, o HeadOperands) (Calls, error) {
		instance, shape, args := h.flashLaunch(r, tile, o)
		return call(instance, shape, args...)
	}
	best := flashTiles[0]
	if r.half && h.Tokens > 128 {
		choices := slices.DeleteFunc(slices.Clone(flashTiles), func(tile flashTile) bool {
			return r.Name == "tensor_cores" && tile.Ways*tile.Stages > 2 || tile.shared(h) > portableShared(t.dev)
		})
		plain := o
		plain.Past, plain.Scores = nil, FuseScores(h.Causal)
		best, err = fastest(t, choices, func(tile flashTile) (Calls, error) { return tiled(tile, plain) },
			r.Source, choices, h.HeadSize, h.Causal, bits.Len(uint(h.Tokens-1)), bits.Len(uint(h.Batch*h.Heads-1)))
		if err != nil {
			return nil, err
		}
	}
	return tiled(best, o)
}

// AttendMany prepares attention over many tokens, on the top rung that the operands allow. On a GPU, the
// first use of a geometry times some tiles, which overwrites o.Out.
func (k *Kit) AttendMany(s *gpulib.Stream, h Heads, o HeadOperands) (Calls, error) {
	if err := h.check(); err != nil {
		return nil, err
	}
	r := flashLadder()[1]
	if k.Remembers(h) {
		r = flashLadder()[3]
	} else if o.NewKeys.Memory != nil {
		return nil, fmt.Errorf("the attention kernel for %+v in %s cannot add to the cache; leave out NewKeys", h, k.precision)
	}
	return h.flash(k.tuner(s), r, o, k.Call)
}

// Remembers reports whether AttendMany can add new keys and values to the cache, as the top rung can.
func (k *Kit) Remembers(h Heads) bool {
	return k.precision == FP16 && k.onTensorCores() && h.HeadSize%16 == 0
}

var flashLadder = sync.OnceValue(FlashLadder)

// Flash prepares attention over many tokens, with any formulas of the scores. q and out are
// [Batch][Tokens][Heads][HeadSize], and keys and values have Heads / Group heads. Rungs 3 and 4 take
// halves, in heads of a multiple of 16, and time some tiles on a GPU, which overwrites out.
// Rung 1 keeps a float for each score until the device is closed.
func Flash[T Float](dev *gpulib.Device, r Rung, h Heads, q, keys, values, out *gpulib.Buffer[T], formulas ...Formula) (Calls, error) {
	if err := h.check(); err != nil {
		return nil, err
	}
	rows, width := h.Batch*h.Tokens, h.Heads*h.HeadSize
	err := r.check(dev, "flash", mostElements, matrixOf("out", out, rows, width), matrixOf("q", q, rows, width),
		matrixOf("keys", keys, rows, width/h.Group), matrixOf("values", values, rows, width/h.Group))
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(formulas, func(f Formula) bool { return f.Learned > 0 }):
		return nil, fmt.Errorf("%s: only a model can give a formula learned values", r.File)
	case r.half && (!isHalf[T]() || h.HeadSize%16 != 0):
		return nil, fmt.Errorf("%s needs halves, in heads of a multiple of 16; take a lower rung", r.File)
	case r.half:
		if err := startOnPacks(r, h.HeadSize, q.Address(), keys.Address(), values.Address(), out.Address()); err != nil {
			return nil, err
		}
	}
	o := HeadOperands{Q: Rows{q, width}, Keys: Rows{keys, width / h.Group}, Values: Rows{values, width / h.Group}, Out: out, Scores: FuseScores(h.Causal, formulas...)}
	call := func(in Instance, shape gpulib.Shape, args ...any) (Calls, error) {
		return r.callInstance(dev, in, shape, args...)
	}
	if r.Name == "three_kernels" {
		return h.threeKernels(dev, o, call)
	}
	return h.flash(tuner{dev: dev}, r, o, call)
}

func (h Heads) threeKernels(dev *gpulib.Device, o HeadOperands, call caller) (calls Calls, err error) {
	if h.Tokens > 1<<15 {
		return nil, fmt.Errorf("the first rung of attention stores its scores, and takes at most 32768 tokens, not %d", h.Tokens)
	}
	scores, err := gpulib.Alloc[float32](dev, h.Batch*h.Heads*h.Tokens*h.Tokens)
	add := func(function string, template []any, blocks int, args ...any) {
		if err == nil {
			var one Calls
			shape := gpulib.Shape{Grid: gpulib.Dim{X: blocks, Y: h.Heads, Z: h.Batch}, Block: xy(128, 1)}
			one, err = call(Instance{Function: function, Arguments: template}, shape, append([]any{h.sizes(o)}, args...)...)
			calls = append(calls, one...)
		}
	}
	element := elementOf(o.Out)
	add("flash_scores", []any{element, h.HeadSize, o.Scores.orElse(plainScore)}, ceilDiv(h.Tokens*h.Tokens, 128), o.Q.Memory, o.Keys.Memory, scores, h.Tokens, nil)
	add("flash_softmax", nil, h.Tokens, scores, h.Tokens)
	add("flash_mix", []any{element, h.HeadSize}, ceilDiv(h.Tokens*h.HeadSize, 128), scores, o.Values.Memory, o.Out, h.Tokens)
	return calls, err
}

// FlashReference is Flash as plain loops, in float64. keys and values may hold more tokens than q, whose
// tokens are then the last of them.
func FlashReference(h Heads, q, keys, values []float32) []float32 {
	size, width := h.HeadSize, h.Heads/h.Group*h.HeadSize
	positions := len(keys) / width / h.Batch
	out := make([]float32, len(q))
	eachRow(len(q)/size, func(row int) {
		text, token, seen := row/h.Heads/h.Tokens, row/h.Heads%h.Tokens, positions
		if h.Causal {
			seen = positions - h.Tokens + token + 1
		}
		start := text*positions*width + row%h.Heads/h.Group*size
		scores := make([]float64, seen)
		for p := range scores {
			for i, key := range keys[start+p*width:][:size] {
				scores[p] += float64(h.Scale) * float64(q[row*size+i]) * float64(key)
			}
		}
		top, mixed, sum := slices.Max(scores), make([]float64, size), 0.0
		for p, score := range scores {
			weight := math.Exp(score - top)
			sum += weight
			for i, value := range values[start+p*width:][:size] {
				mixed[i] += weight * float64(value)
			}
		}
		for i := range mixed {
			out[row*size+i] = float32(mixed[i] / sum)
		}
	})
	return out
}
