package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/warpbook/warpbook/gpulib/ops"
)

// Link offers the step as a link of a chain, which is one kernel for many steps of decoding. Like a Bind,
// link is called once the operands have memory.
func (s *Site) Link(link func() ops.Link) {
	if s.planner.chained && s.step.prepare == nil {
		s.step.link = link
	}
}

// keepLinksApart gives each link's output memory of its own, since all are cleared before a chain starts.
func (p *planner) keepLinksApart() {
	for _, s := range p.steps {
		if s.link != nil {
			s.out.block.first, s.out.block.last = 0, math.MaxInt
		}
	}
	slices.SortStableFunc(p.blocks, func(a, b *block) int { return cmp.Compare(a.first, b.first) })
}

// chain puts one step in the place of each run of links.
func (p *planner) chain() {
	kit := p.engine.Kit
	for i := 0; i < len(p.steps); i++ {
		var links []ops.Link
		for _, s := range p.steps[i:] {
			if s.link == nil {
				break
			}
			links = append(links, s.link())
		}
		if links = links[:kit.Chainable(links)]; len(links) < 2 {
			continue
		}
		first, last := p.steps[i], p.steps[i+len(links)-1]
		joined := &step{Group: last.Group, name: first.name + ".." + last.name, out: last.out}
		joined.choices = []Bind{func() (calls ops.Calls, err error) {
			calls, joined.table, err = kit.Chain(links, p.engine.Text.Past)
			return calls, err
		}}
		p.steps = slices.Replace(p.steps, i, i+len(links), joined)
	}
}
