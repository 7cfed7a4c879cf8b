package nn

import (
	"cmp"
	"fmt"

	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/model/internal/plan"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Linear multiplies each token or vector by weight, which is [outputs][inputs], and adds bias unless that is nil.
func Linear(name string, x graph.Value, weight, bias *graph.Weight) graph.Value {
	return graph.Add(name, linear{}, roles{"weight": weight, "bias": bias}, in(x))
}

// TurnedLinear is Linear for a weight that is [inputs][outputs], as transformers' Conv1D has it.
func TurnedLinear(name string, x graph.Value, weight, bias *graph.Weight) graph.Value {
	return graph.Add(name, linear{turned: true}, roles{"weight": weight, "bias": bias}, in(x))
}

type linear struct{ turned bool }

func (linear) Kind() string { return "linear" }

func (l linear) Shape(n *graph.Node) (graph.Shape, error) {
	shape := n.In().Shape()
	inputs, outputs := shape.Channels, dimension(n, "weight", 0)
	err := hasShape(n, "weight", outputs, inputs)
	if w := n.Weights["weight"]; w != nil && len(w.Shape) > 2 && w.Len() == outputs*inputs {
		err = nil // a convolution's filters, for patches of their size
	}
	if l.turned {
		outputs = dimension(n, "weight", 1)
		err = hasShape(n, "weight", inputs, outputs)
	}
	if shape.IsText() && inputs > ops.MostColumns {
		err = fmt.Errorf("it has %d inputs; the limit is %d", inputs, ops.MostColumns)
	}
	shape.Channels = outputs
	return shape, cmp.Or(hasLayout(n, "tokens or vectors", graph.Vector, graph.Sequence, graph.Text, graph.LastToken), err, mayHaveShape(n, "bias", outputs))
}

// sides names the inputs and the outputs. On a vector, the layer is a classifier.
func sides(n *graph.Node) (inputs, outputs model.Size) {
	if n.Shape.Layout == graph.Vector {
		return size("channels", n.In().Shape().Channels), size("classes", n.Shape.Channels)
	}
	return size("inputs", n.In().Shape().Channels), size("outputs", n.Shape.Channels)
}

func (l linear) Constants(n *graph.Node) []graph.Constant {
	inputs, outputs := sides(n)
	w := n.Weights["weight"]
	weight := matrix("weight", w, outputs, inputs)
	if l.turned {
		weight = computed("weight", w.Name+" turned", weight.From, func() []float32 { return turned(w.Values(), inputs.Value, outputs.Value) }, outputs, inputs)
		weight.Matrix = true
	}
	weight.Delicate = n.Shape.Layout == graph.LastToken // an error there goes straight into the logits
	return []graph.Constant{weight, biasOf(n, outputs)}
}

func turned(values []float32, rows, cols int) []float32 {
	out := make([]float32, len(values))
	const line = 16 // floats in a line of the CPU's cache, which is best written whole
	for top := 0; top < rows; top += line {
		for col := range cols {
			for row := top; row < min(top+line, rows); row++ {
				out[col*rows+row] = values[row*cols+col]
			}
		}
	}
	return out
}

func (linear) Signature(n *graph.Node, p graph.Pass) graph.Signature {
	inputs, outputs := sides(n)
	return graph.Signature{Dims: map[string][]model.Size{"in": lastDim(n.In().Shape(), p, inputs.Name), "out": lastDim(n.Shape, p, outputs.Name)},
		Sizes: []model.Size{size("inputs", inputs.Value), size("outputs", outputs.Value)}}
}

func (linear) Reference(l model.Captured) []float32 {
	out := ops.MatVecReference(l.Values["weight"], l.Values["in"], l.Size("outputs"), l.Size("inputs"))
	for i := range out {
		out[i] += l.Values["bias"][i%l.Size("outputs")]
	}
	return out
}

// Absorbs takes a norm of the whole vector, if that has no padding to leave out of its mean.
func (linear) Absorbs(_ *graph.Node, before ...*graph.Node) bool {
	shape := before[0].Shape
	return before[0].Op.(norm).cols(before[0]) == shape.Channels && plan.Packed(shape, "").Pitch == shape.Channels
}

func (linear) Plan(s *plan.Site) plan.Bind {
	n, x := s.Lead, s.Lead.In()
	rows, cols := n.Shape.Rows(s.Pass), plan.Packed(x.Shape(), "").Pitch
	if !n.Shape.IsText() || rows > plan.FewTokens {
		// Many tokens are an image of one pixel each, under a filter of size 1.
		operands := product(s, x, plan.Packed(x.Shape(), s.Kit.Element()), s.Element(append(s.Beside, s.Out())...))
		halves := s.Unpacked("weight", append([]*graph.Node{n}, s.Beside...)...)
		return func() (ops.Calls, error) {
			o := operands()
			c := ops.Conv{In: ops.Images{Batch: rows, Channels: cols, Height: 1, Width: 1},
				Out: ops.Images{Batch: rows, Channels: o.Out.Len() / rows, Height: 1, Width: 1}, Rows: 1, Cols: 1, StrideY: 1, StrideX: 1}
			// A text's pass is not timed to find out which layers lose by starting early.
			o.Waits = n.Shape.IsText() && c.Large()
			if halves != nil {
				o.Weight, o.Waits = halves.Memory(), true // or it would load the weights while they are being unpacked
			}
			return s.Kit.Conv(s.Stream, c, o)
		}
	}
	l := ops.Linear{Cols: cols, Tokens: rows, Second: s.Constant("weight", s.Gate), SecondBias: s.Constant("bias", s.Gate)}
	if before := s.Takes(x, "layernorm", "rmsnorm"); before != nil {
		x, l.Gain, l.Shift, l.Eps = before.In(), s.Constant("weight", before), s.Constant("bias", before), before.Op.(norm).eps
	}
	operands := product(s, x, plan.Packed(x.Shape(), ops.Float32), ops.Float32)
	layer := func() ops.Linear {
		l.Operands = operands()
		l.Rows = l.Out.Len() / rows
		return l
	}
	s.Link(func() ops.Link { return ops.ProductLink(layer()) })
	return func() (ops.Calls, error) { return s.Kit.MatVec(layer()) }
}
