package nn

import (
	"cmp"
	"fmt"
	"math"

	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/model/internal/plan"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Conv is a convolution, padded so that at a stride of 1 it keeps the maps' size. weight is
// [filters][channels][size][size], with an odd size up to 15. bias may be nil.
func Conv(name string, x graph.Value, weight, bias *graph.Weight, stride int) graph.Value {
	return graph.Add(name, conv{stride}, roles{"weight": weight, "bias": bias}, in(x))
}

// BatchNorm is the weights of a trained batch norm with PyTorch's usual epsilon.
type BatchNorm struct {
	Weight, Bias, Mean, Variance *graph.Weight // each has a value for each channel
}

// ConvNorm is Conv without a bias, and then a batch norm. Once trained, that only scales and shifts each
// channel, so it is multiplied into the convolution.
func ConvNorm(name string, x graph.Value, weight *graph.Weight, norm BatchNorm, stride int) graph.Value {
	return graph.Add(name, conv{stride}, roles{"weight": weight, "norm gain": norm.Weight, "norm shift": norm.Bias, "norm mean": norm.Mean, "norm variance": norm.Variance}, in(x))
}

var normRoles = []string{"norm gain", "norm shift", "norm mean", "norm variance"}

type conv struct{ stride int }

func (conv) Kind() string { return "conv" }

func hasNorm(n *graph.Node) bool { return len(n.Weights) > 1 && n.Weights["bias"] == nil }

func (c conv) Shape(n *graph.Node) (graph.Shape, error) {
	from, filters, side := n.In().Shape(), dimension(n, "weight", 0), dimension(n, "weight", 2)
	err := cmp.Or(hasLayout(n, "feature maps", graph.Maps), hasShape(n, "weight", filters, from.Channels, side, side), mayHaveShape(n, "bias", filters))
	for _, role := range normRoles {
		if hasNorm(n) {
			err = cmp.Or(err, hasShape(n, role, filters))
		}
	}
	if err != nil || side%2 == 0 || side > 15 || c.stride < 1 {
		return from, cmp.Or(err, fmt.Errorf("its filters have the size %d and the stride %d; a size is odd and at most 15, and a stride 1 or more", side, c.stride))
	}
	return graph.Shape{Layout: graph.Maps, Channels: filters, Height: (from.Height-1)/c.stride + 1, Width: (from.Width-1)/c.stride + 1}, nil
}

func (conv) Constants(n *graph.Node) []graph.Constant {
	w := n.Weights["weight"]
	dims := []model.Size{size("filters", w.Shape[0]), size("channels", w.Shape[1]), size("size", w.Shape[2]), size("size", w.Shape[3])}
	if !hasNorm(n) {
		return []graph.Constant{matrix("weight", w, dims...), biasOf(n, dims[0])}
	}
	from, key := []*graph.Weight{w}, w.Name
	for _, role := range normRoles {
		from, key = append(from, n.Weights[role]), key+" "+n.Weights[role].Name
	}
	scales := func() (scales []float64) {
		variance := from[4].Values()
		for f, gain := range from[1].Values() {
			scales = append(scales, float64(gain)/math.Sqrt(float64(variance[f])+1e-5))
		}
		return scales
	}
	weight := computed("weight", key, from, func() []float32 {
		values, scales := w.Values(), scales()
		depth := len(values) / len(scales)
		for f, scale := range scales {
			for i := f * depth; i < (f+1)*depth; i++ {
				values[i] = float32(float64(values[i]) * scale)
			}
		}
		return values
	}, dims...)
	weight.Matrix = true
	return []graph.Constant{weight, computed("bias", key+" bias", from, func() []float32 {
		shift, mean := from[2].Values(), from[3].Values()
		for f, scale := range scales() {
			shift[f] = float32(float64(shift[f]) - float64(mean[f])*scale)
		}
		return shift
	}, dims[0])}
}

// windowed is the signature of an op that slides a window over feature maps.
func windowed(n *graph.Node, p graph.Pass, channels string, side, stride int) graph.Signature {
	out := []model.Size{size("batch", p.Batch), size(channels, n.Shape.Channels), size("out_height", n.Shape.Height), size("out_width", n.Shape.Width)}
	return graph.Signature{Dims: map[string][]model.Size{"out": out}, Sizes: []model.Size{size("size", side), size("stride", stride), size("pad", side/2)}}
}

func (c conv) Signature(n *graph.Node, p graph.Pass) graph.Signature {
	return windowed(n, p, "filters", dimension(n, "weight", 2), c.stride)
}

// underWindow visits the taps of output i's window that fall inside the maps, with their places in a map.
func underWindow(l model.Captured, i int, visit func(tap, pixel int)) {
	side, height, width := l.Size("size"), l.Size("height"), l.Size("width")
	top := i/l.Size("out_width")%l.Size("out_height")*l.Size("stride") - l.Size("pad")
	left := i%l.Size("out_width")*l.Size("stride") - l.Size("pad")
	for tap := range side * side {
		if y, x := top+tap/side, left+tap%side; y >= 0 && y < height && x >= 0 && x < width {
			visit(tap, y*width+x)
		}
	}
}

func (conv) Reference(l model.Captured) []float32 {
	channels, filters, taps, pixels := l.Size("channels"), l.Size("filters"), l.Size("size")*l.Size("size"), l.Size("height")*l.Size("width")
	in, weight := l.Values["in"], l.Values["weight"]
	return eachOutput(l, func(i int) float64 {
		plane := i / (l.Size("out_height") * l.Size("out_width"))
		sum := float64(l.Values["bias"][plane%filters])
		underWindow(l, i, func(tap, pixel int) {
			for c := range channels {
				sum += float64(in[(plane/filters*channels+c)*pixels+pixel]) * float64(weight[(plane%filters*channels+c)*taps+tap])
			}
		})
		return sum
	})
}

func packedImages(s graph.Shape, batch int) ops.Images {
	return ops.Images{Batch: batch, Channels: plan.Packed(s, "").Pitch, Height: s.Height, Width: s.Width}
}

// geometry is the convolution that the kernel runs, the pitch of the input's pixels, and the column of the
// kernel's filter that the node's starts at.
//
// A pack is eight halves and a photo has three channels, so most of a first layer's work would be on zeros.
// Instead the photo is stored with four channels, and read as half as wide, two pixels to a pack. A 7x7
// filter at stride 2 then becomes 7x4 pairs at stride 1, its first column unused.
func (c conv) geometry(n *graph.Node, kit *ops.Kit, batch int) (g ops.Conv, pitch, firstColumn int) {
	from, side := n.In().Shape(), dimension(n, "weight", 2)
	g = ops.Conv{In: packedImages(from, batch), Out: packedImages(n.Shape, batch), Rows: side, Cols: side,
		StrideY: c.stride, StrideX: c.stride, PadY: side / 2, PadX: side / 2}
	switch {
	case from.Channels > 4:
	case kit.Element() == ops.Float32:
		g.In.Channels = 4
	case side == 7 && c.stride == 2 && from.Width%2 == 0:
		g.In.Width, g.Cols, g.StrideX, g.PadX = from.Width/2, 4, 1, 2
		return g, 4, 1
	}
	return g, g.In.Channels, 0
}

func (c conv) Arrange(n *graph.Node, constant graph.Constant, kit *ops.Kit, l plan.Layout) plan.Layout {
	if constant.Matrix {
		var g ops.Conv
		g, l.Pitch, l.FirstColumn = c.geometry(n, kit, 1)
		l.Columns = g.Cols * g.In.Channels / l.Pitch
	}
	return l
}

func (c conv) Pools(n *graph.Node, kit *ops.Kit) bool {
	g, _, _ := c.geometry(n, kit, 1)
	return kit.RunsStem(g)
}

func (c conv) Plan(s *plan.Site) plan.Bind {
	g, pitch, _ := c.geometry(s.Lead, s.Kit, s.Pass.Batch)
	x, form, planes := s.Lead.In(), plan.Form{Element: s.Kit.Element(), Pitch: pitch}, 0
	if s.Pool != nil && x.Node.Op == nil && x.Whole() { // the stem reads a photo as it comes
		form, planes = plan.Plain(x.Shape(), ops.Float32), x.Shape().Channels
	}
	operands, shortcut := product(s, x, form, s.Kit.Element()), planShortcut(s)
	return func() (ops.Calls, error) {
		o := operands()
		if o.Planes, o.Shortcut = planes, shortcut(); s.Pool != nil {
			return s.Kit.Stem(g, o)
		}
		return s.Kit.Conv(s.Stream, g, o)
	}
}

func planShortcut(s *plan.Site) func() *ops.Shortcut {
	n := s.Shortcut
	if n == nil {
		return func() *ops.Shortcut { return nil }
	}
	g, pitch, _ := n.Op.(conv).geometry(n, s.Kit, s.Pass.Batch)
	from := s.Read(n.In(), plan.Form{Element: s.Kit.Element(), Pitch: pitch})
	return func() *ops.Shortcut {
		return &ops.Shortcut{Conv: g, In: from.Memory(), Weight: s.Constant("weight", n), Bias: s.Constant("bias", n)}
	}
}

// product plans the operands of a convolution or a linear layer, with all that is fused onto its end.
func product(s *plan.Site, x graph.Value, input plan.Form, output ops.Element) func() ops.Operands {
	from, nodes, formulas := s.Read(x, input), append([]*graph.Node{s.Lead}, s.Beside...), s.Formulas()
	var other *plan.Tensor
	if s.Other.Node != nil && s.Gate == nil {
		other = s.Read(s.Other, plan.Packed(s.Lead.Shape, output))
	}
	out, weight, bias := s.Write(plan.Packed(s.Lead.Shape, output)), s.Constant("weight", nodes...), s.Constant("bias", nodes...)
	return func() ops.Operands {
		return ops.Operands{In: from.Memory(), Weight: weight, Bias: bias, Other: other.Memory(), Out: out.Memory(), Formulas: formulas}
	}
}
