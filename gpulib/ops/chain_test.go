package ops

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"testing"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/internal/gputest"
	"github.com/warpbook/warpbook/kernels"
)

// A decoderBlock is the sizes of a transformer's block and its head, and the tokens in its cache.
type decoderBlock struct{ heads, headSize, hidden, ids, past int }

// chainCase is such a block twice: as links, and as the kernels that are tested against references.
type chainCase struct {
	links []Link
	apart Calls
	outs  []*gpulib.Buffer[float32]
	past  *gpulib.Buffer[int32]
}

func (c textCase[T]) chainCase(b decoderBlock) (k chainCase) {
	width := b.heads * b.headSize
	floats := func(n int) *gpulib.Buffer[float32] { return onDevice(c, c.noise(n)...) }
	matrix := func(rows, cols int) gpulib.Memory {
		weights := c.noise(rows * cols)
		for i := range weights {
			weights[i] /= float32(math.Sqrt(float64(cols)))
		}
		return onDevice(c, FromFloats[T](weights)...)
	}
	product := func(in *gpulib.Buffer[float32], rows int, l Linear) *gpulib.Buffer[float32] {
		out := floats(rows)
		l.In, l.Out, l.Weight, l.Rows, l.Cols, l.Tokens, l.Eps = in, out, matrix(rows, in.Len()), rows, in.Len(), 1, 0.1
		k.links, k.apart, k.outs = append(k.links, ProductLink(l)), append(k.apart, gputest.Must(c.MatVec(l))(c.t)...), append(k.outs, out)
		return out
	}
	// A mean far from zero would ruin a variance that is taken from the sum of the squares.
	shifted := c.noise(width)
	for i := range shifted {
		shifted[i] += 30
	}
	x := onDevice(c, shifted...)
	qkv := product(x, 2*width, Linear{Gain: floats(width), Shift: floats(width), Operands: Operands{Bias: floats(2 * width)}})
	cache := func() gpulib.Memory { return onDevice(c, FromFloats[T](c.noise((b.past+1)*width/2))...) }
	k.past = onDevice(c, int32(b.past))
	mixed, h := floats(width), Heads{1, 1, b.heads, b.headSize, 2, true, 0.1}
	token := Token{Query: qkv, Key: gputest.Must(qkv.Slice(width, 2*width))(c.t), Value: gputest.Must(qkv.Slice(width*3/2, 2*width))(c.t),
		Keys: cache(), Values: cache(), Out: mixed, Past: k.past, Scores: FuseScores(true), Rotary: Rotary{Frequencies: floats(b.headSize / 2)}}
	k.links, k.apart, k.outs = append(k.links, AttentionLink(h, token)), append(k.apart, gputest.Must(c.AttendOne(h, token))(c.t)...), append(k.outs, mixed)

	x = product(mixed, width, Linear{Operands: Operands{Other: floats(width), Formulas: Fuse(0, Builtin("gelu"), Builtin("add"))}})
	hidden := product(x, b.hidden, Linear{Gain: floats(width), Second: matrix(b.hidden, width), SecondBias: floats(b.hidden),
		Operands: Operands{Formulas: Fuse(0, Builtin("silu"), Builtin("mul"))}})
	product(product(hidden, width, Linear{Operands: Operands{Other: x}}), b.ids, Linear{Gain: floats(width), Operands: Operands{Bias: floats(b.ids)}})
	return k
}

func (c textCase[T]) chained(k chainCase) Calls {
	calls, _, err := c.Chain(k.links, k.past)
	c.ok(err)
	return calls
}

func (c textCase[T]) checkChain(inspect bool, blocks ...decoderBlock) {
	for _, b := range blocks {
		k := c.chainCase(b)
		c.run(k.apart, nil)
		var want [][]float32
		for _, out := range k.outs {
			want = append(want, fromDevice(c, out))
		}
		// Old values must not pass for new ones.
		for _, old := range []float32{1, float32(math.NaN())} {
			for _, out := range k.outs {
				c.ok(out.Write(slices.Repeat([]float32{old}, out.Len())))
			}
			if inspect && old == 1 {
				c.inspect(fmt.Sprint(b), c.chained(k))
			} else {
				c.run(c.chained(k), nil)
			}
			for i, out := range k.outs {
				// A key that rounds to another half moves all that follows.
				gputest.Near(c.t, fromDevice(c, out), want[i], map[bool]float64{true: 2e-3, false: 1e-4}[isHalf[T]() && i > 0])
			}
		}
	}
}

var smallBlock = decoderBlock{heads: 2, headSize: 12, hidden: 40, ids: 72, past: 20}

func TestAChainEqualsItsKernels(t *testing.T) {
	// The second has more heads than the simulator has blocks, several rounds of rows, and two of positions.
	blocks := []decoderBlock{{2, 4, 8, 8, 0}, {18, 20, 2200, 9000, 300}}
	newTextCase[float32](t, "").checkChain(false, blocks...)
	newTextCase[gpulib.Half](t, "").checkChain(false, blocks...)
	for _, card := range []string{"sim:6.1", "sim:7.5", "sim:12.0"} {
		t.Run(card, func(t *testing.T) {
			skipIfDropped(t, card)
			c := newTextCase[gpulib.Half](t, card)
			c.checkChain(false, smallBlock)
			if used := gputest.Must(c.chained(c.chainCase(decoderBlock{12, 64, 3072, 8, 0}))[1].Kernel.Resources())(t); used.LocalBytes > 64 {
				t.Errorf("at GPT-2's sizes it takes %+v", used)
			}
		})
	}
}

func TestInspectFindsNothingInAChain(t *testing.T) {
	newTextCase[gpulib.Half](t, "sim").checkChain(true, smallBlock, decoderBlock{18, 16, 520, 2000, 270})
}

func TestEveryBarrierOfAChainIsNeeded(t *testing.T) {
	c := newTextCase[float32](t, "sim")
	k := c.chainCase(smallBlock)
	for i := range k.links { // so that the files alone have the whole kernel
		if k.links[i].token.Scores = (Fusion{}); k.links[i].product != nil {
			k.links[i].product.Formulas = Fusion{}
		}
	}
	calls := c.chained(k)
	c.inspect("whole", calls)
	c.run(calls[:1], nil)
	for _, file := range []string{"chain/chain.cu", "chain/gather.cuh", "chain/product.cuh", "chain/attention.cuh"} {
		withoutEachBarrier(t, file, gputest.Must(kernels.Source(file))(t), regexp.MustCompile(`__syncthreads\(\);`),
			func(t *testing.T, source string, judge func([]gpulib.Finding)) {
				seen := map[string]bool{file: true}
				source = flattened(t, source, seen) + flattened(t, `#include "chain/chain.cu"`, seen)
				broken := gputest.Must(c.dev.Kernel(source, calls[1].Kernel.Name()))(t)
				judge(gputest.Must(broken.Inspect(calls[1].Shape, calls[1].Args...))(t).Findings)
			})
	}
}

func TestAChainEndsWhereTheCardHasNoRoom(t *testing.T) {
	c := newTextCase[float32](t, "sim")
	k := c.chainCase(smallBlock)
	long := *k.links[2].product
	long.Cols = MostColumns
	if got := c.Chainable(slices.Insert(slices.Clone(k.links), 3, ProductLink(long))); got != 3 {
		t.Errorf("%d links fit before a vector of 128 KiB", got)
	}
	if got := c.Chainable(slices.Repeat(k.links, 100)); got < 300 || got*linkBytes > desktopShared {
		t.Errorf("%d links fit", got)
	}
	_, _, err := c.Chain(k.links[:1], k.past)
	gputest.Fails(t, err, "2 or more")
}

// A fetch beyond an array could fault on a GPU, where the simulator would find the next allocation.
func TestLookingAheadStaysInsideTheWeights(t *testing.T) {
	c := newTextCase[gpulib.Half](t, "sim")
	laid, asked := c.layOut(c.chainCase(decoderBlock{6, 36, 3400, 1000, 0}).links).links, 0
	for i, entry := range lookAhead(laid, 40<<10, c.dev.Info().SMs) {
		for _, a := range entry.Ahead {
			if a.Sectors == 0 {
				continue
			}
			asked++
			last := a.Start + uint64(a.Blocks-1)*uint64(a.Each) + 32*uint64(a.Sectors-1) + 4
			if !slices.ContainsFunc(laid[i+1:], func(l laidLink) bool {
				return slices.ContainsFunc(slices.Concat(l.matrices, l.vectors), func(d dealt) bool {
					return d.start <= a.Start && last <= d.start+uint64(max(d.all, d.bytes))
				})
			}) || a.Start%4 != 0 {
				t.Errorf("link %d asks for %+v, which no later link reads", i, a)
			}
		}
	}
	if asked < len(laid) {
		t.Errorf("%d links ask for only %d things", len(laid), asked)
	}
}
