package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Input is what one pass runs on. A text's ids are on the device already.
type Input struct {
	Pass   graph.Pass
	Values []float32 // the prepared photos, or the pass's ids as floats
}

// A tracer runs a graph one layer at a time, with nothing fused.
type tracer struct {
	*Engine
	graph  *graph.Graph
	choice int // which of a reader's ways to take, where there are that many
	// inspected, unless it is nil, has the reader's code inspected. It remembers the large launches, of
	// which one of each kind is enough.
	inspected map[string]bool
}

// withPlan makes a plan that is used once.
func (e *Engine) withPlan(g *graph.Graph, in Input, by grain, use func(*Plan) error) (err error) {
	p, err := e.plan(g, in.Pass, by)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	if !g.Result().Shape().IsText() && in.Values != nil {
		err = p.SetInput(in.Values)
	}
	if err = errors.Join(err, e.Text.Seek(in.Pass.Past)); err != nil {
		return err
	}
	return use(p)
}

// each hands every layer's output to visit, until that gives an error.
func (t tracer) each(in Input, visit func(s *step, l model.Captured) error) error {
	return t.withPlan(t.graph, in, byNode, func(p *Plan) error {
		for _, s := range p.steps {
			if s.out == nil {
				continue
			}
			l, err := t.runAlone(p, s)
			if err != nil {
				return s.named(err)
			}
			if err := visit(s, l); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *step) nodes() graph.Span {
	if s.kernel != nil {
		return s.span
	}
	return graph.Span{Name: s.name, Nodes: []*graph.Node{s.Lead}}
}

// readers reports whether the step runs any of the reader's code.
func (s *step) readers() bool {
	return s.kernel != nil || s.Lead.Formula != nil || s.Lead.Kind() == "formula"
}

func (t tracer) runAlone(p *Plan, s *step) (l model.Captured, err error) {
	l = model.Captured{Layer: s.nodes().Layer(p.pass), Last: s.Out().Name, Values: map[string][]float32{}}
	if t.choice < len(s.choices) && t.choice != s.chosen {
		s.chosen = t.choice
		s.calls, _ = s.choices[s.chosen]() // a reader's binds only gather arguments
	}
	if err := errors.Join(p.start(s), s.erase()); err != nil {
		return l, err
	}
	for _, call := range s.calls {
		if t.inspected != nil && s.readers() {
			findings, err := t.inspect(call, l.Layer)
			if l.Findings = append(l.Findings, findings...); err != nil {
				return l, err
			}
		}
		if err := p.run(ops.Calls{call}); err != nil {
			return l, err
		}
	}
	l.Values["out"], err = s.out.Download()
	return l, err
}

// inspect gives the findings that only make a result doubtful. With any other, the launch could harm
// memory or hang a GPU, so it must not run.
func (t tracer) inspect(call ops.Call, l model.Layer) ([]gpulib.Finding, error) {
	kind := fmt.Sprintf("%p %v %v", call.Kernel, call.Shape, l.Sizes)
	if t.inspected[kind] {
		return nil, nil
	}
	report, err := call.Kernel.InspectSample(call.Shape, call.Args...)
	if err != nil {
		return nil, err
	}
	t.inspected[kind] = report.SampledBlocks > 0
	for _, finding := range report.Findings {
		if finding.Kind != gpulib.Race && finding.Kind != gpulib.Uninitialized {
			return nil, fmt.Errorf("%w, so it was not run:\n%v", gpulib.ErrFault, finding)
		}
	}
	return report.Findings, nil
}

// Capture runs the current graph, and keeps every layer's arrays.
func (e *Engine) Capture(in Input) (trace model.Trace, err error) {
	outputs := map[*graph.Node][]float32{e.Current.Nodes()[0]: in.Values}
	err = tracer{Engine: e, graph: e.Current}.each(in, func(s *step, l model.Captured) error {
		e.addInputs(s, l, outputs, in.Pass)
		outputs[s.Out()], trace = l.Values["out"], append(trace, l)
		return nil
	})
	return trace, err
}

// addInputs completes a layer of a pass that starts a text, from the outputs of those before it.
func (e *Engine) addInputs(s *step, l model.Captured, outputs map[*graph.Node][]float32, pass graph.Pass) {
	for i, in := range s.nodes().Inputs() {
		l.Values[in.Name] = partOf(in.Value, outputs[in.Value.Node], pass)
		if i > 0 && len(s.nodes().Nodes) == 1 && s.Lead.Op.Signature(s.Lead, pass).Cache != nil {
			l.Values[in.Name] = e.Kit.Element().Round(l.Values[in.Name], 1)
		}
	}
	for _, c := range s.nodes().Constants() {
		l.Values[c.Name] = e.element(c).Round(c.Values(), plainLayout(c, "").Pitch)
	}
}

// partOf picks a value out of its node's plain output.
func partOf(v graph.Value, whole []float32, pass graph.Pass) (part []float32) {
	if v.Whole() {
		return whole
	}
	shape, rows := v.Node.Shape, v.Shape().Rows(pass)
	line := shape.Channels
	if shape.Layout == graph.Maps {
		line, rows = line*shape.Places(), pass.Batch
	}
	length, first, stride := line/max(v.Parts, 1), 0, len(whole)/line/rows
	if shape.IsText() {
		first, stride = len(whole)/line-rows, 1
	}
	for row := range rows {
		part = append(part, whole[(first+row*stride)*line+v.Part*length:][:length]...)
	}
	return part
}

func notFinite(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) }

// Blame explains logits that are not finite, by running the passes again one layer at a time.
func (e *Engine) Blame(passes ...Input) error {
	if slices.ContainsFunc(passes[0].Values, notFinite) {
		return errors.New("the logits are not all finite, as the model's input is not")
	}
	overflow := ""
	if e.Kit.Element() == ops.Float16 {
		overflow = " A value may have outgrown fp16, whose largest is 65504: try fp32."
	}
	atFault := func(s *step, l model.Captured) error {
		at := slices.IndexFunc(l.Values["out"], notFinite)
		if at < 0 {
			return nil
		}
		value, cause := l.Values["out"][at], overflow
		switch {
		case s.kernel != nil && value != value:
			cause = " Your kernel wrote that, or nothing there: out starts as NaN. Compare inspects it."
		case s.readers() && value != value:
			cause = " That layer runs your formula, which Compare inspects."
		case s.readers():
			cause = " That layer runs your code, which Compare inspects." + overflow
		}
		return fmt.Errorf("the logits are not all finite. The first layer at fault is %s, where %s is %v.%s", l.Name, l.Out().Element(at), value, cause)
	}
	for choice := range mostChoices(e.Current) {
		for _, in := range passes {
			if err := (tracer{Engine: e, graph: e.Current, choice: choice}).each(in, atFault); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the logits of %v are not all finite, though they are when each layer runs alone. A race in a kernel can do that, and Compare finds one.%s", e.Current.Result(), overflow)
}

func mostChoices(g *graph.Graph) int {
	most := 1
	for _, k := range g.Kernels() {
		most = max(most, len(k.Choices))
	}
	return most
}

// Profile times each step of the current graph on its own.
func (e *Engine) Profile(in Input) (model.Times, error) { return e.profile(e.Current, in) }

func (e *Engine) profile(g *graph.Graph, in Input) (times model.Times, err error) {
	if e.Kit.Device().Info().Simulated {
		return nil, gpulib.ErrNoClock
	}
	err = e.withPlan(g, in, byGroup, func(p *Plan) error {
		for _, s := range p.steps {
			if err := errors.Join(p.start(s), p.choose(s)); err != nil {
				return s.named(err)
			}
			took, err := slices.Concat(s.before, s.calls).Time(e.Stream)
			if err != nil {
				return s.named(err)
			}
			times = append(times, model.LayerTime{Layer: s.name, Microseconds: took.Seconds() * 1e6})
		}
		return nil
	})
	return times, err
}
