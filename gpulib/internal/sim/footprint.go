package sim

import (
	"maps"
	"slices"
)

// The ways in which work touches memory. Two pieces of work that nothing orders may share bytes only
// if both read them, or both use atomics.
const (
	reading = iota
	writing
	atomically
	manners
)

// extent is the bytes of an allocation from one offset up to another.
type extent struct{ from, to int }

// extents is what a piece of work touched of one allocation, in each manner. Each list is in order.
type extents [manners][]extent

// touches is what a piece of work touched of each allocation.
type touches map[*region]*extents

func (t touches) add(r *region, manner, from, to int) {
	if t[r] == nil {
		t[r] = new(extents)
	}
	list := &t[r][manner]
	if n := len(*list) - 1; n >= 0 && (*list)[n].to == from {
		(*list)[n].to = to
	} else if from < to {
		*list = append(*list, extent{from, to})
	}
}

// clash gives a byte that the two may not share, and how each touches it.
func (e *extents) clash(other *extents) (offset, mine, theirs int, found bool) {
	for mine := range manners {
		for theirs := range manners {
			if mine == theirs && mine != writing {
				continue
			}
			for a, b := e[mine], other[theirs]; len(a) > 0 && len(b) > 0; {
				switch {
				case a[0].to <= b[0].from:
					a = a[1:]
				case b[0].to <= a[0].from:
					b = b[1:]
				default:
					return max(a[0].from, b[0].from), mine, theirs, true
				}
			}
		}
	}
	return 0, 0, 0, false
}

func (e *extents) equal(other *extents) bool {
	return slices.EqualFunc(e[:], other[:], slices.Equal[[]extent])
}

const footprintPage = 8 << 10 // bytes

// footprint is the observer that notes which bytes of global memory one worker touches.
type footprint struct {
	pages  map[uint64]bitset // by the allocation's window, plus the page's offset in the allocation, plus the manner
	budget int64             // of accesses, after which it notes no more
}

func (f *footprint) subscribe(on *events) {
	f.pages, on.globalLoads = map[uint64]bitset{}, true
	on.access = append(on.access, func(w *warp, a *access, s *span) {
		if f.budget == 0 || s.region.whole().onlyRead || s.region.space != global && s.region.space != constant {
			return
		}
		if f.budget--; f.budget == 0 {
			w.on.globalLoads = false
		}
		manner := choose(a.atomic || a.volatile, atomically, truth(a.writes)*writing)
		start := windowOf(s.region.start)<<windowBits + manner
		for from, to := range s.runs(a.size) {
			for from < to {
				page := from / footprintPage * footprintPage
				bits := f.pages[start+uint64(page)]
				if bits == nil {
					bits = newBitset(footprintPage)
					f.pages[start+uint64(page)] = bits
				}
				bits.set(from-page, min(to-page, footprintPage))
				from = page + footprintPage
			}
		}
	})
}

// join puts the workers' footprints together.
func (s *simulator) join(prints []*footprint) touches {
	all := map[uint64]bitset{}
	for _, f := range prints {
		for key, page := range f.pages {
			for i, word := range all[key] {
				page[i] |= word
			}
			all[key] = page
		}
	}
	t := touches{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		// The heap hands the same bytes to one owner after another.
		if r := s.allocation(key); r != nil && (s.heap == nil || r != s.heap.region) {
			manner := int(key % footprintPage)
			page := int(key%(1<<windowBits)) - manner
			for from, to := range all[key].runs(0, footprintPage) {
				t.add(r, manner, page+from, page+to)
			}
		}
	}
	return t
}
