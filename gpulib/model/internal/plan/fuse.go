package plan

import (
	"cmp"
	"slices"

	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// FewTokens is the most for which each token takes a matrix-vector product of its own.
const FewTokens = 8

// Group is the nodes that one step computes.
type Group struct {
	Lead     *graph.Node
	After    []*graph.Node // elementwise nodes, which become formulas
	Other    graph.Value   // the second array that one of the formulas takes, if any
	Pool     *graph.Node   // a max pooling after those
	Shortcut *graph.Node   // a convolution that is added to the lead, in place of Other
	Gate     *graph.Node   // a linear layer on the lead's input, whose output is Other
	Beside   []*graph.Node // linear layers on the lead's input, whose outputs follow the lead's in each row
	Before   []*graph.Node // nodes on the way to the lead, which its kernel computes too

	span   graph.Span // with kernel
	kernel *graph.Kernel
	gone   bool
}

// Out is the node whose output the group's kernel writes.
func (g *Group) Out() *graph.Node {
	switch {
	case g.kernel != nil:
		return g.span.Out()
	case g.Pool != nil:
		return g.Pool
	case len(g.After) > 0:
		return g.After[len(g.After)-1]
	}
	return g.Lead
}

// Takes gives the node of that kind which computes v, if the group's kernel is to compute it.
func (g *Group) Takes(v graph.Value, kinds ...string) *graph.Node {
	if slices.Contains(g.Before, v.Node) && slices.Contains(kinds, v.Node.Kind()) {
		return v.Node
	}
	return nil
}

// The rules, in the order in which they are tried. Each lets a group of one of the kinds take in its neighbours.
var rules = []struct {
	kinds []string // nil for the elementwise ones
	join  func(f *fuser, g *Group)
}{
	{[]string{"conv", "linear"}, (*fuser).formulasAfter},
	{nil, (*fuser).formulasAfter},
	{[]string{"conv"}, (*fuser).poolAfter},
	{[]string{"conv"}, (*fuser).shortcut},
	{[]string{"linear"}, (*fuser).gate},
	{[]string{"linear"}, (*fuser).beside},
	{[]string{"rotary"}, (*fuser).headNormBefore},
	{[]string{"attention"}, (*fuser).rotaryBefore},
	{[]string{"layernorm", "rmsnorm"}, (*fuser).intoLinears},
}

type fuser struct {
	*planner
	of map[*graph.Node]*Group
}

// groups cuts the graph into steps. The reader's kernels are steps of their own.
func (p *planner) groups(fuse bool) (groups []*Group) {
	f := fuser{p, map[*graph.Node]*Group{}}
	for _, k := range p.graph.Kernels() {
		span, _ := p.graph.Span(k.Span) // Finish has checked it
		g := &Group{Lead: span.Nodes[0], span: span, kernel: &k}
		for _, n := range span.Nodes {
			f.of[n] = g
		}
		groups = append(groups, g)
	}
	nodes := p.graph.Nodes()
	for _, n := range nodes[1:] {
		if f.of[n] == nil {
			f.of[n] = &Group{Lead: n}
			if groups = append(groups, f.of[n]); isElementwise(n) && len(n.Inputs) > 1 {
				f.of[n].Other = n.Inputs[1].Value
			}
		}
	}
	for _, rule := range rules {
		for _, g := range groups {
			if fuse && g.kernel == nil && !g.gone && (slices.Contains(rule.kinds, g.Lead.Kind()) || rule.kinds == nil && isElementwise(g.Lead)) {
				rule.join(&f, g)
			}
		}
	}
	// All that a group reads comes before its output.
	groups = slices.DeleteFunc(groups, func(g *Group) bool { return g.gone })
	slices.SortFunc(groups, func(a, b *Group) int { return cmp.Compare(slices.Index(nodes, a.Out()), slices.Index(nodes, b.Out())) })
	return groups
}

func isElementwise(n *graph.Node) bool {
	_, is := n.Op.(Elementwise)
	return is
}

// ours gives the group that n leads, if it runs one of our kernels and is of one of the kinds.
func (f *fuser) ours(n *graph.Node, kinds ...string) *Group {
	if g := f.of[n]; g != nil && g.Lead == n && g.kernel == nil && !g.gone && slices.Contains(kinds, n.Kind()) {
		return g
	}
	return nil
}

// onlyReader gives the node that alone reads n, once and whole.
func (f *fuser) onlyReader(n *graph.Node) *graph.Node {
	if readers := f.readers[n]; len(readers) == 1 && readers[0].node != nil && readers[0].value.Whole() {
		return readers[0].node
	}
	return nil
}

func (f *fuser) few(n *graph.Node) bool { return n.Shape.IsText() && n.Shape.Rows(f.pass) <= FewTokens }

func (f *fuser) formulasAfter(g *Group) {
	for {
		n := f.onlyReader(g.Out())
		if n == nil || !isElementwise(n) || n.In().Node != g.Out() || f.ours(n, n.Kind()) == nil {
			return
		}
		if other := f.of[n].Other; other.Node != nil {
			if g.Other.Node != nil || other.Shape() != n.Shape {
				return
			}
			g.Other = other
		}
		g.After, f.of[n].gone = append(g.After, n), true
	}
}

func (f *fuser) poolAfter(g *Group) {
	pool := f.ours(f.onlyReader(g.Out()), "maxpool")
	if pool != nil && g.Other.Node == nil && g.Lead.Op.(Pooler).Pools(g.Lead, f.engine.Kit) {
		g.Pool, pool.gone = pool.Lead, true
	}
}

// shortcut takes in a convolution whose only use is to be added to the lead.
func (f *fuser) shortcut(g *Group) {
	other := f.ours(g.Other.Node, "conv")
	if other == nil || other.Out() != other.Lead || other.Lead.Formula != nil || g.Lead.Formula != nil {
		return
	}
	if add := g.After[0]; add.Kind() == "add" && f.onlyReader(other.Lead) == add && f.engine.Kit.GainsByShortcut(g.Lead.Weights["weight"].Shape[2]) {
		g.Shortcut, g.Other, other.gone = other.Lead, graph.Value{}, true
	}
}

// bareLinear gives n's group if it is a plain product with the same input as g's lead.
func (f *fuser) bareLinear(n *graph.Node, g *Group) *Group {
	if other := f.ours(n, "linear"); other != nil && other.After == nil && other.Beside == nil && n.Formula == nil && n.In() == g.Lead.In() {
		return other
	}
	return nil
}

func (f *fuser) gate(g *Group) {
	if gate := f.bareLinear(g.Other.Node, g); gate != nil && f.few(g.Lead) && f.onlyReader(gate.Lead) != nil {
		g.Gate, gate.gone = gate.Lead, true
	}
}

// beside makes one product of linear layers whose weights follow each other on the device, as those of a
// query, a key and a value do.
func (f *fuser) beside(g *Group) {
	if f.bareLinear(g.Lead, g) == nil {
		return
	}
	for _, r := range f.readers[g.Lead.In().Node] {
		next := f.bareLinear(r.node, g)
		if next == nil || next == g || (r.node.Weights["bias"] == nil) != (g.Lead.Weights["bias"] == nil) {
			continue
		}
		all := slices.Concat([]*graph.Node{g.Lead}, g.Beside, []*graph.Node{r.node})
		if f.constant("weight", all...) != nil && (r.node.Weights["bias"] == nil || f.constant("bias", all...) != nil) && f.order[r.node] > f.order[g.Lead] {
			g.Beside, next.gone = all[1:], true
		}
	}
}

// before gives the group that computes v for g's lead alone.
func (f *fuser) before(v graph.Value, g *Group, kind string) *Group {
	if f.onlyReader(v.Node) != g.Lead {
		return nil
	}
	return f.ours(v.Node, kind)
}

func (f *fuser) headNormBefore(g *Group) {
	if norm := f.before(g.Lead.In(), g, "rmsnorm"); norm != nil && g.Lead.Op.(Absorber).Absorbs(g.Lead, norm.Lead) {
		g.Before, norm.gone = []*graph.Node{norm.Lead}, true
	}
}

func (f *fuser) rotaryBefore(g *Group) {
	q, k := f.before(g.Lead.Inputs[0].Value, g, "rotary"), f.before(g.Lead.Inputs[1].Value, g, "rotary")
	if f.pass.Tokens == 1 && q != nil && k != nil && g.Lead.Op.(Absorber).Absorbs(g.Lead, q.Lead, k.Lead) {
		g.Before, q.gone, k.gone = slices.Concat(q.Before, k.Before, []*graph.Node{q.Lead, k.Lead}), true, true
	}
}

// intoLinears has each product normalise its own copy of a few tokens, if nothing else reads the norm.
func (f *fuser) intoLinears(g *Group) {
	for _, r := range f.readers[g.Lead] {
		if r.node == nil || r.node.Kind() != "linear" || f.of[r.node].kernel != nil || !r.value.Whole() || !f.few(r.node) ||
			!r.node.Op.(Absorber).Absorbs(r.node, g.Lead) {
			return
		}
	}
	for _, r := range f.readers[g.Lead] {
		f.of[r.node].Before = []*graph.Node{g.Lead}
	}
	g.gone = true
}

// formulas lists what the group's kernel applies to its sums, with the weights that those take.
func (g *Group) formulas() (formulas []ops.Formula, learned []*graph.Weight) {
	for _, n := range append([]*graph.Node{g.Lead}, g.After...) {
		// The reader's formula takes the place of an activation, and follows any other layer.
		if own, ok := n.Op.(Elementwise); ok && (n.Formula == nil || len(n.Inputs) > 1) {
			formula, weights := own.Formula(n)
			formulas, learned = append(formulas, formula), append(learned, weights...)
		}
		if n.Formula != nil {
			formulas, learned = append(formulas, n.Formula.Code()), append(learned, n.Formula.Learned...)
		}
	}
	return formulas, learned
}
