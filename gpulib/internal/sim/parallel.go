package sim

import (
	"errors"
	"math"
	"runtime"
	"slices"
)

// Findings depend on the order of accesses, so Inspect's answer is defined by a run on one core. But
// most launches are sound, and their blocks share nothing that one of them writes. Then every order
// gives the same counts and no findings. So Inspect first tries the blocks on all cores, each core with
// observers of its own, and starts again on one at the first sign that the order may matter.

var errOrderMatters = errors.New("the launch must be inspected on one core")

// minParallelThreads is the size of launch from which the try is worth the risk of starting again.
const minParallelThreads = 2048

func (in *Inspection) cores() int {
	if l := in.Launch; l.Cooperative || volume(l.Grid)*volume(l.Block) < minParallelThreads {
		return 1
	}
	return int(min(float64(runtime.GOMAXPROCS(0)), volume(in.Launch.Grid)))
}

func volume(size [3]int) float64 { return float64(size[0]) * float64(size[1]) * float64(size[2]) }

// blocksMayMeet reports whether code has a way for one block to affect another without a race, or
// has a check that looks at all blocks together.
func (p *program) blocksMayMeet() bool {
	return p.module.sim.heap != nil || len(p.dynamicNames) > 1 || slices.ContainsFunc(p.code, func(in instr) bool {
		return in.memory != nil && in.memory.space != shared && (in.memory.atomic || in.memory.volatile)
	})
}

// impatience is the observer that ends a try on all cores once its core has a finding.
type impatience struct{ *ledger }

func (x impatience) subscribe(on *events) {
	on.endBlock = append(on.endBlock, func(*block) {
		if len(x.findings) > 0 {
			panic(x.findings[0])
		}
	})
}

// expectWritesOf spares a try on all cores the history of the buffers that an earlier one only read. Reads
// alone cannot race, and a write to one of them after all ends the try.
func (t *trial) expectWritesOf(earlier *trial) {
	for i, r := range earlier.copies.buffers {
		t.copies.buffers[i].onlyRead = t.cores > 1 && !earlier.written[r]
	}
}

// keptApart reports whether no core has touched bytes that another has written.
func (t *trial) keptApart(prints []*footprint) bool {
	var earlier []touches
	t.written = map[*region]bool{}
	for _, f := range prints {
		own := t.sim.join([]*footprint{f})
		for r, e := range own {
			t.written[r] = t.written[r] || len(e[writing]) > 0
		}
		for _, other := range earlier {
			for r, e := range own {
				if other[r] == nil {
					continue
				}
				if _, _, _, found := e.clash(other[r]); found {
					return false
				}
			}
		}
		earlier = append(earlier, own)
	}
	return true
}

// runOnAllCores runs a trial that is expected to have no findings.
func (t *trial) runOnAllCores(observers func(*ledger) []observer) error {
	workers, prints := make([][]observer, t.cores), make([]*footprint, t.cores)
	for i := range workers {
		x := newLedger()
		prints[i] = &footprint{budget: math.MaxInt64}
		t.masks = append(t.masks, &maskChecker{ledger: x, suspect: t.suspect})
		workers[i] = append(observers(x), t.masks[i], t, prints[i], impatience{x})
	}
	if err := t.run(workers...); err != nil {
		return err
	}
	if t.failure.Load() != nil || t.copies.err != nil || t.printed.bytes > maxPrinted || !t.keptApart(prints) {
		return errOrderMatters
	}
	return nil
}
