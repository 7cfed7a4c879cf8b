// Package plan runs a graph on a device. It fuses nodes into steps, chooses layouts and converts between
// them, shares buffers among the steps, and captures the launches. It knows no family of models.
package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Engine is a graph on a device, with its weights. One goroutine may use it at a time.
type Engine struct {
	Kit    *ops.Kit
	Stream *gpulib.Stream
	// Loaded is the model as it was loaded, and Current is that with the reader's changes.
	Loaded, Current *graph.Graph
	Text            Text

	own     store // the weights as our kernels take them
	offered store // copies for the reader's kernels, where those take them in another form
	running *graph.Graph
	plans   map[graph.Pass]*Plan // of running

	unchained bool
}

// ErrClosed is the answer of a model that has been closed.
var ErrClosed = errors.New("the model is closed")

// NewEngine puts a graph's weights on the device.
func NewEngine(dev *gpulib.Device, g *graph.Graph, s model.Settings) (e *Engine, err error) {
	if err := g.Finish(); err != nil {
		return nil, err
	}
	e = &Engine{Loaded: g, Current: g, own: newStore(dev), offered: newStore(dev), plans: map[graph.Pass]*Plan{}, unchained: s.Unchained}
	if e.Kit, err = ops.NewKit(dev, s.Precision); err != nil {
		return nil, err
	}
	if s.Portable {
		e.Kit.KeepPortable()
	}
	if e.Stream, err = dev.NewStream(); err != nil {
		return nil, errors.Join(err, e.Kit.Close())
	}
	if err := e.use(g); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Close frees all that the engine has on the device.
func (e *Engine) Close() error {
	if e.Stream == nil {
		return nil
	}
	err := errors.Join(e.forget(), e.Text.free(), e.own.free(), e.Kit.Close(), e.Stream.Close())
	e.Stream = nil
	return err
}

// forget drops all that belongs to the running graph but its weights.
func (e *Engine) forget() error {
	e.running = nil
	return errors.Join(e.dropPlans(func(graph.Pass) bool { return true }), e.offered.free(), e.Text.forget())
}

func (e *Engine) dropPlans(which func(graph.Pass) bool) (err error) {
	maps.DeleteFunc(e.plans, func(pass graph.Pass, p *Plan) bool {
		if which(pass) {
			err = errors.Join(err, p.close())
		}
		return p.closed
	})
	return err
}

// use makes g the graph that runs. A weight that has changed is overwritten, so two graphs cannot run at once.
func (e *Engine) use(g *graph.Graph) error {
	if e.Stream == nil {
		return ErrClosed
	}
	if e.running == g {
		return nil
	}
	if err := e.forget(); err != nil {
		return err
	}
	var wanted []stored
	for _, n := range g.Nodes()[1:] {
		for _, c := range n.Op.Constants(n) {
			if !c.Unused {
				wanted = append(wanted, e.stored(n, c))
			}
		}
	}
	if err := e.own.sync(wanted); err != nil {
		return err
	}
	e.running = g
	return nil
}

// Wait returns when the queued passes have run.
//
// A GPU does not say which kernel faulted. Ours have been checked, so the error names the reader's.
func (e *Engine) Wait() error {
	err := e.Stream.Wait()
	if !errors.Is(err, gpulib.ErrFault) || e.Kit.Device().Info().Simulated {
		return err
	}
	var suspects []string
	for _, k := range e.Current.Kernels() {
		for _, stage := range slices.Concat(k.Choices...) {
			if name := stage.Kernel.Name(); !slices.Contains(suspects, name) {
				suspects = append(suspects, name)
			}
		}
	}
	if suspects == nil {
		return err
	}
	return fmt.Errorf("%w, most likely your %s. The GPU takes no more work from this process: run it again, with Compare on the same input to see the layer and the line",
		gpulib.ErrFault, strings.Join(suspects, " or "))
}

// Change edits a copy of the current graph, and puts that in its place if it is sound.
func (e *Engine) Change(edit func(g *graph.Graph)) error {
	g := e.Current.Clone()
	edit(g)
	if err := g.Finish(); err != nil {
		return err
	}
	got, want := g.Result().Shape(), e.Loaded.Result().Shape()
	if got.Layout != want.Layout || want.IsText() && got != want {
		return fmt.Errorf("%v is now the model's result, with the shape %v, but logits have the shape %v", g.Result(), got, want)
	}
	if err := e.use(g); err != nil {
		return err
	}
	e.Current = g
	return nil
}

// Plan gives the current graph's plan for a pass. The engine keeps the one for a single token, and the
// latest other.
func (e *Engine) Plan(pass graph.Pass) (p *Plan, err error) {
	if err := e.use(e.Current); err != nil {
		return nil, err
	}
	if pass.Past = 0; e.plans[pass] != nil {
		return e.plans[pass], nil
	}
	if decoding := (graph.Pass{Tokens: 1}); pass != decoding {
		if err := e.dropPlans(func(other graph.Pass) bool { return other != decoding }); err != nil {
			return nil, err
		}
	}
	if p, err = e.plan(e.Current, pass, byChain); err == nil {
		e.plans[pass] = p
	}
	return p, err
}
