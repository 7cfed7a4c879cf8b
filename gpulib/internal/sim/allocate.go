package sim

import (
	"cmp"
	"slices"
)

// PTX uses a new register for nearly every value, thousands in an unrolled loop. Sharing rows
// between registers that are never live together keeps a block's warps in the CPU's cache.

// lifetime is the stretch of the ordered code outside which a virtual register holds nothing of use.
type lifetime struct {
	from, to int
	used     bool
	atEntry  bool          // some path reads it before it is set
	exposed  []*basicBlock // read it before they set it
	setBy    []*basicBlock // set it in all their lanes, in order
}

func (l *lifetime) reach(position int) {
	if !l.used {
		l.from, l.to, l.used = position, position, true
	}
	l.from, l.to = min(l.from, position), max(l.to, position)
}

func endsWith(blocks []*basicBlock, b *basicBlock) bool {
	return len(blocks) > 0 && blocks[len(blocks)-1] == b
}

func lifetimes(blocks []*basicBlock, count int) []lifetime {
	lives := make([]lifetime, count)
	starts := make([]int, len(blocks)+1)
	for i, b := range blocks {
		for j := range b.code {
			in, position := &b.code[j], starts[i]+j
			for _, r := range append([]reg{in.guard}, in.src...) {
				if r.bank == frameBank {
					l := &lives[r.virtual()]
					if l.reach(position); !endsWith(l.setBy, b) && !endsWith(l.exposed, b) {
						l.exposed = append(l.exposed, b)
					}
				}
			}
			for _, r := range in.dst {
				l := &lives[r.virtual()]
				if l.reach(position); !in.guarded && r.at%virtualBytes == 0 && !endsWith(l.setBy, b) {
					l.setBy = append(l.setBy, b)
				}
			}
		}
		starts[i+1] = starts[i] + len(b.code)
	}
	// A register is live from each read back to the blocks that set it.
	for i := range lives {
		l := &lives[i]
		for work := l.exposed; len(work) > 0; {
			b := work[len(work)-1]
			work = work[:len(work)-1]
			l.reach(starts[b.number])
			l.atEntry = l.atEntry || b.number == 0
			for _, prev := range b.prev {
				if prev.liveStamp == i+1 {
					continue
				}
				prev.liveStamp = i + 1
				l.reach(starts[prev.number+1] - 1)
				if _, sets := slices.BinarySearchFunc(l.setBy, prev, byNumber); !sets {
					work = append(work, prev)
				}
			}
		}
	}
	return lives
}

func byNumber(a, b *basicBlock) int { return cmp.Compare(a.number, b.number) }

// rowSupply hands out rows that are not yet in use.
//
// Lanes in different device functions share a frame, each in its own column. But a predicate keeps all lanes'
// bits in lane 0's column. So in a shared frame every eighth row is for predicates, and for nothing else.
type rowSupply struct {
	shared     bool
	next, rows int // the first row that no value has, and the number that the frame needs
	predicates int
}

func (s *rowSupply) take(kind regKind) (row int) {
	const period = 8
	size := 1 + int(truth(kind == wide))
	if s.shared && kind == predicate {
		row = period * s.predicates
		s.predicates++
	} else {
		for s.shared && (s.next%period == 0 || s.next%period+size > period) {
			s.next++
		}
		row = s.next
		s.next += size
	}
	s.rows = max(s.rows, row+size)
	return row
}

// handOvers finds the copies that are the last use of one register and the first of another. The second
// inherits the first's row, so the copy need not run.
func handOvers(blocks []*basicBlock, lives []lifetime) (inherits map[int]int, handedOver []bool) {
	inherits, handedOver = map[int]int{}, make([]bool, len(lives))
	position := 0
	for _, b := range blocks {
		for i := range b.code {
			if in := &b.code[i]; in.copies && !in.guarded {
				from, to := in.src[0].virtual(), in.dst[0].virtual()
				if lives[from].from < position && lives[from].to == position && lives[to].from == position {
					inherits[to], handedOver[from] = from, true
				}
			}
			position++
		}
	}
	return inherits, handedOver
}

// allocateRegisters replaces virtual registers with rows by a linear scan, and gives the number of rows,
// and the registers that some path reads before they are set.
func allocateRegisters(blocks []*basicBlock, kinds []regKind, sharedFrame bool) (rows int, unset []reg) {
	lives := lifetimes(blocks, len(kinds))
	var byStart []int
	for i := range lives {
		if lives[i].used {
			byStart = append(byStart, i)
		}
	}
	byEnd := slices.Clone(byStart)
	slices.SortFunc(byStart, func(a, b int) int { return cmp.Compare(lives[a].from, lives[b].from) })
	slices.SortFunc(byEnd, func(a, b int) int { return cmp.Compare(lives[a].to, lives[b].to) })

	inherits, handedOver := handOvers(blocks, lives)
	rowOf, supply := make([]int, len(kinds)), rowSupply{shared: sharedFrame}
	var free [predicate + 1][]int
	for _, v := range byStart {
		for ; lives[byEnd[0]].to < lives[v].from; byEnd = byEnd[1:] {
			if dead := byEnd[0]; !handedOver[dead] {
				free[kinds[dead]] = append(free[kinds[dead]], rowOf[dead])
			}
		}
		if from, ok := inherits[v]; ok {
			rowOf[v] = rowOf[from]
		} else if pool := &free[kinds[v]]; len(*pool) > 0 {
			rowOf[v], *pool = (*pool)[len(*pool)-1], (*pool)[:len(*pool)-1]
		} else {
			rowOf[v] = supply.take(kinds[v])
		}
		if lives[v].atEntry {
			unset = append(unset, reg{at: uint32(rowOf[v]) * rowBytes, bank: frameBank, kind: kinds[v]})
		}
	}

	place := func(r *reg) {
		if r.bank == frameBank {
			r.at = uint32(rowOf[r.virtual()])*rowBytes + r.at%virtualBytes
		}
	}
	for _, b := range blocks {
		for i := range b.code {
			b.code[i].place(place)
		}
	}
	return supply.rows, unset
}

func (in *instr) place(place func(*reg)) {
	place(&in.guard)
	for i := range in.dst {
		place(&in.dst[i])
		in.d = in.dst[0]
	}
	quick := []*reg{&in.a, &in.b, &in.c}
	for i := range in.src {
		if place(&in.src[i]); i < len(quick) {
			*quick[i] = in.src[i]
		}
	}
}
