package sim

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

const (
	sectorBytes = 32
	banks       = 32
)

// Counts is the work of a line. gpulib.Counts explains the fields.
type Counts struct {
	GlobalRequests, GlobalSectors, GlobalBytes int
	SharedRequests, BankConflicts              int
	Instructions, ActiveLanes, Flops           int
	ConstantRequests, ConstantPasses           int
	LocalRequests, LocalSectors                int
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.GlobalRequests += other.GlobalRequests
	c.GlobalSectors += other.GlobalSectors
	c.GlobalBytes += other.GlobalBytes
	c.SharedRequests += other.SharedRequests
	c.BankConflicts += other.BankConflicts
	c.Instructions += other.Instructions
	c.ActiveLanes += other.ActiveLanes
	c.Flops += other.Flops
	c.ConstantRequests += other.ConstantRequests
	c.ConstantPasses += other.ConstantPasses
	c.LocalRequests += other.LocalRequests
	c.LocalSectors += other.LocalSectors
}

func addUp(cores []*counter) map[int]*Counts {
	lines := map[int]*Counts{}
	for _, c := range cores {
		for line, n := range c.lines {
			lines[line] = cmp.Or(lines[line], &Counts{})
			lines[line].Add(*n)
		}
	}
	return lines
}

// counter is the observer that counts the work of each line.
type counter struct {
	lines   map[int]*Counts
	byInstr []*Counts // for instructions with a line of their own

	// The access in hand, which may come in several spans.
	at    addresses
	lanes [param + 1]uint32 // by space
}

func (c *counter) subscribe(on *events) {
	c.lines, c.byInstr = map[int]*Counts{}, make([]*Counts, len(on.program.code))
	on.onEveryAccess(c.access)
	on.before(func(in *instr) hook {
		if !in.first && in.flops == 0 {
			return nil
		}
		return c.instruction
	})
}

func (c *counter) line(w *warp) *Counts {
	if n := c.byInstr[w.pc]; n != nil {
		return n
	}
	line := w.line()
	if c.lines[line] == nil {
		c.lines[line] = &Counts{}
	}
	if w.program.code[w.pc].line != 0 {
		c.byInstr[w.pc] = c.lines[line]
	}
	return c.lines[line]
}

func (c *counter) instruction(w *warp, in *instr) {
	if in.flow == converged && w.mask != w.live { // it will come again
		return
	}
	active := bits.OnesCount32(w.mask)
	if in.flow == jump { // the lanes that do not jump have run it too
		active = bits.OnesCount32(w.lanes)
	}
	if in.flops != 0 {
		c.line(w).Flops += in.flops * active
	}
	if in.first && active > 0 {
		n := c.line(w)
		n.Instructions++
		n.ActiveLanes += active
	}
}

func (c *counter) access(w *warp, a *access, s *span) {
	if a.uncounted {
		return
	}
	if s.region.space == shared && s.lanes == w.mask && s.last && s.inOnePass(a) {
		c.line(w).SharedRequests++
		return
	}
	c.at.take(s)
	if c.lanes[s.region.space] |= s.lanes; !s.last {
		return
	}
	if lanes := c.lanes[global]; lanes != 0 {
		n := c.line(w)
		n.GlobalRequests++
		n.GlobalSectors += c.at.sectors(a, lanes)
		n.GlobalBytes += a.size * bits.OnesCount32(lanes)
	}
	if lanes := c.lanes[shared]; lanes != 0 {
		n := c.line(w)
		passes, fewest := c.at.passes(a, lanes)
		n.SharedRequests++
		n.BankConflicts += passes - fewest
	}
	if lanes := c.lanes[constant]; lanes != 0 {
		n := c.line(w)
		n.ConstantRequests++
		n.ConstantPasses += c.at.distinct(lanes, 1)
	}
	// A function's arguments lie in the frame here, and in registers on a GPU.
	if lanes := c.lanes[local]; lanes != 0 && !strings.Contains(w.program.code[w.pc].source.Op, ".param") {
		n := c.line(w)
		n.LocalRequests++
		n.LocalSectors += c.at.distinct(lanes, sectorBytes) * max(a.size/4, 1)
	}
	clear(c.lanes[:])
}

// addresses are those of a warp's access.
type addresses [warpSize]uint64

func (at *addresses) take(s *span) {
	r := s.region
	for m := s.lanes; m != 0; m &= m - 1 {
		l := firstLane(m)
		if at[l] = r.start + uint64(s.offsets[l]); r.space == local {
			// A GPU interleaves the threads' frames, so that one word of all 32 lanes lies in a row.
			at[l] = (at[l]-uint64(l*r.stride))/4*rowBytes + uint64(4*l)
		}
	}
}

// distinct counts the different pieces of some size in which lanes' addresses lie.
func (at *addresses) distinct(lanes uint32, size uint64) int {
	var all [warpSize]uint64
	touched, sorted, shift := all[:0], true, bits.TrailingZeros64(size)
	for ; lanes != 0; lanes &= lanes - 1 {
		if piece, n := at[firstLane(lanes)]>>shift, len(touched); n == 0 || piece != touched[n-1] {
			touched, sorted = append(touched, piece), sorted && (n == 0 || piece > touched[n-1])
		}
	}
	if sorted {
		return len(touched)
	}
	slices.Sort(touched)
	return len(slices.Compact(touched))
}

// sectors counts the sectors that lanes touch. An aligned access never spans two.
// Atomics on one address take turns, and each turn touches the sector again.
func (at *addresses) sectors(a *access, lanes uint32) int {
	if !a.reads || !a.writes {
		return at.distinct(lanes, sectorBytes)
	}
	var all [warpSize]uint64
	touched := all[:0]
	for l := range eachLane(lanes) {
		turn := uint64(0)
		for earlier := range eachLane(lanes & (1<<l - 1)) {
			turn += truth(at[earlier] == at[l])
		}
		touched = append(touched, at[l]/sectorBytes*warpSize+turn)
	}
	slices.Sort(touched)
	return len(slices.Compact(touched))
}

// passes counts how often shared memory is gone over, and how often it would be with no conflict.
//
// A pass delivers 128 bytes, so 8-byte accesses are served by half-warps and 16-byte ones by
// quarters. Groups twice that large are served where a load's lanes ask for the same in pairs.
func (at *addresses) passes(a *access, lanes uint32) (passes, fewest int) {
	width := max(a.size, 4)
	group := min(4*banks/width, warpSize)
	if group < warpSize && !a.matrix && !a.writes && (at.paired(lanes, 1) || at.paired(lanes, 2)) {
		group *= 2
	}
	shift := bits.TrailingZeros(uint(width))
	for first := 0; first < warpSize; first += group {
		var seen [warpSize]uint64
		var inBank [banks]uint8
		var latest [banks]uint32 // the unit that a bank served last
		distinct, most := seen[:0], 0
		for m := lanes & uint32((1<<group-1)<<first); m != 0; m &= m - 1 {
			unit := at[firstLane(m)] >> shift
			bank := unit << (shift - 2) % banks
			if inBank[bank] == 0 || latest[bank] != uint32(unit) && !slices.Contains(distinct, unit) {
				inBank[bank]++
				distinct, most, latest[bank] = append(distinct, unit), max(most, int(inBank[bank])), uint32(unit)
			}
		}
		passes, fewest = passes+most, fewest+min(most, 1)
	}
	return passes, fewest
}

func (at *addresses) paired(lanes uint32, flip int) bool {
	for l := range warpSize {
		if other := (l ^ flip) % warpSize; at[l] != at[other] && lanes>>l&(lanes>>other)&1 != 0 {
			return false
		}
	}
	return true
}
