package plan_test

import (
	"slices"
	"testing"

	"github.com/warpbook/warpbook/gpulib/internal/gputest"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/model/internal/plan"
	"github.com/warpbook/warpbook/gpulib/model/nn"
)

func TestOnlyLayersAfterTheLastAttentionLoseTheirOtherTokens(t *testing.T) {
	for _, shape := range []graph.Shape{{Layout: graph.Sequence, Tokens: 5, Channels: 8}, {Layout: graph.Text, Channels: 8}} {
		g, x := graph.New(shape)
		linear := func(name string, x graph.Value) graph.Value {
			return nn.Linear(name, x, graph.NewWeight(name, make([]float32, 64), 8, 8), nil)
		}
		x = linear("first", x)
		x = nn.Add("add", linear("proj", nn.Attention("attend", x, x, x, 1, 1)), x)
		g.SetResult(linear("head", nn.Add("end", nn.ReLU("relu", linear("mlp", x)), x).Summary()))
		gputest.OK(t, g.Finish())
		before := g.String()

		var got []string
		for _, n := range gputest.Must(plan.Narrowed(g))(t).Nodes() {
			if n.Shape == g.Result().Shape() {
				got = append(got, n.Name)
			}
		}
		if want := []string{"proj", "add", "mlp", "relu", "end", "head"}; !slices.Equal(got, want) {
			t.Errorf("%v: %v have one token, want %v", shape, got, want)
		}
		if g.String() != before {
			t.Errorf("%v: the model's own graph changed", shape)
		}
	}
}
