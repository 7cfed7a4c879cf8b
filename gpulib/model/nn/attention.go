package nn

import (
	"cmp"
	"fmt"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/model/internal/plan"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Attention mixes the values by the softmax of scale times each query's products with the keys. q has that
// many heads; k and v may have fewer, each shared by a group of q's. A photo's tokens all see each other.
// A text's see only those up to themselves, and the model keeps their keys and values.
func Attention(name string, q, k, v graph.Value, heads int, scale float32) graph.Value {
	return graph.Add(name, attention{heads, scale}, nil, graph.Input{Name: "q", Value: q}, graph.Input{Name: "k", Value: k}, graph.Input{Name: "v", Value: v})
}

type attention struct {
	heads int
	scale float32
}

func (attention) Kind() string { return "attention" }
func (a attention) Heads() int { return a.heads }

func (a attention) Shape(n *graph.Node) (shape graph.Shape, err error) {
	shape, keys := n.In().Shape(), n.Inputs[1].Value.Shape()
	like := keys
	like.Channels = shape.Channels
	switch {
	case a.heads < 1 || shape.Channels%a.heads != 0 || shape.Channels/a.heads > ops.MostHeadSize:
		err = fmt.Errorf("its queries of %v are not %d heads of at most %d values", shape, a.heads, ops.MostHeadSize)
	case keys != n.Inputs[2].Value.Shape() || like != shape || shape.Channels%keys.Channels != 0 || keys.Channels%(shape.Channels/a.heads) != 0:
		err = fmt.Errorf("its keys of %v and values of %v do not suit %d heads of queries of %v", keys, n.Inputs[2].Value.Shape(), a.heads, shape)
	}
	return shape, cmp.Or(hasLayout(n, "tokens", graph.Sequence, graph.Text), err)
}

func (a attention) geometry(n *graph.Node, p graph.Pass) ops.Heads {
	h := ops.Heads{Batch: p.Batch, Tokens: n.Shape.Tokens, Heads: a.heads, HeadSize: n.Shape.Channels / a.heads,
		Group: n.Shape.Channels / n.Inputs[1].Value.Shape().Channels, Scale: a.scale}
	if n.Shape.IsText() {
		h.Batch, h.Tokens, h.Causal = 1, p.Tokens, true
	}
	return h
}

func (a attention) Constants(*graph.Node) []graph.Constant {
	return []graph.Constant{setting("scale", a.scale)}
}

func (a attention) Signature(n *graph.Node, p graph.Pass) (s graph.Signature) {
	h := a.geometry(n, p)
	q := []model.Size{size("tokens", h.Tokens), size("heads", h.Heads), size("head_size", h.HeadSize)}
	k := []model.Size{q[0], size("kv_heads", h.Heads/h.Group), q[2]}
	if h.Causal {
		k[0] = size("past + tokens", p.Past+p.Tokens)
		s.Cache, s.Sizes = k, []model.Size{size("past", p.Past), q[1]}
	} else {
		q, k = append([]model.Size{size("batch", p.Batch)}, q...), append([]model.Size{size("batch", p.Batch)}, k...)
		s.Sizes = q[2:]
	}
	s.Dims = map[string][]model.Size{"q": q, "k": k, "v": k, "out": q}
	return s
}

func (a attention) Reference(l model.Captured) []float32 {
	h := ops.Heads{Batch: max(l.Size("batch"), 1), Tokens: l.Size("tokens"), Heads: a.heads, HeadSize: l.Size("head_size"),
		Group: a.heads / l.Size("kv_heads"), Causal: l.Size("batch") == 0, Scale: a.scale}
	return ops.FlashReference(h, l.Values["q"], l.Values["k"], l.Values["v"])
}

// Absorbs takes the same rotary positions on the queries and on the keys.
func (a attention) Absorbs(n *graph.Node, before ...*graph.Node) bool {
	q, k := before[0].Op.(rotary), before[1].Op.(rotary)
	return q.key == k.key && q.headSize() == n.Shape.Channels/a.heads
}

func caches(s *plan.Site) (keys, values *plan.Tensor) {
	width := s.Lead.Inputs[1].Value.Shape().Channels
	return s.Cache(s.Lead, "keys", width, s.Kit.Element()), s.Cache(s.Lead, "values", width, s.Kit.Element())
}

// Stage adds a text's new keys and values to the cache, which is then what attention reads.
func (attention) Stage(s *plan.Site) map[string]*plan.Tensor {
	if !s.Lead.Shape.IsText() {
		return nil
	}
	key, value := s.ReadRows(s.Lead.Inputs[1].Value, ""), s.ReadRows(s.Lead.Inputs[2].Value, "")
	keys, values := caches(s)
	s.Prepare(func() (ops.Calls, error) {
		return s.Kit.Cover(ops.Instance{File: "prompt/remember.cu", Function: "remember_tokens", Arguments: []any{key.Element, value.Element, keys.Element}},
			s.Pass.Tokens*keys.Pitch, key.Memory(), value.Memory(), keys.Memory(), values.Memory(), s.Text.Past, s.Pass.Tokens, keys.Pitch, key.Pitch, value.Pitch)
	})
	return map[string]*plan.Tensor{"k": keys, "v": values}
}

func (a attention) Plan(s *plan.Site) plan.Bind {
	n, element := s.Lead, s.Kit.Element()
	h := a.geometry(n, s.Pass)
	if h.Causal && h.Tokens == 1 {
		return a.planOne(s, h)
	}
	o := ops.HeadOperands{Scores: s.Scores(h.Causal)}
	input := func(i int) *plan.Tensor { return s.ReadRows(n.Inputs[i].Value, element) }
	var keys, values, newKeys, newValues *plan.Tensor
	switch {
	case !h.Causal:
		keys, values = input(1), input(2)
	case h.Tokens > plan.FewTokens && s.Kit.Remembers(h): // a few tokens' keys are floats
		keys, values = caches(s)
		o.Past, newKeys, newValues = s.Text.Past, input(1), input(2)
	default:
		staged := a.Stage(s)
		o.Past, keys, values = s.Text.Past, staged["k"], staged["v"]
	}
	q := input(0)
	out := s.Write(plan.Dense(n.Shape, element))
	return func() (ops.Calls, error) {
		o.Q, o.Keys, o.Values, o.Out = q.Rows(), keys.Rows(), values.Rows(), out.Memory()
		if newKeys != nil {
			o.NewKeys, o.NewValues = newKeys.Rows(), newValues.Rows()
		}
		return s.Kit.AttendMany(s.Stream, h, o)
	}
}

// planOne is a step of decoding, with any rotary positions and norms of the heads fused in.
func (attention) planOne(s *plan.Site, h ops.Heads) plan.Bind {
	n, t := s.Lead, ops.Token{Past: s.Text.Past, Scores: s.Scores(true)}
	q, k := n.In(), n.Inputs[1].Value
	if turn := s.Takes(q, "rotary"); turn != nil {
		floats := func(name string, of *graph.Node) *gpulib.Buffer[float32] {
			b, _ := s.Constant(name, of).(*gpulib.Buffer[float32])
			return b
		}
		var queryNorm, keyNorm *graph.Node
		q, queryNorm, t.Rotary.QueryEps = beforeNorm(s, q.Node.In())
		k, keyNorm, t.Rotary.KeyEps = beforeNorm(s, k.Node.In())
		t.Rotary.Frequencies, t.Rotary.QueryGain, t.Rotary.KeyGain = floats("frequencies", turn), floats("weight", queryNorm), floats("weight", keyNorm)
	}
	query, key, value := s.ReadRows(q, ops.Float32), s.ReadRows(k, ops.Float32), s.ReadRows(n.Inputs[2].Value, ops.Float32)
	keys, values := caches(s)
	out := s.Write(plan.Dense(n.Shape, ops.Float32))
	token := func() ops.Token {
		t.Query, t.Key, t.Value, t.Out = query.Memory(), key.Memory(), value.Memory(), out.Memory()
		t.Keys, t.Values = keys.Memory(), values.Memory()
		return t
	}
	s.Link(func() ops.Link { return ops.AttentionLink(h, token()) })
	return func() (ops.Calls, error) { return s.Kit.AttendOne(h, token()) }
}
