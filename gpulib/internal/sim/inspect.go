package sim

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/warpbook/warpbook/gpulib/internal/device"
	"github.com/warpbook/warpbook/gpulib/internal/perf"
	"github.com/warpbook/warpbook/gpulib/internal/ptx"
)

// Code is PTX and the name of a kernel in it.
type Code struct {
	PTX    []byte
	Entry  string
	Arrays []string // of code that package instrument has marked: its list of subscripted arrays
}

// Buffer is memory that an inspected launch may use.
type Buffer struct {
	Name      string
	ElemSize  int
	Address   device.Ptr // on the device that it comes from
	Bytes     int
	Unwritten bool // nothing has written any of it; a simulator knows better, and ignores this
}

// Pointer is an address in Launch.Args[Arg][Offset:] that points into Buffers[Buffer].
type Pointer struct{ Arg, Offset, Buffer int }

// Inspection is a launch to look into.
type Inspection struct {
	Card      device.Info // whose limits hold
	Optimised Code
	Debug     Code // the same without optimisation; may be empty
	Launch    device.Launch
	Buffers   []Buffer
	Pointers  []Pointer
	Others    []Buffer          // the rest of the device's memory, which stored addresses may lead to
	Variables map[string]Buffer // by symbol
	Origin    Reader            // the device that holds all these
	Effort    int64             // in steps, or 0 for no bound; see effort.go
	Traced    bool              // record Result.Trace
	Unchecked bool              // only count, and so run every block
	Cutoff    bool              // blocks that take more than the effort are stopped
	Flags     bool              // threads may store one value to one address; see sharesFlag
}

// Reader fetches buffers. If it is a simulator, Inspect also learns from it which bytes have been written.
type Reader interface {
	Read(dst []byte, src device.Ptr) error
}

// Result is what Inspect saw.
type Result struct {
	Lines map[int]*Counts
	Sample
	Trace    *perf.Trace
	Blocks   int  // how many ran, if the launch was inspected in part; else 0
	Stopped  bool // the effort ran out before those had ended
	File     string
	Findings []*Finding
	Output   string
}

// StandIn gives the simulated compute capability whose code a card runs.
func StandIn(card device.Info) (major, minor int) {
	switch {
	case card.Major < 7:
		return 6, 1
	case card.Major == 7:
		return 7, 5
	case card.Major < 12:
		return 8, 6
	}
	return 12, 0
}

// version is one of the two compiles of a kernel.
type version struct {
	Code
	source    *ptx.Module
	names     []ptx.SourceVar
	paddings  [][]bool
	asWritten bool
	stepping  *stepping
}

// Inspect runs a launch on copies of its buffers: optimised for the counts, and as written for
// the faults, since the optimiser deletes faulty accesses and adds harmless ones.
func Inspect(in Inspection) (*Result, error) {
	optimised, debug, err := in.versions()
	if err != nil {
		return nil, err
	}
	limits, err := newSimulator(Config{})
	if err != nil {
		return nil, err
	}
	if in.Unchecked {
		limits.info.Memory = math.MaxInt64
	}
	p := plan{Inspection: &in, optimised: optimised, debug: debug, cores: 1, part: in.partFor(limits.info.Memory)}
	if err := p.fitEffort(); err != nil {
		return nil, err
	}
	if p.part.blocks == 0 {
		p.cores = in.cores()
	}
	result, err := p.inspect()
	if errors.Is(err, errOrderMatters) {
		p.cores = 1
		result, err = p.inspect()
	}
	if err == nil && p.part.blocks != 0 && has(result.Findings, Endless) { // it may wait for a block that was left out
		if p.part.prefix = true; volume(in.Launch.Grid) <= float64(in.Card.SMs*blocksPerSM) {
			p.part = part{}
		}
		return p.inspect()
	}
	return result, err
}

// plan is a way to inspect a launch.
type plan struct {
	*Inspection
	optimised, debug *version // debug may be nil
	cores            int
	part             part
	stopped          bool // a run has reached its cutoff
}

func (p *plan) inspect() (*Result, error) {
	counted, err := p.prepare(p.optimised)
	if err != nil {
		return nil, err
	}
	if p.cores > 1 && counted.program.blocksMayMeet() {
		p.cores, counted.cores = 1, 1
	}
	var counters []*counter
	var samplers []*sampler
	var demands demandLog
	findings, err := counted.inspect(func(x *ledger) []observer {
		counts, sample := &counter{}, &sampler{}
		counters, samplers = append(counters, counts), append(samplers, sample)
		watching := []observer{counts, sample}
		if p.Traced {
			watching = append(watching, demands.observer())
		}
		if p.debug == nil && !p.Unchecked {
			return append(counted.checkers(x), watching...)
		}
		return watching
	})
	if err != nil {
		return nil, err
	}
	if p.stopped = counted.stopped.Load(); p.debug != nil {
		thorough, err := p.check(p.debug, counted, findings)
		if errors.Is(err, errRefusal) { // the optimiser has dropped what the simulator lacks
			thorough, err = p.check(p.optimised, counted, findings)
		}
		if err != nil {
			return nil, err
		}
		findings = merge(findings, thorough)
	}
	if len(findings) == 0 && !p.stopped && !p.Unchecked {
		if findings, err = p.usedAbsence(counted); err != nil {
			return nil, err
		}
	}
	// Causes go before what may follow from them.
	order := []string{OutOfBounds, Misaligned, Barrier, Race, Overlap, Endless, Uninitialized, Format, Assertion}
	slices.SortStableFunc(findings, func(a, b *Finding) int {
		return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind))
	})
	return &Result{
		Lines: addUp(counters), Sample: sampleOf(samplers), Blocks: int(p.part.blocks), Stopped: p.stopped, Trace: demands.trace(),
		File: counted.program.file(), Findings: findings, Output: counted.printed.String(),
	}, nil
}

func has(findings []*Finding, kind string) bool {
	return slices.ContainsFunc(findings, func(f *Finding) bool { return f.Kind == kind })
}

// versions parses the code. debug is nil if there is only one form.
func (in *Inspection) versions() (optimised, debug *version, err error) {
	optimised = &version{Code: in.Optimised}
	if optimised.source, err = ptx.Parse(string(in.Optimised.PTX)); err != nil {
		return nil, nil, err
	}
	if in.Debug.PTX == nil {
		optimised.names, optimised.paddings = optimised.source.SourceVars(), optimised.source.PointeePadding(in.Optimised.Entry)
		return optimised, nil, nil
	}
	debug = &version{Code: in.Debug, asWritten: true}
	if debug.source, err = ptx.Parse(string(in.Debug.PTX)); err != nil {
		return nil, nil, err
	}
	debug.names, debug.paddings = debug.source.SourceVars(), debug.source.PointeePadding(in.Debug.Entry)
	// Frames differ between the two.
	optimised.names, optimised.paddings = slices.DeleteFunc(slices.Clone(debug.names), ptx.SourceVar.Local), debug.paddings
	return optimised, debug, nil
}

// check looks for all kinds of fault, in a launch that has been counted and had some findings.
func (p *plan) check(f *version, counted *trial, findings []*Finding) ([]*Finding, error) {
	t, err := p.prepare(f)
	if err != nil {
		return nil, err
	}
	t.expectWritesOf(counted)
	// Unoptimised code takes many times the steps, so it has to be far slower before it counts as endless.
	t.sim.steps += min(100*counted.lastSteps.Load(), 1e18) + t.cutoff
	defer func() { p.stopped = p.stopped || t.stopped.Load() }()
	if slices.ContainsFunc(findings, func(f *Finding) bool { return f.Kind == Endless || f.Summary == gridSyncMissed }) {
		t.sim.steps = counted.sim.steps / 8
	}
	return t.inspect(t.checkers)
}

// merge takes each kind of finding from one run: the unoptimised, whose lines are exact, if it has any.
func merge(optimised, debug []*Finding) []*Finding {
	debug = slices.DeleteFunc(debug, func(f *Finding) bool { return f.Kind == Endless && has(optimised, Endless) })
	return append(debug, slices.DeleteFunc(optimised, func(f *Finding) bool {
		// The optimiser puts a trap in place of an access that it can see is wrong.
		return has(debug, f.Kind) || f.Summary == trapped && has(debug, OutOfBounds) || f.Fix == printfFix && has(debug, Format)
	})...)
}
