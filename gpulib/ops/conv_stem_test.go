package ops

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/internal/gputest"
	"github.com/warpbook/warpbook/kernels"
)

// stems has more than one block in each direction, ragged edges, and an image of one pixel.
func (c visionCase[T]) stems() []Conv {
	pack := elementFor[T]().Pack()
	return []Conv{
		squareConv(2, pack, 33, 38, 72, 7, 2, false),
		squareConv(1, pack, 1, 1, 8, 7, 2, true),
		{In: Images{2, pack, 30, 17}, Out: Images{2, 24, 15, 17}, Rows: 7, Cols: 4, StrideY: 2, StrideX: 1, PadY: 3, PadX: 2, ReLU: true},
	}
}

func pooledByHand(im Images, in []float32) []float32 {
	height, width := ceilDiv(im.Height, 2), ceilDiv(im.Width, 2)
	out := slices.Repeat([]float32{float32(math.Inf(-1))}, im.Batch*height*width*im.Channels)
	for i := range out {
		pixel := i / im.Channels
		for tap := range 9 {
			if y, x := pixel/width%height*2+tap/3-1, pixel%width*2+tap%3-1; y >= 0 && y < im.Height && x >= 0 && x < im.Width {
				out[i] = max(out[i], in[((pixel/width/height*im.Height+y)*im.Width+x)*im.Channels+i%im.Channels])
			}
		}
	}
	return out
}

func (c visionCase[T]) stem(conv Conv) (call Call, b ConvBuffers[T], want []float32) {
	plain := conv
	plain.ReLU = false // so that there is no residual
	b, want = c.operands(plain)
	want = pooledByHand(conv.Out, want)
	for i := range want {
		if conv.ReLU {
			want[i] = max(want[i], 0)
		}
	}
	b.Out = c.blank(len(want))
	call, err := c.Stem(conv, b)
	c.ok(err)
	return call, b, want
}

func (c visionCase[T]) checkStems(nan T) {
	if !c.onTensorCores() {
		c.t.Skip("this card has no tensor cores")
	}
	for _, conv := range c.stems() {
		if capability(c.dev) == 75 && conv.Cols == 7 {
			if c.RunsStem(conv) {
				c.t.Errorf("%+v cannot fit in 64 KiB of shared memory", conv)
			}
			continue
		}
		call, b, want := c.stem(conv)
		c.expect(fmt.Sprintf("%+v", conv), call, b.Out, want, c.tolerance())
		c.inspect("stem", call)
		c.expectInRegisters("the stem", call)
		c.expectNaN("the stem", call, b, nan)
	}
}

func TestStemMatchesConvAndMaxPool(t *testing.T) {
	for _, device := range []string{"", "sim:7.5", "sim:12.0"} {
		t.Run(device+"/fp16", func(t *testing.T) { newVisionCase[gpulib.Half](t, device, FP16).checkStems(0x7fff) })
	}
	t.Run("tf32", func(t *testing.T) { newVisionCase[float32](t, "", TF32).checkStems(math.Float32frombits(0x7fffffff)) })
}

func TestStemAndStripsRefuseOtherShapes(t *testing.T) {
	c := newVisionCase[float32](t, "sim", TF32)
	refused := func(err error, words string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
	for _, conv := range []Conv{squareConv(1, 4, 5, 5, 8, 3, 2, false), squareConv(1, 8, 5, 5, 8, 7, 2, false), squareConv(1, 4, 5, 5, 8, 7, 2, true), squareConv(1, 4, 1, 500, 8, 3, 1, false)} {
		b, want := c.operands(conv)
		_, err := c.Stem(conv, b)
		refused(err, "use Conv")
		_, err = c.ConvRung(c.stream, 5, conv, b)
		refused(err, "use rung 4")
		call, err := c.Conv(c.stream, conv, b)
		c.ok(err)
		c.expect("the rung that is left", call, b.Out, want, c.tolerance())
	}
}

func TestEveryBarrierOfStripsAndStemIsNeeded(t *testing.T) {
	c := newVisionCase[gpulib.Half](t, "sim", FP16)
	conv := squareConv(1, 192, 12, 12, 64, 3, 1, false) // three strips, so that one is overwritten
	b, _ := c.operands(conv)
	strips, err := first(c.tiled(conv, convTiling{stripTiles[3], 1}, b.operands()))
	c.ok(err)
	pooled := c.stems()[2]
	pooled.ReLU = false // so that the file alone has the whole kernel
	stem, _, _ := c.stem(pooled)
	barrier := regexp.MustCompile(`__syncthreads\(\);|wait_copies<.*>\(\);`)
	for file, call := range map[string]Call{"conv/5_strips.cu": strips, "conv/stem.cu": stem} {
		source, err := kernels.Source(file)
		c.ok(err)
		withoutEachBarrier(t, file, source, barrier, func(t *testing.T, source string, judge func([]gpulib.Finding)) {
			broken := gputest.Must(c.dev.Kernel(source, call.Kernel.Name(), gpulib.Headers(kernels.FS)))(t)
			judge(gputest.Must(broken.Inspect(call.Shape, call.Args...))(t).Findings)
		})
	}
}

func (c visionCase[T]) checkPlanes(conv Conv) {
	if !c.RunsStem(conv) {
		c.t.Skip("this card cannot fuse the stem")
	}
	const planes = 3
	run := 2 / conv.StrideX
	area, pitch := conv.In.Height*conv.In.Width*run, conv.In.Channels/run
	photo, _ := c.noise(conv.In.Batch * planes * area)
	packed := make([]float32, conv.In.Len())
	for i, v := range photo {
		packed[(i/area/planes*area+i%area)*pitch+i/area%planes] = v
	}
	weights, weight := c.noise(conv.Out.Channels * conv.depth())
	want := pooledByHand(conv.Out, ConvReference(conv, packed, weights, make([]float32, conv.Out.Channels), nil))
	out := c.blank(len(want))
	call := gputest.Must(first(c.kit.Stem(conv, Operands{In: gputest.Upload(c.t, c.dev, photo...), Planes: planes, Weight: weight, Out: out})))(c.t)
	c.expect("planes", call, out, want, c.tolerance())
	c.inspect("planes", call)
	c.expectInRegisters("planes", call)
}

func TestStemReadsPlanesOfFloats(t *testing.T) {
	pairs := Conv{In: Images{2, 8, 30, 17}, Out: Images{2, 24, 15, 17}, Rows: 7, Cols: 4, StrideY: 2, StrideX: 1, PadY: 3, PadX: 2}
	t.Run("pairs", func(t *testing.T) { newVisionCase[gpulib.Half](t, "", FP16).checkPlanes(pairs) })
	t.Run("odd", func(t *testing.T) {
		newVisionCase[gpulib.Half](t, "", FP16).checkPlanes(squareConv(2, 8, 9, 35, 8, 7, 2, false))
	})
	t.Run("tf32", func(t *testing.T) {
		newVisionCase[float32](t, "", TF32).checkPlanes(squareConv(2, 4, 33, 38, 8, 7, 2, false))
	})
}
