package ops

// ahead is struct Ahead of chain/link.cuh.
type ahead struct {
	Start           uint64
	Each            uint32
	Sectors, Blocks uint16
}

// dealt is an array of `all` bytes. Each block reads some bytes of it, and the next block those that lie `each` further on.
type dealt struct {
	start            uint64
	each, bytes, all int
}

// ahead asks for a part of each block's bytes. A block whose part would pass the array's end asks for nothing.
func (d dealt) ahead(from, to, blocks int) ahead {
	if d.each > 0 {
		blocks = (d.all - to + d.each) / d.each
	}
	return ahead{d.start + uint64(from), uint32(d.each), uint16(min(ceilDiv(to-from, 32), mostSectors)), uint16(blocks)}
}

// bytes is a block's share of the link's matrices.
func (l laidLink) bytes() (sum int) {
	for _, m := range l.matrices {
		sum += m.bytes
	}
	return sum
}

// quota is how many bytes can arrive at a block while the first of the links computes. These are measured.
func quota(links []laidLink) int {
	switch {
	case links[0].matrices == nil: // most blocks have nothing to do during attention
		next := 0
		for _, l := range links[1:min(3, len(links))] {
			next += l.bytes()
		}
		return max(next*3/5>>10, 24) << 10
	case links[0].bytes() > 64<<10:
		return 32 << 10
	}
	return 21 << 10
}

// lookAhead gives the links' entries. Each asks for the next link's vectors, and for its quota of the next
// weights. At most `window` bytes of those wait in a block's cache.
func lookAhead(links []laidLink, window, blocks int) (entries []linkEntry) {
	const matrixSlots = 3
	asked := make([]int, len(links)) // of each of a link's matrices
	for i, l := range links {
		var slots []ahead
		room, left := min(window>>10, 96)<<10, quota(links[i:])
		for k := i + 1; k < len(links) && room > 0; room, k = room-links[k].bytes(), k+1 {
			count := len(links[k].matrices)
			if count == 0 || len(slots)+count > matrixSlots {
				continue
			}
			if end := min(links[k].bytes(), room, count*asked[k]+left, count*(asked[k]+32*mostSectors)) / count; end > asked[k] {
				for _, m := range links[k].matrices {
					slots = append(slots, m.ahead(asked[k], end, blocks))
				}
				left, asked[k] = left-count*(end-asked[k]), end
			}
		}
		for _, next := range links[i+1 : min(i+2, len(links))] {
			for _, v := range next.vectors {
				if v.start != 0 {
					slots = append(slots, v.ahead(0, v.bytes, blocks))
				}
			}
		}
		copy(l.entry.Ahead[:], slots)
		entries = append(entries, l.entry)
	}
	return entries
}
