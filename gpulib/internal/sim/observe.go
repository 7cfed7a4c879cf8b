package sim

// An observer watches a launch. The executor reports events and knows none of the observers, so a
// launch pays only for those that it has.
//
//	observer          file           runs in
//	writeMarker       written.go     every launch
//	footprint         footprint.go   launches that another stream may overlap
//	counter           count.go       Inspect, on the optimised code
//	sampler           sample.go      the same
//	demandRecorder    demand.go      the same
//	maskChecker       masks.go       Inspect, on both forms of the code
//	raceDetector      race.go        Inspect, on the code as written
//	barrierChecker    barriers.go    the same
//	unsetTracker      unset.go       the same
//	subscriptChecker  subscript.go   the same
//	overlapChecker    overlap.go     the same
//	formatChecker     format.go      the same
//	recorder          step_record.go the stepper, alone
type observer interface {
	// subscribe adds the observer to the events that it wants.
	subscribe(on *events)
}

// hook is called before some lanes of a warp run an instruction. They are in w.mask, which a guard may leave empty.
type hook func(w *warp, in *instr)

// events lists, for each thing that the executor reports, whom it tells. Each worker has its own.
type events struct {
	program *program
	hooks   [][]hook // by instruction; nil if none has any
	streaks []streak // between the hooks

	startBlock, endBlock []func(*block)

	// access comes before the bytes move, once for each span. Unless one of the two flags asks for
	// more, loads and what is not in global memory may be left out.
	access                   []func(*warp, *access, *span)
	globalLoads, everyAccess bool

	// call comes when lanes enter c.callee, and leave when the running path is about to return.
	call  []func(w *warp, c *call, lanes uint32)
	leave []func(w *warp)

	arrive   []func(w *warp, barrier int)
	release  []func(b *block, barrier int, warps []*warp)
	syncWarp []func(w *warp, lanes uint32)

	// shuffle says which lane each of a group reads. An observer may change the values that they get.
	shuffle []func(w *warp, group uint32, from, values *row)
}

func newEvents(p *program, observers []observer) events {
	on := events{program: p}
	for _, o := range observers {
		o.subscribe(&on)
	}
	if on.hooks != nil {
		on.streaks = p.findStreaks(on.hooks)
	}
	return on
}

// before hooks each instruction for which choose gives a hook. An observer that has called it once may
// add more while the launch runs.
func (on *events) before(choose func(in *instr) hook) {
	if on.hooks == nil {
		on.hooks = make([][]hook, len(on.program.code))
	}
	for pc := range on.hooks {
		if h := choose(&on.program.code[pc]); h != nil {
			on.hooks[pc] = append(on.hooks[pc], h)
		}
	}
	if on.streaks != nil { // the launch is running
		on.streaks = on.program.findStreaks(on.hooks)
	}
}

// onEveryAccess subscribes to loads and stores in all kinds of memory.
func (on *events) onEveryAccess(f func(*warp, *access, *span)) {
	on.access, on.everyAccess = append(on.access, f), true
}

// perBlock holds an observer's state for each block that a worker has resident.
type perBlock[T any] []*T

func (p *perBlock[T]) of(b *block) *T {
	for len(*p) <= b.slot {
		*p = append(*p, new(T))
	}
	return (*p)[b.slot]
}
