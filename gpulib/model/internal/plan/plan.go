package plan

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Plan is a forward pass of one size: its buffers, and the kernels to launch.
type Plan struct {
	Logits *Tensor

	engine *Engine
	pass   graph.Pass // its Past changes
	input  *Tensor
	steps  []*step
	memory arena

	tail     ops.Calls
	tailKey  any
	proven   bool          // it has run once, step by step
	captured *gpulib.Graph // the steps and the tail
	closed   bool
}

// A step computes a group of nodes.
type step struct {
	*Group
	name    string
	prepare []Bind // conversions and the like
	choices []Bind // ways to compute the group; our ops have tuned theirs already
	chosen  int
	moves   bool // its calls depend on the position in the text
	out     *Tensor
	blank   []*Tensor // what a reader's kernels must write before they read it

	link  func() ops.Link // unless it is nil, the step can be a part of a chain
	table gpulib.Memory   // of a step that is a chain

	before, calls ops.Calls
}

func (s *step) named(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (s *step) bind() (err error) {
	s.before = nil
	for _, bind := range s.prepare {
		calls, err := bind()
		if err != nil {
			return s.named(err)
		}
		s.before = append(s.before, calls...)
	}
	if s.choices != nil {
		s.calls, err = s.choices[s.chosen]()
	}
	return s.named(err)
}

func (p *Plan) close() (err error) {
	p.closed, err = true, p.uncapture()
	for _, s := range p.steps {
		if s.table != nil {
			err = errors.Join(err, s.table.Free())
		}
	}
	return errors.Join(err, p.memory.free())
}

func (p *Plan) uncapture() error {
	captured := p.captured
	if p.captured = nil; captured == nil {
		return nil
	}
	return captured.Close()
}

// Closed reports that the engine has dropped the plan.
func (p *Plan) Closed() bool { return p.closed }

// SetInput uploads prepared photos.
func (p *Plan) SetInput(values []float32) error { return write(p.input.Memory(), values) }

// Then has every run end with more calls. They are made again only when key changes.
func (p *Plan) Then(key any, bind Bind) error {
	if key == p.tailKey {
		return nil
	}
	calls, err := bind()
	if err != nil {
		return err
	}
	p.tail, p.tailKey = calls, key
	return p.uncapture()
}

var launchesBlock = os.Getenv("CUDA_LAUNCH_BLOCKING") == "1"

// Queue starts a pass after that many tokens. The first goes step by step, and checks the reader's
// kernels. Later ones are one graph, unless a reader's kernel needs the position.
func (p *Plan) Queue(past int) (err error) {
	stream, moves := p.engine.Stream, false
	p.pass.Past = past
	for _, s := range p.steps {
		if moves = moves || s.moves; s.moves {
			if err := s.bind(); err != nil {
				return err
			}
		}
	}
	// A fault inside a graph names no kernel.
	if !p.proven || moves || launchesBlock {
		return p.launch()
	}
	if p.captured == nil {
		if p.captured, err = stream.Capture(p.launch); err != nil {
			return err
		}
	}
	return stream.Run(p.captured)
}

func (p *Plan) launch() error {
	stream := p.engine.Stream
	for _, s := range p.steps {
		var err error
		if s.kernel != nil && !p.proven {
			err = p.prove(s)
		} else if err = s.before.Launch(stream); err == nil {
			err = s.calls.Launch(stream)
		}
		if err != nil {
			return s.named(err)
		}
	}
	p.proven = true
	return p.tail.Launch(stream)
}

// ErrNaN says that a reader's kernel left a NaN. Engine.Blame tells where that started.
var ErrNaN = errors.New("the output holds a NaN")

// prove runs a reader's kernels alone, so that a fault is theirs alone too. Buffers are reused, so only
// here can a value that they never write be told from an old one.
func (p *Plan) prove(s *step) error {
	if err := p.start(s); err != nil {
		return err
	}
	if err := p.choose(s); err != nil {
		return err
	}
	if err := s.erase(); err != nil {
		return err
	}
	for _, call := range s.calls {
		if err := p.run(ops.Calls{call}); err != nil {
			return err
		}
	}
	values, err := read(s.out.Memory())
	if err == nil && slices.ContainsFunc(values, func(v float32) bool { return v != v }) {
		return ErrNaN
	}
	return err
}

func (p *Plan) run(calls ops.Calls) error {
	if err := calls.Launch(p.engine.Stream); err != nil {
		return err
	}
	return p.engine.Stream.Wait()
}

func (p *Plan) start(s *step) error { return p.run(s.before) }

// erase fills with NaN what the step's kernels must write.
func (s *step) erase() error {
	for _, t := range s.blank {
		memory := t.Memory()
		if err := write(memory, slices.Repeat([]float32{float32(math.NaN())}, memory.Len())); err != nil {
			return err
		}
	}
	return nil
}

// choose times a reader's choices on the step's real inputs. The simulator keeps the first.
func (p *Plan) choose(s *step) (err error) {
	if len(s.choices) < 2 || p.engine.Kit.Device().Info().Simulated {
		return nil
	}
	choices := make([]ops.Calls, len(s.choices))
	for i, bind := range s.choices {
		choices[i], _ = bind() // a reader's binds only gather arguments
	}
	s.chosen, err = ops.Fastest(p.engine.Stream, choices)
	s.calls = choices[s.chosen]
	return err
}
