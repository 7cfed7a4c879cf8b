package sim

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
	"unsafe"
)

// raceDetector is the observer that finds two accesses to the same bytes, one a write, that nothing
// orders. order.go keeps the order.
type raceDetector struct {
	*ledger
	alone   bool                // no other core has a detector, so it keeps its shadows in the regions
	flags   bool                // see Inspection.Flags
	room    int64               // bytes that the shadow of one region may take
	shadows map[*region]*shadow // otherwise, those of global memory

	places  []Place // that records refer to
	placeAt map[Place]uint32
	byInstr []uint32            // 1 + the index of an instruction's place, if that does not depend on its caller
	byCall  map[[2]int32]uint32 // the same for one in a header, by its call in the kernel's file

	groupCode []uint8 // for each instruction
}

// Whether an instruction is from the headers of cooperative groups.
const (
	notGroups = iota
	groupsOwn
	groupsCopy // memcpy_async, which alone writes the kernel's own arrays
)

func (x *raceDetector) subscribe(on *events) {
	n := len(on.program.code)
	x.shadows = map[*region]*shadow{}
	x.placeAt, x.byInstr, x.byCall, x.groupCode = map[Place]uint32{}, make([]uint32, n), map[[2]int32]uint32{}, make([]uint8, n)
	for pc := range x.groupCode {
		if _, header, ok := strings.Cut(on.program.fileAt(&on.program.code[pc]), "/include/cooperative_groups"); ok {
			x.groupCode[pc] = uint8(choose(strings.HasSuffix(header, "async.h"), groupsCopy, groupsOwn))
		}
	}
	on.startBlock = append(on.startBlock, x.startBlock)
	on.arrive = append(on.arrive, x.arrive)
	on.release = append(on.release, x.release)
	on.syncWarp = append(on.syncWarp, x.syncWarp)
	on.onEveryAccess(x.check)
	on.before(func(in *instr) hook {
		switch note := in.note.(type) {
		case fence:
			return func(w *warp, _ *instr) { x.fence(w, w.mask, note.blockScope) }
		case commitCopies:
			return x.commitCopies
		case awaitCopies:
			return func(w *warp, _ *instr) { x.awaitCopies(w, note.allowed) }
		}
		return nil
	})
}

// placeOf gives the index in x.places of where a warp is.
func (x *raceDetector) placeOf(w *warp) uint32 {
	if known := x.byInstr[w.pc]; known != 0 {
		return known - 1
	}
	key := [2]int32{w.pc, int32(w.line())}
	index, known := x.byCall[key]
	if known {
		return index
	}
	at := w.place()
	if index, known = x.placeAt[at]; !known && len(x.places) < 1<<(32-placeShift) {
		index, x.places = uint32(len(x.places)), append(x.places, at)
		x.placeAt[at] = index
	}
	if x.byCall[key] = index; w.program.code[w.pc].line != 0 {
		x.byInstr[w.pc] = index + 1
	}
	return index
}

// inGroupScratch reports whether cooperative groups are using the shared memory of their tiles of
// several warps: the reserved memory, or a block_tile_memory. Its atomics order the tile's accesses,
// but all the lanes write the same to it, so it gives no findings.
func (x *raceDetector) inGroupScratch(w *warp, a *access, r *region) bool {
	if r.space != shared {
		return false
	}
	code := x.groupCode[w.pc]
	r.scratch = r.scratch || code == groupsOwn && a.writes
	return r.name == reservedShared.Name || r.scratch && code != notGroups
}

// record is an access that later ones may race with.
type record struct {
	block uint32
	time  uint32 // in that block; 0 for no access
	what  uint32 // the thread, the flags below, and the place
}

// pending is the time of a cp.async's write until it is waited for: it comes before nothing.
const pending = math.MaxUint32

const (
	isWrite = 1 << (10 + iota)
	isStrong
	isAtomic
	isBlockScope
	isSwap
	placeShift = 10 + iota
)

func (e *record) thread() int         { return int(e.what % isWrite) }
func (e *record) place() int          { return int(e.what >> placeShift) }
func (e *record) is(flag uint32) bool { return e.what&flag != 0 }

// compatible reports whether two accesses may be unordered though one writes.
func compatible(a, b *record) bool {
	if a.is(isStrong) && b.is(isStrong) {
		return a.block == b.block || !a.is(isBlockScope) && !b.is(isBlockScope)
	}
	// A compare-and-swap loop starts with a plain read, whose value the swap then checks.
	return a.is(isSwap) && !b.is(isWrite) || b.is(isSwap) && !a.is(isWrite)
}

// cell remembers enough of the accesses to some bytes. Atomic writes to one address are ordered
// among themselves, so the last stands for all. Of the reads it keeps the last and, of those not
// ordered before that, the one from furthest away, which the fewest barriers can order.
type cell struct {
	write, atomic record
	reads         [2]record
}

const pageBytes = 256

// page has cells as wide as the narrowest access to it so far.
type page struct {
	shift int
	cells []cell
}

// shadow is the history of a region.
type shadow struct {
	pages []page
	mail  map[mailbox]*clock
	cells int64 // about how many the pages have

	// In shared memory:
	written uint32 // the latest time of a write
	late    []lateRead
}

func (r *region) needShadow() {
	if r.shadow == nil {
		r.shadow = newShadow(r.size)
	}
}

func newShadow(size int) *shadow {
	return &shadow{pages: make([]page, size/pageBytes+1), mail: map[mailbox]*clock{}}
}

func (x *raceDetector) shadowOf(r *region) (s *shadow) {
	if x.alone || r.space == shared {
		r.needShadow()
		s = r.shadow
	} else if s = x.shadows[r]; s == nil {
		s = newShadow(r.size)
		x.shadows[r] = s
	}
	// Only a few blocks that go over a huge buffer come here. Races with what is forgotten are missed.
	if s.cells*int64(unsafe.Sizeof(cell{})) > x.room && r.space == global {
		clear(s.pages)
		s.cells = 0
	}
	return s
}

func (s *shadow) reset() {
	for _, p := range s.pages {
		clear(p.cells)
	}
	clear(s.mail)
	s.written, s.late = 0, s.late[:0]
}

func (s *shadow) each(offset, size int, visit func(c *cell, offset int)) {
	shift := bits.TrailingZeros(uint(offset | size | maxAccess))
	for end := offset + size; offset < end; {
		p := &s.pages[offset/pageBytes]
		if p.cells == nil || p.shift > shift {
			p.refine(shift)
			s.cells += int64(len(p.cells))
		}
		visit(&p.cells[offset%pageBytes>>p.shift], offset)
		offset += 1 << p.shift
	}
}

func (p *page) refine(shift int) {
	cells := make([]cell, pageBytes>>shift)
	if p.cells != nil {
		for i := range cells {
			cells[i] = p.cells[i>>(p.shift-shift)]
		}
	}
	p.shift, p.cells = shift, cells
}

// check holds a warp's access against the history of its bytes, and adds it.
func (x *raceDetector) check(w *warp, a *access, s *span) {
	r := s.region.whole()
	if r.onlyRead && a.writes {
		panic(&Finding{}) // the try on all cores ends
	}
	if r.onlyRead || r.space != global && r.space != shared {
		return
	}
	shadow := x.shadowOf(r)
	scratch := x.inGroupScratch(w, a, r)
	flags := x.placeOf(w)<<placeShift |
		uint32(isWrite*truth(a.writes)|isAtomic*truth(a.atomic)|isBlockScope*truth(a.blockScope)|isSwap*truth(a.swaps))
	todo, plain := s.lanes, !scratch && !a.atomic && !a.volatile && !a.async
	if r.space == shared && shadow.putOff(w, a, s, flags, plain) {
		return
	}
	if plain {
		todo = w.checkQuickly(a, s, shadow, flags)
	}
	for l := range eachLane(todo) {
		offset := int(s.offsets[l])
		now := record{w.block.turn, w.block.history.now, flags | uint32(w.thread(l))}
		// volatile alone orders nothing. After a fence, a volatile store is how older code raises a flag.
		if a.atomic || a.volatile && (a.reads || w.fenced(l)) {
			now.what |= isStrong
		}
		if own := w.past(); a.async {
			now.time = pending
			own.copies[l] = append(own.copies[l], pendingCopy{shadow, offset, a.size, own.groups[l]})
		}
		if !scratch {
			shadow.each(offset, a.size, func(c *cell, offset int) { x.checkCell(w, a, l, s.region, offset, c, &now) })
		}
		if now.is(isStrong) { // last, since what an access learns does not order the access itself
			w.handOver(a, shadow, offset, l)
		}
	}
	if a.swaps || a.overwrites {
		w.past().locking |= s.lanes
	}
}

// onlyBarriersOrder reports whether a warp has learned nothing through fences or from part of a warp or block.
func (w *warp) onlyBarriersOrder() bool {
	own := w.past()
	return w.block.history.known == nil && own.seen == nil && own.known == [warpSize]*clock{}
}

// vantage is what such a warp knows of the past.
type vantage struct{ turn, settled, warpSettled uint32 }

func (w *warp) vantage() vantage {
	settled := w.block.history.settled
	return vantage{w.block.turn, settled, max(settled, w.past().settled)}
}

// reach is distance, or -1 for an access that is ordered before the thread's, or for none.
func (v vantage) reach(e *record, thread uint32) int {
	switch other := e.what % isWrite; {
	case e.block != v.turn:
		return 3*int(min(e.time, 1)) - 1
	case e.time < v.settled || e.time == 0:
		return -1
	case other^thread >= warpSize:
		return 1
	case e.time < v.warpSettled || other == thread && e.time != pending:
		return -1
	}
	return 0
}

func (c *cell) addRead(now record, from vantage) {
	thread := now.what % isWrite
	if last := from.reach(&c.reads[0], thread); last >= 0 && last >= from.reach(&c.reads[1], thread) {
		c.reads[1] = c.reads[0]
	}
	c.reads[0] = now
}

// checkQuickly is check for the usual case, in which only barriers order anything and each lane's
// bytes are whole cells that it does not race on. It stops at the first other lane, and gives those left.
func (w *warp) checkQuickly(a *access, s *span, shadow *shadow, flags uint32) (todo uint32) {
	if !w.onlyBarriersOrder() || a.size&(a.size-1) != 0 {
		return s.lanes
	}
	from, time, firstThread := w.vantage(), w.block.history.now, uint32(w.thread(0))
	for todo = s.lanes; todo != 0; todo &= todo - 1 {
		lane := firstLane(todo)
		offset, thread := s.offsets[lane], firstThread+uint32(lane)
		p, now := &shadow.pages[offset/pageBytes], record{from.turn, time, flags | thread}
		shift := uint(p.shift) & 7
		if p.cells == nil || a.size>>shift == 0 || offset&uint32(a.size-1) != 0 {
			return todo
		}
		cells := p.cells[offset%pageBytes>>shift:][:a.size>>shift]
		for i := range cells {
			c := &cells[i]
			if from.reach(&c.write, thread) >= 0 || c.atomic.time != 0 || a.writes && max(from.reach(&c.reads[0], thread), from.reach(&c.reads[1], thread)) >= 0 {
				return todo
			}
		}
		for i := range cells {
			c := &cells[i]
			if a.writes {
				*c = cell{write: now}
				continue
			}
			c.addRead(now, from)
		}
	}
	return 0
}

func (x *raceDetector) checkCell(w *warp, a *access, lane int, r *region, offset int, c *cell, now *record) {
	earlier := [...]*record{&c.write, &c.atomic, &c.reads[0], &c.reads[1]}
	for _, e := range earlier[:2+2*truth(a.writes)] {
		if e.time != 0 && !compatible(e, now) && !w.ordered(e, lane) && (!x.flags || !w.sharesFlag(a, lane, e)) {
			x.race(w, a, lane, r, offset, *e, *now)
			break
		}
	}
	switch strong := now.is(isStrong); {
	case a.writes && strong:
		c.atomic = *now
	case a.writes:
		*c = cell{write: *now}
	default:
		if strong { // it has seen that write, so whatever follows this read follows the write
			c.atomic = record{}
		}
		last, far := &c.reads[0], &c.reads[1]
		if last.time != 0 && !w.ordered(last, lane) && (far.time == 0 || distance(last, now) >= distance(far, now) || w.ordered(far, lane)) {
			*far = *last
		}
		*last = *now
	}
}

// distance is 0 within a warp, 1 within a block, and 2 between blocks.
func distance(a, b *record) int {
	if a.block != b.block {
		return 2
	}
	return int(truth(a.thread()/warpSize != b.thread()/warpSize))
}

// race makes one finding of all the races on an array or on a line, since one missing barrier makes many.
func (x *raceDetector) race(w *warp, a *access, lane int, r *region, offset int, earlier, now record) {
	first, second := now, earlier
	if !earlier.is(isWrite) { // the finding belongs to the read
		first, second = earlier, now
	}
	byArray, byLine := findingKey{kind: Race, array: r.whole().start}, findingKey{kind: Race, line: x.places[first.place()].Line}
	if x.found[byArray] == nil && x.found[byLine] != nil {
		x.found[byArray] = x.found[byLine]
	}
	x.note(byArray, func() *Finding {
		party := func(e record) Party {
			return w.partyOf(w.blockAt(int64(e.block)), e.thread(), x.places[e.place()], e.is(isWrite))
		}
		f := w.accessFinding(Race, a, lane, r, offset)
		f.Place, f.Threads, f.Summary = x.places[first.place()], []Party{party(first), party(second)}, "race on "+f.Element
		verb := "reads"
		if first.is(isWrite) {
			verb = "writes"
		}
		cause, fix := raceAdvice(a, &earlier, &now)
		if names := w.program.dynamicNames; r.whole() == &w.block.shared[0] && len(names) > 1 {
			fix = strings.Join(names, " and ") + " are the same memory, as all extern __shared__ arrays are: declare one and point into it; otherwise " + fix
		} else if w.past().locking>>lane&1 != 0 && !earlier.is(isAtomic) && !a.atomic {
			fix = "if a lock guards it, call __threadfence() before releasing the lock; otherwise " + fix
		}
		f.Detail, f.Fix = fmt.Sprintf("%s %s what %s writes on %v, %s", w.name(f.Threads[0]), verb, w.name(f.Threads[1]), f.Threads[1].Place, cause), fix
		x.found[byLine] = f
		return f
	})
}

func raceAdvice(a *access, earlier, now *record) (cause, fix string) {
	update := "if several threads must update one element, use an atomic such as atomicAdd"
	switch {
	case earlier.time == pending:
		return "with a cp.async that may not have finished", "wait for the copy with cp.async.wait_group, and then call __syncthreads()"
	case distance(earlier, now) == 2:
		return "and nothing orders one block after another",
			"give each element to one block; " + update + "; to hand data on, use a second kernel, or __threadfence() and then an atomic"
	case earlier.is(isAtomic) != now.is(isAtomic):
		return "and only one of the two is atomic", "put __syncthreads() between the two, or make both atomic, as with atomicExch for a store"
	case earlier.is(isWrite) && now.is(isWrite) && earlier.place() == now.place():
		return "at the same time", "let one thread write it; " + update
	case distance(earlier, now) == 0 && (a.volatile || earlier.is(isStrong)):
		return "and volatile does not keep a warp's lanes in step", "put __syncwarp() between the two, or use __shfl_sync"
	}
	fix = "put __syncthreads() between the two"
	if distance(earlier, now) == 0 {
		fix += " (__syncwarp() is enough if only lanes of one warp meet here)"
	}
	if earlier.place() == now.place() {
		fix += "; " + update
	}
	return "with no __syncthreads() between", fix
}
