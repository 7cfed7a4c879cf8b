package text_test

import (
	"testing"

	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/model/llama"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// The two formulas share a name and a macro, and both end up in the one kernel that decodes a token.
func TestTheReadersFormulasRunInsideAChain(t *testing.T) {
	dev := open(t)
	folder, _ := kin("qwen3")
	decode := func(edited bool, opts ...model.Option) []float32 {
		m := must(llama.Load(dev, folder, append(opts, model.Precision(ops.FP32))...))
		defer func() { check(t, m.Close()) }()
		if edited {
			check(t, m.Formula("layers.0.mlp.act", "#define K 2\n__device__ float f(float x, float a) { return K * a * tanhf(x); }", "f",
				model.Learned{Name: "a", Start: 0.7, PerChannel: true}))
			check(t, m.Formula("attention", "#define K 3\n__device__ float f(float s, int, int q, int k) { return q - k < K ? s : -1e9f; }", "f"))
		}
		must(m.Greedy([]int{5, 9, 2, 7}, 4))
		return must(m.LastLogits())
	}
	got := decode(true)
	if off := model.Error(got, decode(true, model.Unchained())); !(off < 1e-5) {
		t.Errorf("a kernel for each step gives logits that are %g away", off)
	}
	if off := model.Error(got, decode(false)); !(off > 1e-2) {
		t.Errorf("the formulas move the logits by only %g", off)
	}
}
