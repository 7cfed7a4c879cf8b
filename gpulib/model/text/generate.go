package text

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/model/internal/plan"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Continuation is what the model added to a prompt.
type Continuation struct {
	Text string `json:"text"` // without special tokens
	// Tokens ends with the token that ends a text, if the model chose that.
	Tokens []int `json:"tokens"`
	// Full is set if the text was cut short because the model has no more positions.
	Full bool `json:"-"`
}

// String gives the text.
func (c Continuation) String() string { return c.Text }

// Generate continues a prompt by at most that many tokens. An empty prompt starts a new text.
func (m *Model) Generate(prompt string, tokens int, opts ...Option) (Continuation, error) {
	ids, err := m.prompt(prompt)
	if err != nil {
		return Continuation{}, err
	}
	return m.generate(request{ids: ids, tokens: tokens, ends: m.config.End, settings: configure(opts)})
}

// Continue is Generate for ids. It needs no tokenizer.
func (m *Model) Continue(ids []int, tokens int, opts ...Option) ([]int, error) {
	return m.write(request{ids: ids, tokens: tokens, ends: m.config.End, settings: configure(opts)}, func(int) error { return nil })
}

// Greedy continues ids by exactly that many of the likeliest tokens, past any end token. Package bench times it.
func (m *Model) Greedy(ids []int, tokens int) ([]int, error) {
	return m.Continue(ids, tokens, IgnoreEnd())
}

// A request is one text to write.
type request struct {
	settings
	ids    []int
	kept   int // of the ids, those whose keys and values the caches hold already
	tokens int
	ends   []int
}

func (r request) endsAt(id int) bool { return !r.ignoreEnd && slices.Contains(r.ends, id) }

func (m *Model) generate(r request) (c Continuation, err error) {
	t, err := m.tokenizer()
	if err != nil {
		return c, err
	}
	decoder, ended := t.Stream(r.ids), false
	show := func(text string) (err error) {
		if c.Text += text; text != "" {
			_, err = io.WriteString(r.stream, text)
		}
		return err
	}
	made, err := m.write(r, func(id int) error {
		if ended = r.endsAt(id); ended {
			return nil
		}
		return show(decoder.Add(id))
	})
	if endErr := show(decoder.Flush()); err == nil {
		err = endErr
	}
	c.Tokens, c.Full = made, err == nil && !ended && len(made) < r.tokens && len(r.ids)+len(made) == m.config.Positions
	return c, err
}

// prompt gives the ids of a text that leaves room for at least one more token.
func (m *Model) prompt(text string) ([]int, error) {
	if err := m.mayFit(text); err != nil {
		return nil, err
	}
	ids, err := m.Encode(text)
	switch {
	case err != nil:
		return nil, err
	case len(ids) >= m.config.Positions:
		return nil, m.tooLong(len(ids))
	case len(ids) > 0:
		return ids, nil
	case len(m.config.Start) == 0:
		return nil, errors.New("the prompt is empty, and the model has no token that starts a text")
	}
	return m.config.Start[:1], nil
}

// mayFit refuses a huge text without the time that it would take to encode.
func (m *Model) mayFit(text string) error {
	const longestToken = 256 // bytes, with room to spare
	if len(text) > max(m.config.Positions*longestToken, 1<<20) {
		return m.tooLong(fmt.Sprint("at least ", len(text)/longestToken))
	}
	return nil
}

func (m *Model) tooLong(tokens any) error {
	return fmt.Errorf("the prompt is too long: it has %v tokens, and the model's limit is %d for the prompt and the new text together; shorten it",
		tokens, m.config.Positions)
}

// ahead is how many new tokens get their room in the caches before they are written.
const ahead = 256

// write reads the prompt, and then runs a pass for each token that it chooses.
func (m *Model) write(r request, emit func(id int) error) ([]int, error) {
	switch {
	case r.tokens < 0:
		return nil, fmt.Errorf("cannot generate %d tokens", r.tokens)
	case len(r.ids) == 0:
		return nil, errors.New("there are no ids to continue")
	case len(r.ids) >= m.config.Positions:
		return nil, m.tooLong(len(r.ids))
	}
	tokens, made := min(r.tokens, m.config.Positions-len(r.ids)), []int{}
	if err := errors.Join(r.Check(), m.begin(r.ids, min(tokens, ahead), r.kept)); err != nil || tokens == 0 {
		return made, err
	}
	reading := passes(r.kept, len(r.ids), false)
	for _, pass := range reading[:len(reading)-1] {
		if err := m.run(pass, noTail); err != nil || r.until.Err() != nil {
			return made, err
		}
	}
	passFor := func(token int) graph.Pass {
		if token == 0 {
			return reading[len(reading)-1]
		}
		return graph.Pass{Tokens: 1, Past: len(r.ids) + token - 1}
	}
	if len(reading) > 1 { // else the text has begun there
		if err := m.engine.Text.Seek(passFor(0).Past); err != nil {
			return made, err
		}
	}
	for len(made) < tokens && r.until.Err() == nil {
		chosen, err := m.chooseSome(r, len(made), min(m.burst, tokens-len(made)), passFor)
		if err != nil {
			return made, err
		}
		for _, id := range chosen {
			if id < 0 {
				return made, m.blame(passFor(len(made)))
			}
			cached := &m.engine.Text.Cached
			if *cached = append(*cached, r.ids[min(len(*cached), len(r.ids)):]...); len(made) > 0 {
				*cached = append(*cached, made[len(made)-1])
			}
			made = append(made, int(id))
			if err := emit(int(id)); err != nil || r.endsAt(int(id)) {
				return made, err
			}
		}
	}
	return made, nil
}

// chooseSome queues the passes for some tokens from `first` on. The device chooses each by itself, so the
// host need only look in often enough for the text to flow.
func (m *Model) chooseSome(r request, first, count int, passFor func(token int) graph.Pass) ([]int32, error) {
	const mostQueued, smooth = 64, 20 * time.Millisecond
	start, at := time.Now(), len(r.ids)+first
	if err := m.engine.Reserve(at + count); err != nil {
		return nil, err
	}
	text := m.engine.Text.Text
	choose := func(p *plan.Plan, pass graph.Pass) (any, plan.Bind) {
		return r.Sampling, func() (ops.Calls, error) {
			return m.engine.Kit.Choose(r.Sampling, p.Logits.Memory(), m.vocabulary(), m.scratch, text, pass.Tokens)
		}
	}
	for token := first; token < first+count; token++ {
		if err := m.queue(passFor(token), choose); err != nil {
			return nil, err
		}
	}
	if err := m.engine.Wait(); err != nil {
		return nil, err
	}
	if !m.Device().Info().Simulated {
		m.burst = min(max(int(smooth*time.Duration(count)/time.Since(start)), 1), mostQueued)
	}
	chosen, err := text.IDs.Slice(at, at+count)
	if err != nil {
		return nil, err
	}
	return chosen.Download()
}
