package ops

import (
	"math"
	"testing"
)

func TestBuiltinActivationsMatchTheirDefinitions(t *testing.T) {
	c, in := newTextCase[float32](t, ""), []float32{-3e38, -1e9, -100, -1e-30, 0, 100, 1e9, 3e38}
	for i := range 4000 {
		in = append(in, float32(i-2000)/200)
	}
	in[len(in)-1] = float32(math.NaN())
	for name, want := range map[string]func(float64) float64{
		"gelu":      func(x float64) float64 { return x / 2 * (1 + math.Erf(x/math.Sqrt2)) },
		"gelu_tanh": func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) },
		"silu":      func(x float64) float64 { return x / (1 + math.Exp(-x)) },
	} {
		out := onDevice(c, make([]float32, len(in))...)
		c.run(c.Elementwise(Fuse(0, Builtin(name)), onDevice(c, in...), nil, out, len(in), 8, 1))
		for i, got := range fromDevice(c, out) {
			w := want(float64(in[i]))
			if near := math.Abs(float64(got)-w) <= 1e-6*max(1, math.Abs(w)); !near && !(math.IsNaN(w) && got != got) {
				t.Errorf("%s(%v) is %v, want %v", name, in[i], got, w)
			}
		}
	}
}
