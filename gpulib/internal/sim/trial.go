package sim

import (
	"errors"
	"math"
)

// trial is one run of an inspected launch.
type trial struct {
	*grid
	version *version
	cores   int
	memory  int64            // the most that a check may take
	masks   []*maskChecker   // one for each core
	written map[*region]bool // by a run on all cores
	suspect *Finding         // see usedAbsence
}

// checkers gives the observers that look for faults. They are told of an event in this order.
func (t *trial) checkers(x *ledger) []observer {
	return []observer{
		&raceDetector{ledger: x, alone: t.cores == 1, room: t.memory, flags: t.copies.Flags}, &barrierChecker{ledger: x}, &unsetTracker{ledger: x}, &writeMarker{},
		&subscriptChecker{x, t.version.Arrays}, &overlapChecker{ledger: x}, formatChecker{x},
	}
}

// watchCost is the further steps that an access counts for under Inspect.
const watchCost = 50

// subscribe makes the step limit allow for the observers' work.
func (t *trial) subscribe(on *events) {
	on.onEveryAccess(func(w *warp, _ *access, s *span) {
		if space := s.region.space; space == global || space == shared || space == generic {
			w.steps += watchCost
		}
	})
}

var errRefusal = errors.New("the simulator lacks an instruction of the unoptimised code")

// inspect runs the trial. It calls observers once for each core.
func (t *trial) inspect(observers func(*ledger) []observer) ([]*Finding, error) {
	if t.cores > 1 {
		return nil, t.runOnAllCores(observers)
	}
	t.ledger = newLedger()
	t.masks = []*maskChecker{{ledger: t.ledger, suspect: t.suspect}}
	if err := t.run(append(observers(t.ledger), t.masks[0], t, t.copies)); err != nil {
		return nil, err
	}
	if t.copies.err != nil {
		return nil, t.copies.err
	}
	findings := t.ledger.result()
	switch f := t.failure.Load(); {
	case f == nil:
	case f.refusal:
		return nil, errRefusal
	case f.Kind == "":
		return nil, errors.New(f.message())
	case f.Kind != Barrier || t.ledger.found[findingKey{kind: Barrier}] == nil:
		findings = append(findings, f)
	}
	return findings, nil
}

// prepare sets the launch up on a simulator of its own.
func (p *plan) prepare(f *version) (*trial, error) {
	major, minor := StandIn(p.Card)
	if f.source.Target > 10*major+minor { // PTX that was given, not compiled for the stand-in
		major, minor = 12, 0
	}
	s, err := newSimulator(Config{Major: major, Minor: minor})
	if err != nil {
		return nil, err
	}
	s.info.SMs, s.info.ThreadsPerSM = p.Card.SMs, p.Card.ThreadsPerSM
	s.info.SharedPerBlock, s.info.SharedPerSM = p.Card.SharedPerBlock, p.Card.SharedPerSM
	s.firstWindow = firstCopy
	memory := s.info.Memory
	s.info.Memory = math.MaxInt64 // large copies take memory only where they are touched
	m, err := s.load(f.source, f.names)
	if err != nil {
		return nil, err
	}
	m.inspected, m.asWritten, m.stepping = true, f.asWritten, f.stepping
	l := p.Launch
	if l.Function, err = m.program(f.Entry); err != nil {
		return nil, err
	}
	c := &copies{Inspection: p.Inspection, sim: s, shared: p.cores > 1, paddings: f.paddings}
	if l.Args, err = c.copyAll(m); err != nil {
		return nil, err
	}
	g, err := s.newGrid(l)
	if err != nil {
		return nil, err
	}
	g.cutoff = p.cutoffFor(f)
	g.copies, g.part = c, p.part
	return &trial{grid: g, version: f, cores: p.cores, memory: memory}, nil
}
