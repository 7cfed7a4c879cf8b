package plan

import (
	"slices"

	"github.com/warpbook/warpbook/gpulib/model/graph"
)

// narrowed gives a copy of g, with its nodes in the same order, that computes no token which nothing reads.
//
// A transformer's answer comes from one token. So after the last attention, the layers that work on each token
// alone need only that one. A reader's kernel always gets all of them.
func narrowed(g *graph.Graph) (*graph.Graph, error) {
	g = g.Clone()
	result, nodes := g.Result(), g.Nodes()
	uses := map[*graph.Node][]*graph.Value{result.Node: {&result}}
	for _, n := range nodes {
		for i, in := range n.Inputs {
			uses[in.Value.Node] = append(uses[in.Value.Node], &n.Inputs[i].Value)
		}
	}
	var replaced []string
	for _, k := range g.Kernels() {
		replaced = append(replaced, k.Nodes...)
	}
	hasTokens := func(s graph.Shape) bool { return s.Layout == graph.Text || s.Layout == graph.Sequence }
	for _, n := range slices.Backward(nodes) {
		alone := isElementwise(n) || slices.Contains([]string{"linear", "layernorm", "rmsnorm"}, n.Kind())
		if !alone || !hasTokens(n.Shape) || slices.Contains(replaced, n.Name) || slices.ContainsFunc(uses[n], func(v *graph.Value) bool { return !v.OneToken }) {
			continue
		}
		for _, v := range uses[n] {
			v.OneToken = false // it is all that n has now
		}
		for i, in := range n.Inputs {
			if hasTokens(in.Value.Shape()) {
				n.Inputs[i].Value.OneToken = true
			}
		}
	}
	g.SetResult(result)
	return g, g.Finish()
}
