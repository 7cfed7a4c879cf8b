package sim

import (
	"cmp"
	"slices"
)

// The sampler keeps the first requests of each line, so that a long loop does not crowd out the rest.
const (
	sampledPerLine = 2048
	sampledInAll   = 1 << 16
)

// Array is a region that a Request refers to.
type Array struct {
	Name            string
	Shared          bool
	Bytes, ElemSize int
	Dims            []int
	Base            int // its address, as far as sectors and banks depend on it
}

// Request is one warp's access to one array.
type Request struct {
	Line          int
	Block         [3]int
	Warp          int
	Array         int
	Write, Atomic bool
	Bytes         int
	Offsets       [warpSize]int32 // -1 for a lane that takes no part
	Cost          int             // sectors, or passes over the banks
}

// Sample is some of a launch's requests, for pictures.
type Sample struct {
	Arrays    []Array
	Requests  []Request
	Truncated bool
}

// sampler is the observer that takes one core's share of a Sample.
type sampler struct {
	requests  [][]sampled // in batches, since they are too large to copy as the list grows
	arrays    []Array
	truncated bool
	taken     map[int]int // by line
	full      []bool      // by instruction: its line has all that it takes
}

type sampled struct {
	Request
	turn  uint32
	start uint64 // of its region
	array int    // in the sampler's own
}

func (c *sampler) subscribe(on *events) {
	c.taken, c.full = map[int]int{}, make([]bool, len(on.program.code))
	arrayAt := map[[2]uint64]int{}
	on.onEveryAccess(func(w *warp, a *access, s *span) {
		r := s.region
		if c.full[w.pc] || a.uncounted || r.space != global && r.space != shared {
			return
		}
		line := w.line()
		if c.taken[line] == sampledPerLine {
			c.truncated, c.full[w.pc] = true, w.program.code[w.pc].line != 0
			return
		}
		c.taken[line]++
		elem := cmp.Or(r.elem, min(a.size, 4))
		key := [2]uint64{r.start, uint64(elem)}
		array, known := arrayAt[key]
		if !known {
			array, arrayAt[key] = len(c.arrays), len(c.arrays)
			c.arrays = append(c.arrays, Array{w.regionName(r), r.space == shared, r.size, elem, r.dims, int(r.start % 256)})
		}
		c.add(sampled{w.request(a, s, line), w.block.turn, r.start, array})
	})
}

func (c *sampler) add(q sampled) {
	const batch = 128
	if n := len(c.requests); n == 0 || len(c.requests[n-1]) == batch {
		c.requests = append(c.requests, make([]sampled, 0, batch))
	}
	last := &c.requests[len(c.requests)-1]
	*last = append(*last, q)
}

func (w *warp) request(a *access, s *span, line int) Request {
	request := Request{
		Line: line, Block: coordinates(w.block.index, w.Grid), Warp: w.index,
		Write: a.writes, Atomic: a.reads && a.writes, Bytes: a.size,
	}
	for l := range request.Offsets {
		request.Offsets[l] = int32(choose(s.lanes>>l&1 != 0, uint64(s.offsets[l]), 1<<64-1))
	}
	if s.region.space == shared && s.inOnePass(a) {
		request.Cost = 1
		return request
	}
	var at addresses
	if at.take(s); s.region.space == global {
		request.Cost = at.sectors(a, s.lanes)
	} else {
		request.Cost, _ = at.passes(a, s.lanes)
	}
	return request
}

// sampleOf gives the sample that one core would have taken.
func sampleOf(cores []*sampler) (s Sample) {
	type owned struct {
		*sampled
		by *sampler
	}
	var all []owned
	for _, c := range cores {
		for _, batch := range c.requests {
			for i := range batch {
				all = append(all, owned{&batch[i], c})
			}
		}
		s.Truncated = s.Truncated || c.truncated
	}
	if len(cores) > 1 {
		slices.SortStableFunc(all, func(a, b owned) int { return cmp.Compare(a.turn, b.turn) })
	}
	taken, arrayAt := map[int]int{}, map[uint64]int{}
	s.Requests = slices.Grow(s.Requests, min(len(all), sampledInAll))
	for _, q := range all {
		if taken[q.Line] == sampledPerLine || len(s.Requests) == sampledInAll {
			s.Truncated = true
			continue
		}
		taken[q.Line]++
		var known bool
		if q.Array, known = arrayAt[q.start]; !known {
			q.Array, arrayAt[q.start] = len(s.Arrays), len(s.Arrays)
			s.Arrays = append(s.Arrays, q.by.arrays[q.array])
		}
		s.Requests = append(s.Requests, q.Request)
	}
	return s
}
