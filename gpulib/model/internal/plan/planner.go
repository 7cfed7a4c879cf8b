package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// A reader is one use of a node's output. Its node is nil for the model's result.
type reader struct {
	node  *graph.Node
	value graph.Value
}

// A planner holds what is needed only while a plan is made.
type planner struct {
	*Plan
	graph   *graph.Graph
	whole   []*graph.Node // its nodes before it was narrowed, whose constants the device holds
	order   map[*graph.Node]int
	readers map[*graph.Node][]reader
	tensors map[graph.Value][]*Tensor // as it was written, and then its conversions
	blocks  []*block
	chained bool
	err     error
}

func (p *planner) fail(err error) { p.err = cmp.Or(p.err, err) }

// A grain is how much of the graph one step may compute.
type grain int

const (
	byNode  grain = iota
	byGroup       // what the rules fuse
	byChain       // and in a step of decoding, each run of groups that are links
)

// plan lays out one pass.
func (e *Engine) plan(g *graph.Graph, pass graph.Pass, by grain) (_ *Plan, err error) {
	if err := e.use(g); err != nil {
		return nil, err
	}
	whole := g.Nodes()
	if by != byNode && pass.Tokens != 1 && !pass.EveryToken {
		if g, err = narrowed(g); err != nil {
			return nil, err
		}
	}
	p := &planner{Plan: &Plan{engine: e, pass: pass, memory: arena{dev: e.Kit.Device()}}, graph: g, whole: whole,
		order: map[*graph.Node]int{}, readers: map[*graph.Node][]reader{}, tensors: map[graph.Value][]*Tensor{}}
	p.chained = by == byChain && pass.Tokens == 1 && !e.unchained
	for i, n := range g.Nodes() {
		p.order[n] = i
		for _, in := range n.Inputs {
			p.readers[in.Value.Node] = append(p.readers[in.Value.Node], reader{n, in.Value})
		}
	}
	p.readers[g.Result().Node] = append(p.readers[g.Result().Node], reader{value: g.Result()})

	p.planInput(p.site(&Group{Lead: g.Nodes()[0]}))
	for _, group := range p.groups(by != byNode) {
		s := p.site(group)
		if op, ok := group.Lead.Op.(Op); group.kernel != nil {
			s.planKernel()
		} else if ok {
			s.step.choices = []Bind{op.Plan(s)}
		} else {
			return nil, errors.Join(fmt.Errorf("%s: its op is not from package nn, and has no kernel; Replace it", s.step.name), p.close())
		}
		p.steps = append(p.steps, s.step)
	}
	p.planResult()
	if p.err == nil {
		p.keepLinksApart()
		p.fail(p.memory.place(p.blocks))
	}
	if p.err == nil && !e.Kit.Device().Info().Simulated {
		p.fail(fillWithNoise(p.blocks[0].whole))
	}
	if p.err == nil {
		p.chain()
		p.fail(p.bind())
	}
	// A trial of a text's pass would write to its caches.
	if p.err == nil && by == byChain && !g.Result().Shape().IsText() {
		p.fail(e.Kit.TuneOverlap(e.Stream, p.ownCalls()))
	}
	if p.err != nil {
		return nil, errors.Join(p.err, p.close())
	}
	return p.Plan, nil
}

func (p *planner) site(g *Group) *Site {
	s := &step{name: g.Lead.Name, Group: g}
	if g.kernel != nil {
		s.name = g.span.Name
	}
	return &Site{Group: g, Kit: p.engine.Kit, Stream: p.engine.Stream, Pass: p.pass, Text: p.engine.Text.Text, planner: p, step: s}
}

// planInput gives photos a buffer that outlasts the pass. A text's input is a window on its ids.
func (p *planner) planInput(s *Site) {
	shape := s.Lead.Shape
	if shape.IsText() {
		ids, err := gpulib.As[byte](s.Text.IDs)
		p.fail(err)
		p.input = &Tensor{Form: Dense(shape, ops.Int32), Shape: shape, block: &block{memory: ids}, rows: p.pass.Tokens,
			window: func() (int, int) { return p.pass.Past, p.pass.Tokens }}
	} else {
		p.input = s.tensor(shape, shape.Rows(p.pass), Plain(shape, ops.Float32))
		p.input.block.last = math.MaxInt
	}
	p.tensors[graph.Value{Node: s.Lead}] = []*Tensor{p.input}
}

// planResult keeps the logits. A text's are floats, for the kernels that choose a token.
func (p *planner) planResult() {
	result := p.graph.Result()
	s, element := p.site(&Group{Lead: result.Node}), ops.Element("")
	if result.Shape().IsText() {
		element = ops.Float32
	}
	p.Logits = s.ReadRows(result, element)
	if p.Logits.partial {
		p.Logits = s.Read(result, Packed(result.Shape(), p.Logits.Element))
	}
	if p.Logits.block.last = math.MaxInt; s.step.prepare != nil {
		p.steps = append(p.steps, s.step)
	}
}

// constant gives the nodes' constants of that name as one array, or nil if they do not follow each other.
func (p *planner) constant(name string, nodes ...*graph.Node) gpulib.Memory {
	if all := p.stored(name, nodes...); all != nil {
		return p.engine.own.memory(all...)
	}
	return nil
}

// stored is nil unless all the nodes use a constant of that name.
func (p *planner) stored(name string, nodes ...*graph.Node) (all []stored) {
	for _, n := range nodes {
		if n == nil {
			return nil
		}
		n = p.whole[p.order[n]]
		constants := n.Op.Constants(n)
		at := slices.IndexFunc(constants, func(c graph.Constant) bool { return c.Name == name && !c.Unused })
		if at < 0 {
			return nil
		}
		all = append(all, p.engine.stored(n, constants[at]))
	}
	return all
}

// fillWithNoise gives tuning something like real data, since zeros run faster. The halves are small
// numbers when read as floats too.
func fillWithNoise(b *bytes) error {
	noise, random := make([]float32, min(b.Len()/2, 1<<14)), rand.New(rand.NewPCG(1, 1))
	for i := range noise {
		noise[i] = 2*random.Float32() - 1
	}
	err := write(view(b, ops.Float16, 0, len(noise)), noise)
	for done := 2 * len(noise); done < b.Len() && err == nil; done *= 2 {
		to, _ := b.Slice(done, min(2*done, b.Len()))
		from, _ := b.Slice(0, to.Len())
		err = gpulib.Copy(to, from)
	}
	return err
}

// bind prepares all steps side by side, since most of the time goes to compiling. The reader's launch
// functions run one at a time.
func (p *planner) bind() (err error) {
	var ours errgroup.Group
	for _, s := range p.steps {
		if s.kernel == nil {
			ours.Go(s.bind)
		}
	}
	err = ours.Wait()
	for _, s := range p.steps {
		if s.kernel != nil && err == nil {
			err = s.bind()
		}
	}
	return err
}

// ownCalls lists the pass's calls without the reader's kernels, which have not been proven yet.
func (p *planner) ownCalls() (all []*ops.Call) {
	for _, s := range p.steps {
		for i := range s.before {
			all = append(all, &s.before[i])
		}
		for i := range s.calls {
			if s.kernel == nil {
				all = append(all, &s.calls[i])
			}
		}
	}
	return all
}
