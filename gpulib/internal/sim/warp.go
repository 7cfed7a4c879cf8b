package sim

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"unsafe"
)

const (
	maxDepth   = 256     // of calls
	sliceSteps = 1 << 20 // lanes that loop for this long let others have a turn
	yieldCost  = 20      // steps
	switchCost = 7       // steps for a diverged warp to change paths, besides one for each path that waits
)

// path is a set of a warp's lanes that are at the same place.
type path struct {
	pc    int32
	lanes uint32
	stack *call // nil in the kernel itself
	state state
}

type state uint8

const (
	ready      state = iota
	yielded          // runs again when no other path is ready
	converging       // waits for the rest of the warp to reach its instruction
	inExchange
	atBarrier
)

// call is a call in progress. Paths share them, so they never change.
type call struct {
	parent *call
	site   int32
	callee *function
	depth  int
}

func (c *call) level() int {
	if c == nil {
		return 0
	}
	return c.depth
}

// frame is the storage of one depth of call. Lanes in different functions can share it, because
// each lane touches only its own column, or its own bit of a predicate; see rowSupply.
type frame struct {
	rows   []row
	local  []byte
	stride int
}

// warp is 32 threads. Each has its own place in the code, and those at the same place run together.
type warp struct {
	banks [4]unsafe.Pointer
	mask  uint32 // the lanes that run the instruction in hand
	path         // the running path
	*worker

	block    *block
	index    int
	live     uint32
	parked   []path
	frames   []frame
	specials []row

	arrived  bool      // at a barrier, with all its live lanes
	waitsAt  int       // that barrier
	spinning bool      // a poll has seen nothing new
	polled   [8]uint64 // what recent polls saw
	offers   [4]row    // the operands of the lanes in an exchange
}

// eachLane visits the lanes of a mask in order.
func eachLane(mask uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; mask != 0 && yield(firstLane(mask)); mask &= mask - 1 {
		}
	}
}

func firstLane(mask uint32) int { return bits.TrailingZeros32(mask) & (warpSize - 1) }

func (w *warp) row(r reg) *row { return (*row)(unsafe.Add(w.banks[r.bank&3], r.at)) }

var zeros row

// upper gives the high halves of a register; zeros for a narrow one, which must not be written.
func (w *warp) upper(r reg) *row {
	if r.kind != wide {
		return &zeros
	}
	r.at += rowBytes
	return w.row(r)
}

func (w *warp) value(r reg, lane int) uint64 {
	return uint64(w.row(r)[lane]) | uint64(w.upper(r)[lane])<<32
}

func (w *warp) holds(p reg) uint32 {
	if p.negated {
		return ^w.row(p)[0]
	}
	return w.row(p)[0]
}

func (w *warp) setHolds(p reg, value, lanes uint32) {
	r := w.row(p)
	r[0] = r[0]&^lanes | value&lanes
}

// spread gives the low halves of a register, and for a predicate a row of 0 and 1 made in spare.
func (w *warp) spread(r reg, spare *row) *row {
	if r.kind != predicate {
		return w.row(r)
	}
	holds := w.holds(r)
	for l := range spare {
		spare[l] = holds >> l & 1
	}
	return spare
}

// assign undoes spread.
func (w *warp) assign(r reg, values *row, lanes uint32) {
	if r.kind != predicate {
		blend(w.row(r), values, lanes)
		return
	}
	w.setHolds(r, lowBits(values), lanes)
}

// thread numbers a lane within its block.
func (w *warp) thread(lane int) int { return w.index*warpSize + lane }

// resume makes p the running path.
func (w *warp) resume(p path) {
	w.path = p
	w.banks[frameBank] = unsafe.Pointer(unsafe.SliceData(w.frames[p.stack.level()].rows))
}

// behind orders places in the code: it is negative if a comes first.
func behind(aStack *call, a int32, bStack *call, b int32) int {
	switch {
	case aStack == bStack:
		return cmp.Compare(a, b)
	case aStack.level() > bStack.level():
		return cmp.Or(behind(aStack.parent, aStack.site, bStack, b), 1)
	case aStack.level() < bStack.level():
		return -behind(bStack, b, aStack, a)
	}
	return cmp.Or(behind(aStack.parent, aStack.site, bStack.parent, bStack.site), cmp.Compare(a, b))
}

func (p *path) precedes(q *path) bool {
	if p.stack == q.stack {
		return p.pc < q.pc
	}
	return behind(p.stack, p.pc, q.stack, q.pc) < 0
}

// park sets a path aside, joined with any other that is at the same place and waits for the same.
func (w *warp) park(p path) {
	for i := range w.parked {
		q := &w.parked[i]
		if q.pc != p.pc {
			continue
		}
		joins := q.state == p.state || q.state == converging && p.state == ready
		if joins && (q.stack == p.stack || behind(q.stack, q.pc, p.stack, p.pc) == 0) {
			q.lanes, q.state = q.lanes|p.lanes, p.state
			return
		}
	}
	w.parked = append(w.parked, p)
}

// wake makes the paths in a state ready, and reports whether there were any.
func (w *warp) wake(s state) bool {
	woke := false
	for {
		i := 0
		for i < len(w.parked) && w.parked[i].state != s {
			i++
		}
		switch {
		case i == len(w.parked):
			return woke
		case len(w.parked) == 1:
			w.parked[0].state = ready
			return true
		}
		p := w.unpark(i)
		p.state, woke = ready, true
		w.park(p)
	}
}

func (w *warp) unpark(i int) path {
	p, last := w.parked[i], len(w.parked)-1
	w.parked[i] = w.parked[last]
	w.parked = w.parked[:last]
	return p
}

// run goes on until every lane has ended, waits, or has had its turn. It reports whether any ran.
func (w *warp) run() (ran bool) {
	w.wake(yielded)
	for {
		best := -1
		for i := range w.parked {
			if p := &w.parked[i]; p.state == ready && (best < 0 || p.precedes(&w.parked[best])) {
				best = i
			}
		}
		if best < 0 {
			return ran
		}
		if !ran {
			w.running, w.sliceEnd, ran = w, w.steps+sliceSteps, true
		}
		if w.resume(w.unpark(best)); len(w.parked) > 0 {
			w.steps += int64(switchCost + len(w.parked))
		}
		w.follow()
	}
}

// follow runs the current path until it is parked or ends.
func (w *warp) follow() {
	if w.on.hooks != nil {
		w.followHooked()
		return
	}
	for code, streaks := w.program.code, w.program.streaks; ; {
		in := &code[w.pc]
		if in.fused && w.lanes == allLanes && in.fusion.run(w) {
			continue
		}
		if s := &streaks[w.pc]; s.length > 0 && w.lanes == allLanes {
			w.runStreak(s)
			continue
		}
		w.begin(in)
		if in.flow == straight {
			if w.mask != 0 {
				in.run(w, in)
			}
			w.pc++
		} else if !w.steer(in) {
			return
		}
	}
}

// followHooked is follow with hooks. It is apart so that a plain launch does not even test for them.
func (w *warp) followHooked() {
	for code, hooks := w.program.code, w.on.hooks; ; {
		if s := &w.on.streaks[w.pc]; s.length > 0 && w.lanes == allLanes {
			w.runStreak(s)
		}
		in := &code[w.pc]
		w.begin(in)
		for _, h := range hooks[w.pc] {
			h(w, in)
		}
		if in.flow == straight {
			if w.mask != 0 {
				in.run(w, in)
			}
			w.pc++
		} else if !w.steer(in) {
			return
		}
	}
}

func (w *warp) begin(in *instr) {
	w.mask = w.lanes
	if in.guarded {
		w.mask &= w.holds(in.guard)
	}
	w.steps += int64(in.cost)
}

// steer runs an instruction that affects the path, and reports whether the path runs on.
func (w *warp) steer(in *instr) bool {
	if in.flow == jump {
		return w.jump(in)
	}
	if w.mask == 0 {
		w.pc++
		return true
	}
	if rest := w.lanes &^ w.mask; rest != 0 {
		w.park(path{w.pc + 1, rest, w.stack, ready})
		w.lanes = w.mask
	}
	switch in.flow {
	case converged:
		if w.lanes == w.live {
			in.run(w, in)
			w.pc++
			return true
		}
		w.state = converging
		w.park(w.path)
	case exchanging:
		return w.offer(in)
	case waiting:
		w.block.enter(w, in)
	case calling:
		w.call(in)
	case returning:
		w.leave()
	case exiting:
		w.exit()
	}
	return false
}

func (w *warp) jump(in *instr) bool {
	to := in.target
	if w.mask == 0 {
		to = in.next
	} else if rest := w.lanes &^ w.mask; rest != 0 {
		w.park(path{in.next, rest, w.stack, ready})
		w.lanes = w.mask
	}
	if to <= w.pc {
		w.takeTurns()
	}
	if w.pc = to; w.state == ready && w.isHindmost() {
		return true
	}
	w.park(w.path)
	return false
}

// isHindmost reports whether the running path is plainly behind all that are ready, and joins none.
func (w *warp) isHindmost() bool {
	for i := range w.parked {
		if q := &w.parked[i]; q.pc == w.pc || q.state == ready && (q.stack != w.stack || q.pc < w.pc) {
			return false
		}
	}
	return true
}

// takeTurns is called wherever a path could go on for ever. Lanes that wait for another thread, or
// have run for long, step aside: this is what lets a spin lock inside a warp end.
func (w *warp) takeTurns() {
	if w.steps >= w.nextCheck {
		w.checkSteps(w)
	}
	if !w.spinning && w.steps < w.sliceEnd {
		return
	}
	if !w.spinning {
		w.block.moved = true
	}
	w.steps += yieldCost
	w.state, w.spinning, w.sliceEnd = yielded, false, w.steps+sliceSteps
}

// poll notes what an atomic or volatile read saw. Seeing the same twice is the mark of a wait.
func (w *warp) poll(site int, address, value uint64) {
	seen, last := (address*31+uint64(site))*0x9e3779b97f4a7c15+value, &w.polled[site%len(w.polled)]
	w.spinning = w.spinning || seen == *last
	*last = seen
}

func (w *warp) exit() {
	w.live &^= w.lanes
	w.block.moved = true
	if w.live == 0 {
		return
	}
	// The lanes that remain may have been waiting for these.
	w.wake(converging)
	w.settleExchanges()
}

func (w *warp) call(in *instr) {
	depth := w.stack.level() + 1
	if depth > maxDepth {
		w.abort(Endless, fmt.Sprintf("calls are nested more than %d deep", maxDepth),
			w.who(firstLane(w.lanes))+" keeps calling", "check that the recursion has a case that ends it")
	}
	if depth == len(w.frames) {
		w.frames = append(w.frames, newFrame(w.program.calleeRows, w.program.calleeSize))
	}
	w.takeTurns()
	for todo := w.lanes; todo != 0; {
		callee, lanes := in.call.target(w, in, todo)
		for i, v := range in.call.args {
			formal := callee.source.Params[i]
			copyLocal(&w.frames[depth], callee.frame[formal], &w.frames[depth-1], v.offset, min(v.size, formal.Size), lanes)
		}
		c := &call{w.stack, w.pc, callee, depth}
		for _, f := range w.on.call {
			f(w, c, lanes)
		}
		w.park(path{callee.entry, lanes, c, w.state})
		todo &^= lanes
	}
}

func (w *warp) leave() {
	for _, f := range w.on.leave {
		f(w)
	}
	c := w.stack
	for i, v := range w.program.code[c.site].call.results {
		formal := c.callee.source.Results[i]
		copyLocal(&w.frames[c.depth-1], v.offset, &w.frames[c.depth], c.callee.frame[formal], min(v.size, formal.Size), w.lanes)
	}
	w.park(path{c.site + 1, w.lanes, c.parent, ready})
}

func newFrame(rows, size int) frame {
	stride := alignUp(size, 16)
	return frame{make([]row, rows+1), newBytes(stride * warpSize), stride}
}

func copyLocal(to *frame, toOffset int, from *frame, fromOffset, size int, lanes uint32) {
	for l := range eachLane(lanes) {
		copy(to.local[l*to.stride+toOffset:][:size], from.local[l*from.stride+fromOffset:])
	}
}
