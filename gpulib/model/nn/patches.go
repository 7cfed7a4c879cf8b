package nn

import (
	"cmp"
	"fmt"

	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/model/internal/plan"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Patches cuts feature maps into squares of that side, and makes each a token: [channels][side][side].
// Pixels beyond the last whole square are left out.
func Patches(name string, x graph.Value, side int) graph.Value {
	return graph.Add(name, patches{side: side}, nil, in(x))
}

type patches struct {
	noConstants
	side int
}

func (patches) Kind() string { return "patches" }

func (p patches) Shape(n *graph.Node) (graph.Shape, error) {
	from := n.In().Shape()
	if err := hasLayout(n, "feature maps", graph.Maps); err != nil || p.side < 1 || p.side > min(from.Height, from.Width) {
		return from, cmp.Or(err, fmt.Errorf("patches of %d pixels a side do not fit in %v", p.side, from))
	}
	return graph.Shape{Layout: graph.Sequence, Tokens: from.Height / p.side * (from.Width / p.side), Channels: from.Channels * p.side * p.side}, nil
}

func (p patches) Signature(n *graph.Node, pass graph.Pass) graph.Signature {
	return graph.Signature{Dims: map[string][]model.Size{"out": lastDim(n.Shape, pass, "channels * size * size")}, Sizes: []model.Size{size("size", p.side)}}
}

func (p patches) Reference(l model.Captured) []float32 {
	channels, height, width, tokens := l.Size("channels"), l.Size("height"), l.Size("width"), l.Size("tokens")
	return eachOutput(l, func(i int) float64 {
		plane, across := i/(p.side*p.side), width/p.side
		image, token := plane/channels/tokens, plane/channels%tokens
		y, x := token/across*p.side+i/p.side%p.side, token%across*p.side+i%p.side
		return float64(l.Values["in"][((image*channels+plane%channels)*height+y)*width+x])
	})
}

func (p patches) Plan(s *plan.Site) plan.Bind {
	shape := s.Lead.In().Shape()
	from, out := s.Read(s.Lead.In(), plan.Plain(shape, ops.Float32)), s.Write(plan.Dense(s.Lead.Shape, s.Kit.Element()))
	return func() (ops.Calls, error) {
		n, run := out.Count()*out.Pitch, map[bool]int{true: 4, false: 1}[p.side%4 == 0]
		return s.Kit.Cover(ops.Instance{File: "layout/patches.cu", Function: "cut_patches", Arguments: []any{out.Element, p.side, run}}, n/run,
			from.Memory(), out.Memory(), n, shape.Channels, shape.Height, shape.Width)
	}
}
