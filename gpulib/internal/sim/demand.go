package sim

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/warpbook/warpbook/gpulib/internal/perf"
)

// demandRecorder is the observer that notes what a launch asks of a card, for package perf.
type demandRecorder struct {
	*demandLog
	plan     []estimate // by instruction
	work     map[int]*perf.Work
	byInstr  []*perf.Work // for instructions with a line of their own
	resident perBlock[[]warpRecord]
	ran      int

	buffers    map[bufferUse]*reach
	lastBuffer []*reach // by instruction

	at      addresses
	touched []touchedLine
}

type bufferUse struct {
	start         uint64
	reads, writes bool
}

// reach is the first and the last cache line that have been touched in a buffer.
type reach struct{ start, first, last uint64 }

func (x *reach) cover(line uint64) { x.first, x.last = min(x.first, line), max(x.last, line) }

type warpRecord struct {
	runs   []perf.Run
	room   int  // for more of them
	waits  bool // for its loads, before it makes another request
	stored bool // since it last waited
	ahead  bool // it has not needed its latest load yet
}

// touchedLine is a cache line, and a mask of its sectors.
type touchedLine struct {
	line    uint64
	first   uint64 // a lane's address
	sectors uint8
}

func (d *demandRecorder) subscribe(on *events) {
	d.plan, d.work, d.byInstr = estimateAll(on.program), map[int]*perf.Work{}, make([]*perf.Work, len(on.program.code))
	d.buffers, d.lastBuffer = map[bufferUse]*reach{}, make([]*reach, len(d.plan))
	on.onEveryAccess(d.access)
	pc := -1
	on.before(func(*instr) hook {
		if pc++; d.plan[pc].leads {
			return d.stretch
		}
		return nil
	})
	on.startBlock = append(on.startBlock, d.start)
	on.endBlock = append(on.endBlock, d.end)
}

func (d *demandRecorder) start(b *block) {
	warps := d.resident.of(b)
	if *warps == nil {
		*warps = make([]warpRecord, len(b.warps))
	}
	room := 0
	if d.wants(b.turn) {
		room = recordedPerBlock / len(b.warps)
	}
	for i, last := range *warps {
		(*warps)[i] = warpRecord{runs: last.runs[:0], room: room}
	}
}

func (d *demandRecorder) end(b *block) {
	if d.ran++; !d.wants(b.turn) {
		return
	}
	kept := make(perf.Block, len(b.warps))
	for i, w := range *d.resident.of(b) {
		kept[i] = slices.Clone(w.runs)
	}
	d.keep(b.turn, kept)
}

func (d *demandRecorder) of(w *warp) *warpRecord { return &(*d.resident[w.block.slot])[w.index] }

func (d *demandRecorder) line(w *warp) *perf.Work {
	if work := d.byInstr[w.pc]; work != nil {
		return work
	}
	line := w.line()
	if d.work[line] == nil {
		d.work[line] = &perf.Work{}
	}
	if w.program.code[w.pc].line != 0 {
		d.byInstr[w.pc] = d.work[line]
	}
	return d.work[line]
}

// stretch charges for the instructions up to the next one that leads.
func (d *demandRecorder) stretch(w *warp, in *instr) {
	if in.flow == converged && w.mask != w.live { // it will come again
		return
	}
	e, work := &d.plan[w.pc], d.line(w)
	for pipe, n := range e.instructions {
		work.Instructions[pipe] += n
	}
	work.IdleLanes += e.instructions[perf.Issue] * (warpSize - bits.OnesCount32(w.lanes))
	work.SharedPasses += e.shuffles
	r := d.of(w)
	if r.waits, r.ahead = r.waits || e.waits, r.ahead && !e.uses && !e.waits; r.ahead {
		last := &r.runs[len(r.runs)-1]
		last.Slack = uint16(min(int(last.Slack)+e.instructions[perf.Issue], math.MaxUint16))
	}
}

func (d *demandRecorder) access(w *warp, a *access, s *span) {
	e := &d.plan[w.pc]
	if a.uncounted || e.free || s.lanes == 0 {
		return
	}
	switch s.region.space {
	case shared:
		d.shared(d.line(w), a, s, e)
	case constant:
		d.at.take(s)
		d.line(w).ConstantReplays += d.at.distinct(s.lanes, 1) - 1
	case global, local:
		d.request(w, a, s, e)
	}
}

var vectorLoad = access{space: shared, size: maxAccess, reads: true}

func (d *demandRecorder) shared(work *perf.Work, a *access, s *span, e *estimate) {
	if place, whole := e.inVector(s); whole {
		if place != 0 {
			return
		}
		a = &vectorLoad
	}
	if !a.atomic && s.inOnePass(a) {
		work.SharedPasses++
		return
	}
	d.at.take(s)
	passes, fewest := d.at.passes(a, s.lanes)
	work.SharedPasses += passes
	if work.Conflicts += passes - fewest; a.reads && a.writes && !e.merges {
		most := 0
		for l := range eachLane(s.lanes) {
			most = max(most, d.at.earlier(s.lanes, l))
		}
		work.SharedAtomicTurns += most
	}
}

// inOnePass reports whether the lanes take a word at most, within 128 bytes from the first, and so in different banks or on one word.
func (s *span) inOnePass(a *access) bool {
	within := bounds{shift: -(s.offsets[firstLane(s.lanes)] &^ 3), last: rowBytes - 1}
	return a.size <= 4 && s.region.start%4 == 0 && s.allFit(within)
}

// earlier counts the lanes before one that have its address.
func (at *addresses) earlier(lanes uint32, lane int) (n int) {
	for l := range eachLane(lanes & (1<<lane - 1)) {
		n += int(truth(at[l] == at[lane]))
	}
	return n
}

// request notes an access to global or local memory.
func (d *demandRecorder) request(w *warp, a *access, s *span, e *estimate) {
	op := e.op(a, s.region.space)
	d.at.take(s)
	d.touch(a, s, op >= perf.Atomic && !e.merges)

	work, sectors := d.line(w), 0
	for _, t := range d.touched {
		sectors += bits.OnesCount8(t.sectors)
	}
	work.Requests++
	work.Lines += len(d.touched)
	work.Sectors += sectors
	if work.Bytes += a.size * bits.OnesCount32(s.lanes); s.region.space == local {
		work.LocalSectors += sectors
	} else {
		d.extend(&d.lastBuffer[w.pc], bufferUse{s.region.start, a.reads, a.writes})
	}

	r := d.of(w)
	// A load cannot be moved ahead of a store that may be to the same place.
	if !a.writes && (e.chases || r.stored && !e.readOnly && op != perf.LoadLocal) {
		r.waits = true
	}
	if r.ahead = r.room > 0 && !a.writes; r.room > 0 {
		r.add(d.touched, perf.Run{Source: int32(w.line()), Count: 1, Op: op, Waits: r.waits})
	}
	r.waits, r.stored = false, r.stored && !r.waits || a.writes && op != perf.StoreLocal
}

// extend adds the touched lines to a buffer's reach. known is where the instruction keeps its latest.
func (d *demandRecorder) extend(known **reach, use bufferUse) {
	if *known == nil || (*known).start != use.start {
		d.buffers[use] = cmp.Or(d.buffers[use], &reach{start: use.start, first: math.MaxUint64})
		*known = d.buffers[use]
	}
	for _, t := range d.touched {
		(*known).cover(t.line)
	}
}

// touch lists the cache lines of an access. With turns, a line comes again for each atomic that has to wait.
func (d *demandRecorder) touch(a *access, s *span, turns bool) {
	d.touched = d.touched[:0]
	words, mask := 1, uint64(math.MaxUint64)
	if s.region.space == local { // each word lies in a row of its own
		words, mask = max(a.size/4, 1), 1<<40-1
	}
	highest := uint64(0)
	for word := range uint64(words) {
		for m := s.lanes; m != 0; m &= m - 1 {
			l := firstLane(m)
			address := (d.at[l] + word*rowBytes) & mask
			line, sector := address/perf.LineBytes, uint8(1)<<(address/sectorBytes%4)
			i, turn := len(d.touched), 0
			if turns {
				turn = d.at.earlier(s.lanes, l)
			}
			if !turns && i > 0 && d.touched[i-1].line == line {
				i--
			} else if line <= highest {
				for i = 0; i < len(d.touched) && (d.touched[i].line != line || turn > 0); i++ {
					turn -= int(truth(d.touched[i].line == line))
				}
			}
			if i == len(d.touched) {
				d.touched, highest = append(d.touched, touchedLine{line: line, first: address}), max(highest, line)
			}
			d.touched[i].sectors |= sector
		}
	}
}

// add records the lines of one request in as few runs as it can.
func (r *warpRecord) add(lines []touchedLine, like perf.Run) {
	first := len(r.runs)
	for i, t := range lines {
		before := like.Address
		// Lanes that are far apart are evenly spaced more often than their lines and sectors are.
		if like.Address, like.Sectors = t.first, 1; bits.OnesCount8(t.sectors) > 1 {
			like.Address, like.Sectors = t.line*perf.LineBytes, t.sectors
		}
		if i > 0 {
			last, stride := &r.runs[len(r.runs)-1], int64(like.Address-before)
			if last.Sectors == like.Sectors && (last.Count == 1 && stride == int64(int32(stride)) || stride == int64(last.Stride)) {
				last.Count, last.Stride = last.Count+1, int32(stride)
				continue
			}
		}
		r.runs, like.Waits = append(r.runs, like), false
	}
	r.room -= len(r.runs) - first
}
