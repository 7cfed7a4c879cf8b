package ops

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/internal/gputest"
	"github.com/warpbook/warpbook/gpulib/internal/nvrtc"
)

// inner lets a test embed a Kit beside a Vision, whose methods of the same names it means.
type inner struct{ *Kit }

// visionCase is a Vision on a device, with helpers that fail the test.
type visionCase[T Float] struct {
	*Vision[T]
	*inner
	t      *testing.T
	stream *gpulib.Stream
	random *rand.Rand
}

func newVisionCase[T Float](t *testing.T, device string, p Precision) visionCase[T] {
	c := visionCase[T]{t: t, random: rand.New(rand.NewPCG(7, 7))}
	dev := gputest.Open(t, device)
	var err error
	if _, err := p.For(dev); err != nil {
		t.Skip(err)
	}
	c.Vision, err = NewVision[T](dev, p)
	c.ok(err)
	c.inner = &inner{c.kit}
	c.stream, err = dev.NewStream()
	c.ok(err)
	return c
}

func (c visionCase[T]) ok(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// noise gives values that T holds exactly, and their buffer.
func (c visionCase[T]) noise(n int) ([]float32, *gpulib.Buffer[T]) {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(c.random.NormFloat64())
	}
	stored := FromFloats[T](values)
	b, err := gpulib.Upload(c.dev, stored)
	c.ok(err)
	return ToFloats(stored), b
}

func (c visionCase[T]) blank(n int) *gpulib.Buffer[T] {
	b, err := gpulib.Alloc[T](c.dev, n)
	c.ok(err)
	return b
}

// inspect fails the test on any race, overrun or other fault in a call.
func (c visionCase[T]) inspect(what string, call Call) {
	c.t.Helper()
	report, err := call.Kernel.Inspect(call.Shape, call.Args...)
	c.ok(err)
	if len(report.Findings) > 0 {
		c.t.Errorf("%s: %v", what, report.Findings[0])
	}
}

// expect runs a call on a poisoned output, and holds each value to a share of the largest.
func (c visionCase[T]) expect(what string, call Call, out *gpulib.Buffer[T], want []float32, tolerance float64) {
	c.t.Helper()
	c.ok(out.Write(FromFloats[T](slices.Repeat([]float32{float32(math.NaN())}, out.Len()))))
	c.ok(Calls{call}.Launch(c.stream))
	c.ok(c.stream.Wait())
	got, err := out.Download()
	c.ok(err)
	limit := tolerance * float64(max(slices.Max(want), -slices.Min(want)))
	for i, g := range ToFloats(got) {
		if !(math.Abs(float64(g-want[i])) <= limit) {
			c.t.Errorf("%s: out[%d] is %v, want %v", what, i, g, want[i])
			return
		}
	}
}

func (c visionCase[T]) tolerance() float64 {
	return map[Precision]float64{FP32: 1e-5, TF32: 1e-3, FP16: 1e-3}[c.precision]
}

func squareConv(batch, channels, height, width, filters, size, stride int, relu bool) Conv {
	return Conv{In: Images{batch, channels, height, width}, Out: Images{batch, filters, ceilDiv(height, stride), ceilDiv(width, stride)},
		Rows: size, Cols: size, StrideY: stride, StrideX: stride, PadY: size / 2, PadX: size / 2, ReLU: relu}
}

var awkwardConvs = []Conv{
	squareConv(2, 72, 9, 7, 40, 3, 1, true),
	squareConv(3, 24, 11, 13, 136, 3, 2, false),
	squareConv(3, 200, 10, 9, 72, 3, 1, false),
	squareConv(3, 8, 1, 1, 8, 3, 1, false),
	squareConv(1, 8, 2, 70, 8, 3, 1, true),
	squareConv(1, 8, 1, 1, 8, 1, 1, false),
	squareConv(1, 8, 2, 3, 16, 7, 2, true),
	{In: Images{2, 8, 14, 7}, Out: Images{2, 24, 7, 7}, Rows: 7, Cols: 4, StrideY: 2, StrideX: 1, PadY: 3, PadX: 2},
}

// operands makes a convolution's buffers and its right answer. Those with ReLU get a residual.
func (c visionCase[T]) operands(conv Conv) (b ConvBuffers[T], want []float32) {
	var in, weight, residual []float32
	in, b.In = c.noise(conv.In.Len())
	weight, b.Weight = c.noise(conv.Out.Channels * conv.depth())
	if conv.ReLU {
		residual, b.Residual = c.noise(conv.Out.Len())
	}
	bias, _ := c.noise(conv.Out.Channels)
	var err error
	b.Bias, err = gpulib.Upload(c.dev, bias)
	c.ok(err)
	b.Out = c.blank(conv.Out.Len())
	return b, ConvReference(conv, in, weight, bias, residual)
}

func (c visionCase[T]) rungs(conv Conv) []int {
	if !c.onTensorCores() {
		return []int{1, 2}
	}
	if conv.Rows == 3 && conv.StrideY == 1 {
		return []int{1, 2, 3, 4, 5}
	}
	return []int{1, 2, 3, 4}
}

func (c visionCase[T]) checkRungs() {
	for _, conv := range awkwardConvs {
		b, want := c.operands(conv)
		for _, rung := range c.rungs(conv) {
			call, err := c.ConvRung(c.stream, rung, conv, b)
			c.ok(err)
			c.expect(fmt.Sprintf("rung %d, %+v", rung, conv), call, b.Out, want, c.tolerance())
		}
	}
}

func TestConvRungsMatchTheReference(t *testing.T) {
	for _, device := range []string{"", "sim:6.1", "sim:7.5", "sim:12.0"} {
		t.Run(device+"/fp16", func(t *testing.T) { newVisionCase[gpulib.Half](t, device, FP16).checkRungs() })
		t.Run(device+"/fp32", func(t *testing.T) { newVisionCase[float32](t, device, FP32).checkRungs() })
	}
	t.Run("tf32", func(t *testing.T) { newVisionCase[float32](t, "", TF32).checkRungs() })
}

// Tuning may pick any tile, so each must be right, whole and split. A split runs twice, to show that
// it leaves its counters at zero.
func (c visionCase[T]) checkTiles(tiles []convTile) {
	for _, conv := range awkwardConvs[:3] {
		b, want := c.operands(conv)
		for _, tile := range tiles {
			if c.dynamicShared(conv, convTiling{tile, 1}) > 99<<10 && tile.On != onWgmma {
				c.t.Errorf("%+v needs more shared memory than a desktop card has", tile)
			}
			for _, split := range []int{1, 2, 3} {
				if !tile.runs(conv) || c.dynamicShared(conv, convTiling{tile, split}) > c.dev.Info().SharedPerBlock {
					continue
				}
				call, err := first(c.tiled(conv, convTiling{tile, split}, b.operands()))
				c.ok(err)
				c.expect(fmt.Sprintf("%+v split %d", tile, split), call, b.Out, want, c.tolerance())
			}
		}
	}
}

func TestEveryConvTileMatchesTheReference(t *testing.T) {
	t.Run("fp32", func(t *testing.T) {
		newVisionCase[float32](t, "", FP32).checkTiles(slices.Concat(plainTiles, laneTiles))
	})
	t.Run("tf32", func(t *testing.T) {
		newVisionCase[float32](t, "", TF32).checkTiles(slices.Concat(tensorTiles, stripTiles))
	})
	t.Run("fp16", func(t *testing.T) {
		c := newVisionCase[gpulib.Half](t, "", FP16)
		if capability(c.dev) < 75 {
			t.Skip("this card has no tensor cores")
		}
		c.checkTiles(slices.Concat(tensorTiles, stripTiles, hopperTiles))
	})
}

// Without a Hopper card those tiles run on mma, so here the assembler at least sees their wgmma.
func TestHopperTilesAssemble(t *testing.T) {
	job := nvrtc.Job{Arch: "sm_90a", Options: []string{"--ptxas-options=-v"},
		Source: flattened(t, "#include \"conv/4_pipelined.cu\"\n#include \"conv/5_strips.cu\"\n", map[string]bool{})}
	for _, tile := range hopperTiles {
		name := fmt.Sprintf("conv_pipelined<__half, %d, %d, 8, %d, 1, %d, Wgmma>", tile.Pixels, tile.Filters, tile.WarpsDown, tile.Stages)
		if tile.Taps > 0 {
			name = fmt.Sprintf("conv_strips<__half, %d, %d, %d, 1, %d, %d, Wgmma>", tile.Pixels, tile.Filters, tile.WarpsDown, tile.Stages, tile.Taps)
		}
		job.Names = append(job.Names, name)
	}
	if log := gputest.Must(nvrtc.Compile(job))(t).Log; strings.Contains(log, "wgmma") || strings.Contains(log, "warning") {
		t.Errorf("the compiler said:\n%s", log)
	}
}

func (c visionCase[T]) checkAddReLU() {
	for _, im := range []Images{{3, 24, 7, 5}, {1, 8, 1, 1}, {2, 72, 6, 10}} {
		values, in := c.noise(im.Len())
		others, other := c.noise(im.Len())

		want := make([]float32, im.Len())
		for i := range want {
			want[i] = max(values[i]+others[i], 0)
		}
		out := c.blank(len(want))
		call, err := c.AddReLU(im, in, other, out, true)
		c.ok(err)
		c.expect("add and ReLU", call, out, want, c.tolerance())
	}
}

func TestAddReLUMatchesTheReference(t *testing.T) {
	for _, device := range []string{"", "sim:6.1"} {
		t.Run(device+"/fp16", func(t *testing.T) { newVisionCase[gpulib.Half](t, device, FP16).checkAddReLU() })
		t.Run(device+"/fp32", func(t *testing.T) { newVisionCase[float32](t, device, FP32).checkAddReLU() })
	}
}

// layers has a way to prepare each kernel that computes b.Out from b.In.
func (c visionCase[T]) layers(conv Conv, b ConvBuffers[T]) map[string]func() (Call, error) {
	calls := map[string]func() (Call, error){
		"add and ReLU": func() (Call, error) { return c.AddReLU(conv.In, b.In, b.Residual, b.Out, true) },
	}
	for _, rung := range c.rungs(conv) {
		calls[fmt.Sprint("rung ", rung)] = func() (Call, error) { return c.ConvRung(c.stream, rung, conv, b) }
	}
	return calls
}

// expectNaN expects a NaN in the input to show in the output, or a faulty layer could go unseen.
func (c visionCase[T]) expectNaN(what string, call Call, b ConvBuffers[T], nan T) {
	c.t.Helper()
	first, err := b.In.Slice(0, 1)
	c.ok(err)
	c.ok(first.Write([]T{nan}))
	c.ok(b.Out.Zero())
	c.ok(Calls{call}.Launch(c.stream))
	c.ok(c.stream.Wait())
	got, err := b.Out.Download()
	c.ok(err)
	if v := ToFloats(got)[0]; !math.IsNaN(float64(v)) {
		c.t.Errorf("%s turned a NaN into %v", what, v)
	}
}

func (c visionCase[T]) checkNaN(nan T) {
	conv := squareConv(1, 8, 3, 3, 8, 3, 1, true)
	b, _ := c.operands(conv)
	for what, build := range c.layers(conv, b) {
		call, err := build()
		c.ok(err)
		c.expectNaN(what, call, b, nan)
	}
}

func TestVisionKernelsKeepNaN(t *testing.T) {
	// The first is the NaN that a GPU makes: adding to its bits carries into the sign.
	for _, bits := range []uint32{0x7fffffff, 0xffffffff, 0x7f800001} {
		nan := math.Float32frombits(bits)
		t.Run(fmt.Sprintf("%x/fp32", bits), func(t *testing.T) { newVisionCase[float32](t, "", FP32).checkNaN(nan) })
		t.Run(fmt.Sprintf("%x/tf32", bits), func(t *testing.T) { newVisionCase[float32](t, "", TF32).checkNaN(nan) })
	}
	t.Run("fp16", func(t *testing.T) { newVisionCase[gpulib.Half](t, "", FP16).checkNaN(0x7fff) })
}

func (c visionCase[T]) inspectAll() {
	conv := squareConv(2, 24, 5, 3, 24, 3, 1, true)
	b, _ := c.operands(conv)
	calls := map[string]func() (Call, error){
		"whole": func() (Call, error) { return c.Conv(c.stream, conv, b) },
		"split": func() (Call, error) {
			return first(c.tiled(conv, convTiling{plainTiles[len(plainTiles)-1], 2}, b.operands()))
		},
	}
	maps.Copy(calls, c.layers(conv, b))
	for what, build := range calls {
		call, err := build()
		c.ok(err)
		c.inspect(what, call)
	}
}

func TestInspectFindsNothingInTheVisionKernels(t *testing.T) {
	t.Run("fp16", func(t *testing.T) { newVisionCase[gpulib.Half](t, "sim", FP16).inspectAll() })
	t.Run("tf32", func(t *testing.T) { newVisionCase[float32](t, "sim", TF32).inspectAll() })
	t.Run("fp16 on 7.5", func(t *testing.T) { newVisionCase[gpulib.Half](t, "sim:7.5", FP16).inspectAll() })
}

// As for the other ladders: an array that has fallen out of the registers shows as a large stack frame.
func (c visionCase[T]) expectInRegisters(what string, call Call) {
	c.t.Helper()
	used, err := call.Kernel.Resources()
	c.ok(err)
	if used.Registers == 0 || used.LocalBytes > 64 {
		c.t.Errorf("%s takes %+v", what, used)
	}
}

// assemble has NVIDIA's assembler make machine code of every rung, which running PTX does not.
func (c visionCase[T]) assemble() {
	b, _ := c.operands(awkwardConvs[0])
	for _, rung := range c.rungs(awkwardConvs[0]) {
		call, err := c.ConvRung(c.stream, rung, awkwardConvs[0], b)
		c.ok(err)
		c.expectInRegisters(fmt.Sprint("rung ", rung), call)
	}
}

func TestConvRungsCompileForEveryArchitecture(t *testing.T) {
	for _, card := range []string{"6.1", "7.5", "8.6", "12.0"} {
		t.Run(card+"/fp16", func(t *testing.T) { newVisionCase[gpulib.Half](t, "sim:"+card, FP16).assemble() })
		t.Run(card+"/fp32", func(t *testing.T) { newVisionCase[float32](t, "sim:"+card, FP32).assemble() })
		t.Run(card+"/tf32", func(t *testing.T) { newVisionCase[float32](t, "sim:"+card, TF32).assemble() })
	}
}

func TestConvRefusesWhatItCannotRun(t *testing.T) {
	c := newVisionCase[float32](t, "sim:6.1", FP32)
	good := awkwardConvs[0]
	b, _ := c.operands(good)
	for words, change := range map[string]func(*Conv, *int){
		"too small":     func(c *Conv, _ *int) { c.In.Height++ },
		"multiple of 4": func(c *Conv, _ *int) { c.In.Channels = 3 },
		"15x15":         func(c *Conv, _ *int) { c.Rows = 17 },
		"empty":         func(c *Conv, _ *int) { c.Out.Width = 0 },
		"tensor cores":  func(_ *Conv, rung *int) { *rung = 3 },
		"rungs 1 to 5":  func(_ *Conv, rung *int) { *rung = 0 },
	} {
		conv, rung := good, 2
		change(&conv, &rung)
		if _, err := c.ConvRung(c.stream, rung, conv, b); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
}
