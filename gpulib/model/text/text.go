// Package text writes and scores text with a language model of any family. Packages gpt2, llama and
// pretrained load one.
package text

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/model/internal/checkpoint"
	"github.com/warpbook/warpbook/gpulib/model/internal/plan"
	"github.com/warpbook/warpbook/gpulib/model/internal/tokenizer"
	"github.com/warpbook/warpbook/gpulib/model/network"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Model is a language model on a device. One goroutine may use it at a time.
type Model struct {
	*network.Network // its layers, and the ways to change them

	engine    *plan.Engine
	config    Config
	tokenizer func() (*tokenizer.Tokenizer, error)
	scratch   *gpulib.Buffer[float32] // for choosing a token, and for the losses of a pass
	latest    *plan.Plan
	burst     int // tokens that are queued before the host looks at them
}

// Input starts a builder's graph, with the text's ids.
func Input() (*graph.Graph, graph.Value) {
	return graph.New(graph.Shape{Layout: graph.Text, Channels: 1})
}

// New puts a builder's graph on the device. tf32 is run as fp32: the speed of decoding depends on the
// weights' bytes alone.
func New(s *checkpoint.Source, g *graph.Graph, c Config) (m *Model, err error) {
	if err := c.readGenerationConfig(s); err != nil {
		return nil, err
	}
	if s.Precision == ops.TF32 {
		s.Precision = ops.FP32
	}
	// A model without a tokenizer still works on ids.
	m = &Model{config: c, burst: 1, tokenizer: c.startTokenizer(s)}
	if m.engine, err = plan.NewEngine(s.Device, g, s.Settings); err != nil {
		return nil, err
	}
	m.Network = network.New(m.engine, s.Path)
	if m.scratch, err = gpulib.Alloc[float32](s.Device, max(m.vocabulary()+1, mostAtOnce)); err != nil {
		return nil, errors.Join(err, m.engine.Close())
	}
	return m, nil
}

// Close frees the model's memory on the device.
func (m *Model) Close() error { return errors.Join(m.scratch.Free(), m.Network.Close()) }

func (m *Model) vocabulary() int { return m.engine.Loaded.Result().Shape().Channels }

// Positions is the most tokens that a prompt and its continuation can have together.
func (m *Model) Positions() int { return m.config.Positions }

// Encode gives the ids of a text's tokens, with any that the tokenizer puts around every text.
func (m *Model) Encode(text string) ([]int, error) {
	t, err := m.tokenizer()
	if err != nil {
		return nil, err
	}
	return t.Encode(text, true)
}

// Decode gives the text of some ids.
func (m *Model) Decode(ids []int) (string, error) {
	t, err := m.tokenizer()
	if err = errors.Join(err, m.checkIDs(ids)); err != nil {
		return "", err
	}
	return t.Decode(ids, false), nil
}

func (m *Model) checkIDs(ids []int) error {
	for _, id := range ids {
		if id < 0 || id >= m.vocabulary() {
			return fmt.Errorf("the model has no token %d; its ids go from 0 to %d", id, m.vocabulary()-1)
		}
	}
	return nil
}

// begin puts a text on the device, with room for more tokens. The caches keep its first `kept`.
func (m *Model) begin(ids []int, more, kept int) error {
	if len(ids) == 0 || len(ids) > m.config.Positions {
		return fmt.Errorf("the model reads 1 to %d tokens, not %d", m.config.Positions, len(ids))
	}
	if err := errors.Join(m.checkIDs(ids), m.checkTables()); err != nil {
		return err
	}
	if err := m.engine.Reserve(len(ids) + more); err != nil {
		return err
	}
	m.engine.Text.Cached = slices.Clone(ids[:kept])
	return m.engine.Text.Start(ids, kept)
}

// checkTables refuses an edit after which an id or a position would lie beyond an embedding's table.
func (m *Model) checkTables() error {
	for _, n := range m.engine.Current.Nodes() {
		if table, ok := n.Op.(interface{ Reach(*graph.Node) (int, int) }); ok {
			if ids, positions := table.Reach(n); ids < m.vocabulary() || positions > 0 && positions < m.config.Positions {
				return fmt.Errorf("%s needs a row for each of %d ids and, if it has positions, for %d of those", n.Name, m.vocabulary(), m.config.Positions)
			}
		}
	}
	return nil
}

// Tokens that one pass reads. A longer text takes several, so that the values between the layers stay small.
const (
	mostAtOnce     = 1024
	mostWithLogits = 256 // where every token's logits are kept
)

// A tail makes the calls that end a pass, under a key that tells when the last ones still serve.
type tail func(p *plan.Plan, pass graph.Pass) (key any, bind plan.Bind)

func noTail(*plan.Plan, graph.Pass) (any, plan.Bind) {
	return "nothing", func() (ops.Calls, error) { return nil, nil }
}

// queue starts a pass. The device must hold its Past.
func (m *Model) queue(pass graph.Pass, then tail) (err error) {
	if m.latest, err = m.engine.Plan(pass); err != nil {
		return err
	}
	if err = m.latest.Then(then(m.latest, pass)); err == nil {
		err = m.latest.Queue(pass.Past)
	}
	if errors.Is(err, plan.ErrNaN) {
		return m.blame(pass)
	}
	return err
}

// run is queue for a pass that starts anywhere, and waits for it.
func (m *Model) run(pass graph.Pass, then tail) error {
	if err := m.engine.Text.Seek(pass.Past); err != nil {
		return err
	}
	if err := m.queue(pass, then); err != nil {
		return err
	}
	return m.engine.Wait()
}

// logits downloads those of the latest pass, if they are finite.
func (m *Model) logits(pass graph.Pass) ([]float32, error) {
	logits, err := m.latest.Logits.Download()
	if err == nil && math.IsInf(model.Error(logits, logits), 1) {
		return nil, m.blame(pass)
	}
	return logits, err
}

// blame looks for the first layer at fault. The cause may lie in the keys and values of an earlier pass, so
// those are gone through too.
func (m *Model) blame(failed graph.Pass) error {
	m.engine.Text.Cached = nil
	var inputs []plan.Input
	for _, pass := range append(passes(0, failed.Past, false), failed) {
		inputs = append(inputs, plan.Input{Pass: pass})
	}
	return m.engine.Blame(inputs...)
}

// passes cuts the tokens from `first` up to `end` into those that are read at once.
func passes(first, end int, everyToken bool) (all []graph.Pass) {
	most := map[bool]int{false: mostAtOnce, true: mostWithLogits}[everyToken]
	for ; first < end; first += most {
		all = append(all, graph.Pass{Tokens: min(most, end-first), Past: first, EveryToken: everyToken})
	}
	return all
}

func (m *Model) read(ids []int, everyToken bool) (logits []float32, err error) {
	if err := m.begin(ids, 0, 0); err != nil {
		return nil, err
	}
	for _, pass := range passes(0, len(ids), everyToken) {
		if err := m.run(pass, noTail); err != nil {
			return nil, err
		}
		more, err := m.logits(pass)
		if err != nil {
			return nil, err
		}
		if !everyToken {
			logits = nil
		}
		logits = append(logits, more...)
	}
	return logits, nil
}

// Logits gives the model's score for each id as the token that follows ids.
func (m *Model) Logits(ids []int) ([]float32, error) { return m.read(ids, false) }

// AllLogits gives the logits after each of the ids, from one reading of them.
func (m *Model) AllLogits(ids []int) ([][]float32, error) {
	logits, err := m.read(ids, true)
	return slices.Collect(slices.Chunk(logits, m.vocabulary())), err
}

// LastLogits gives the logits of the latest pass. After a continuation that was not ended early, they
// are those from which its last token was chosen.
func (m *Model) LastLogits() ([]float32, error) {
	if m.latest == nil || m.latest.Closed() {
		return nil, errors.New("the model is closed, or has not run since it was last changed")
	}
	logits, err := m.latest.Logits.Download()
	if err != nil {
		return nil, err
	}
	return logits[len(logits)-m.vocabulary():], nil
}
