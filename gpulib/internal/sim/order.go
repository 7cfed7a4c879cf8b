package sim

import (
	"math"
	"slices"
)

// This file keeps the happens-before order. Each block has a time of its own, which every
// synchronisation in it advances. Barriers, by far the commonest, then need only remember a time;
// clocks come in with fences and with barriers for part of a block.

// The scopes of a fence.
const (
	ofBlock = iota
	ofDevice
	scopes
)

type blockHistory struct {
	now      uint32
	settled  uint32         // all the block's accesses before this time are ordered before the present
	known    *clock         // what all its threads know besides
	released [scopes]*clock // what its threads had fenced before the last barrier
	partial  [barriersPerBlock]*clock
	warps    []warpHistory
}

type warpHistory struct {
	settled  uint32                      // as for the block
	seen     *[warpSize][warpSize]uint32 // the same for each pair of lanes, once only some have met
	known    [warpSize]*clock
	released [scopes][warpSize]*clock // what a lane's next atomic write hands on
	copies   [warpSize][]pendingCopy
	groups   [warpSize]int // of copies, committed so far
	locking  uint32        // lanes that have swapped or exchanged, as one does to take a lock
}

func (w *warp) past() *warpHistory { return &w.block.history.warps[w.index] }

// tick gives a time that is after every access so far, and not after any to come.
func (h *blockHistory) tick() uint32 {
	h.now = min(h.now+1, math.MaxUint32-1)
	return h.now
}

func (x *raceDetector) startBlock(b *block) {
	if b.history == nil {
		b.history = &blockHistory{warps: make([]warpHistory, len(b.warps))}
	}
	clear(b.history.warps)
	*b.history = blockHistory{now: 1, warps: b.history.warps}
	for i := range b.shared {
		if s := b.shared[i].shadow; s != nil {
			s.reset()
		}
	}
}

// ordered reports whether an earlier access happens before what a lane does now.
func (w *warp) ordered(e *record, lane int) bool {
	h, own, thread := w.block.history, w.past(), e.thread()
	if e.block == w.block.turn {
		if e.time < h.settled {
			return true
		}
		if thread/warpSize == w.index {
			other := thread % warpSize
			if other == lane && e.time != pending || e.time < own.settled || own.seen != nil && e.time < own.seen[lane][other] {
				return true
			}
		}
	}
	for _, c := range [...]*clock{h.known, own.known[lane]} {
		if c != nil && e.time < max(c.at(clockKey(e.block, wholeBlockKey)),
			c.at(clockKey(e.block, firstWarpKey+thread/warpSize)), c.at(clockKey(e.block, thread))) {
			return true
		}
	}
	return false
}

// joinLanes gives what a group of lanes have between them.
func joinLanes(into *clock, clocks *[warpSize]*clock, lanes uint32) *clock {
	if *clocks == [warpSize]*clock{} {
		return into
	}
	var last *clock
	for l := range eachLane(lanes) {
		if clocks[l] != last {
			into, last = into.join(clocks[l]), clocks[l]
		}
	}
	return into
}

func shareAmong(clocks *[warpSize]*clock, lanes uint32) {
	all := joinLanes(nil, clocks, lanes)
	for l := range eachLane(lanes) {
		clocks[l] = all
	}
}

func (x *raceDetector) syncWarp(w *warp, lanes uint32) {
	own, now := w.past(), w.block.history.tick()
	shareAmong(&own.known, lanes)
	for scope := range scopes {
		shareAmong(&own.released[scope], lanes)
	}
	if lanes == w.live {
		own.settled = now
		return
	}
	if own.seen == nil {
		own.seen = new([warpSize][warpSize]uint32)
	}
	var seen [warpSize]uint32
	for l := range eachLane(lanes) {
		for other, time := range own.seen[l] {
			seen[other] = max(seen[other], time)
		}
		seen[l] = now
	}
	for l := range eachLane(lanes) {
		own.seen[l] = seen
	}
}

func (x *raceDetector) arrive(w *warp, id int) {
	if w.block.barriers[id].expected == 0 {
		return
	}
	h, block := w.block.history, w.block.turn
	h.partial[id] = joinLanes(h.partial[id], &w.past().known, allLanes).with(clockKey(block, firstWarpKey+w.index), h.tick())
}

func (x *raceDetector) release(b *block, id int, warps []*warp) {
	h := b.history
	if b.barriers[id].expected != 0 {
		for _, w := range warps {
			known := &w.past().known
			known[0] = known[0].join(h.partial[id])
			shareAmong(known, allLanes)
		}
		h.partial[id] = nil
		return
	}
	h.settled = h.tick()
	for i := range h.warps {
		own := &h.warps[i]
		h.known = joinLanes(h.known, &own.known, allLanes)
		for scope := range scopes {
			h.released[scope] = joinLanes(h.released[scope], &own.released[scope], allLanes)
		}
		own.known, own.released = [warpSize]*clock{}, [scopes][warpSize]*clock{}
	}
}

// fence notes all that is ordered before some lanes, for their later atomic writes to hand on.
func (x *raceDetector) fence(w *warp, lanes uint32, blockScope bool) {
	own := w.past()
	for l := range eachLane(lanes) {
		c := w.before(l)
		if own.released[ofBlock][l] = c; !blockScope {
			own.released[ofDevice][l] = c
		}
	}
}

// before gives all that is ordered before a lane's present.
func (w *warp) before(lane int) *clock {
	h, own, block := w.block.history, w.past(), w.block.turn
	h.known = h.known.with(clockKey(block, wholeBlockKey), h.settled)
	c := h.known.join(own.known[lane]).with(clockKey(block, firstWarpKey+w.index), own.settled)
	if own.seen != nil {
		for other, time := range own.seen[lane] {
			c = c.with(clockKey(block, w.thread(other)), time)
		}
	}
	return c.with(clockKey(block, w.thread(lane)), h.tick())
}

// mailbox is an address through which threads synchronise: for one block, or for all.
type mailbox struct {
	offset int
	block  int64 // or everyBlock
}

const everyBlock = -1

// fenced reports whether a lane has anything to hand on.
func (w *warp) fenced(lane int) bool {
	return w.past().released[ofBlock][lane] != nil || w.block.history.released[ofBlock] != nil
}

// handOver does what an atomic or volatile access does for the order: a read learns what has been
// left at the address, and a write leaves what its thread has fenced.
//
// The memory model also asks for a fence after the read. NVIDIA's own examples do without, relying
// on the dependency, so it is not required here.
func (w *warp) handOver(a *access, s *shadow, offset, lane int) {
	own, h := w.past(), w.block.history
	boxes := [scopes]mailbox{ofBlock: {offset, w.block.index}, ofDevice: {offset, everyBlock}}
	for scope, box := range boxes {
		if scope == ofDevice && a.blockScope {
			break
		}
		left := s.mail[box]
		if a.reads {
			own.known[lane] = own.known[lane].join(left)
		} else {
			left = nil
		}
		if !a.writes {
			continue
		}
		if a.releases {
			left = left.join(w.before(lane))
		}
		if left = left.join(h.released[scope]).join(own.released[scope][lane]); left == nil {
			delete(s.mail, box)
		} else {
			s.mail[box] = left
		}
	}
}

// pendingCopy is the write of a cp.async that has not been waited for.
type pendingCopy struct {
	shadow       *shadow
	offset, size int
	group        int
}

func (x *raceDetector) commitCopies(w *warp, _ *instr) {
	for l := range eachLane(w.mask) {
		w.past().groups[l]++
	}
}

// awaitCopies completes all but the latest few groups.
func (x *raceDetector) awaitCopies(w *warp, allowed int) {
	own := w.past()
	for l := range eachLane(w.mask) {
		own.copies[l] = slices.DeleteFunc(own.copies[l], func(c pendingCopy) bool {
			if c.group >= own.groups[l]-allowed {
				return false
			}
			c.shadow.each(c.offset, c.size, func(cell *cell, _ int) {
				if e := &cell.write; e.time == pending && e.thread() == w.thread(l) {
					e.time = w.block.history.now
				}
			})
			return true
		})
	}
}
