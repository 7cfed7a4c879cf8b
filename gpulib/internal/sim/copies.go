package sim

import (
	"encoding/binary"
	"slices"

	"github.com/warpbook/warpbook/gpulib/internal/device"
	"github.com/warpbook/warpbook/gpulib/internal/ptx"
)

// copies is the memory of an inspected launch.
type copies struct {
	*Inspection
	sim       *simulator
	buffers   []*region           // the copy of each of Buffers
	originals []*region           // each copy again, at the address that it came from
	paddings  [][]bool            // of what each argument points to
	shared    bool                // by several cores
	waiting   map[*byte]*lateCopy // by the start of the copy's data
	err       error               // of a copy that was made while the kernel ran
}

// copyAll copies the buffers and variables, and gives arguments that point to the copies.
func (c *copies) copyAll(m *module) (args [][]byte, err error) {
	regions := make([]*region, len(c.Buffers))
	c.buffers = regions
	for i, b := range c.Buffers {
		if regions[i], err = c.copyBuffer(b); err != nil {
			return nil, err
		}
	}
	for _, p := range c.Pointers { // copying a struct reads its padding, which nothing writes
		if r := regions[p.Buffer]; p.Offset == 0 && p.Arg < len(c.paddings) && r.padding == nil {
			r.padding = c.paddings[p.Arg]
		}
	}
	for _, v := range m.source.Vars {
		// A variable that starts out as an address keeps the one it has here: it may be a function's.
		from, ok := c.Variables[v.Name]
		holdsAddress := slices.ContainsFunc(v.Init, func(o ptx.Operand) bool { return o.Kind == ptx.Name })
		if r := m.memory[v]; ok && r != nil && r.size == from.Bytes && !holdsAddress {
			if err := c.fetch(r, from); err != nil {
				return nil, err
			}
		}
	}
	for _, arg := range c.Launch.Args {
		args = append(args, slices.Clone(arg))
	}
	for _, p := range c.Pointers {
		at := args[p.Arg][p.Offset:]
		binary.LittleEndian.PutUint64(at, binary.LittleEndian.Uint64(at)-uint64(c.Buffers[p.Buffer].Address)+regions[p.Buffer].start)
	}
	return args, nil
}

func (c *copies) copyBuffer(b Buffer) (*region, error) {
	// A view keeps its alignment, on which faults and sectors depend.
	skew := int(b.Address % 256)
	r, err := c.sim.allocate(skew+b.Bytes, 0)
	if err != nil {
		return nil, err
	}
	r.start, r.size, r.data = r.start+uint64(skew), b.Bytes, r.data[skew:]
	r.label = label{name: b.Name, elem: b.ElemSize}
	if origin, ok := c.Origin.(*simulator); ok {
		origin.lendWritten(r, b.Address)
	} else if b.Unwritten {
		r.written.bits = newBitset(r.size)
	}
	return r, c.fetch(r, b)
}

// lendWritten gives the copy of some memory the record of what has been written in it.
func (s *simulator) lendWritten(to *region, p device.Ptr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r, from, err := s.locate(p, to.size); err == nil {
		to.copyWritten(0, r, from, to.size)
	}
}

func (c *copies) fetch(r *region, from Buffer) error {
	r.needShadow()
	original := *r
	original.start = uint64(from.Address)
	if c.originals = append(c.originals, &original); from.Bytes == 0 {
		return nil
	}
	if from.Bytes > lateFrom && !c.shared {
		if c.waiting == nil {
			c.waiting = map[*byte]*lateCopy{}
		}
		c.waiting[&r.data[0]] = &lateCopy{from.Address, newBitset(from.Bytes/chunk + 1)}
		return nil
	}
	return c.Origin.Read(r.data, from.Address)
}

// A large buffer is copied a chunk at a time, when the kernel first touches that chunk.
const (
	lateFrom = 16 << 20
	chunk    = 64 << 10
)

type lateCopy struct {
	from    device.Ptr
	fetched bitset // by chunk
}

func (c *copies) subscribe(on *events) {
	on.onEveryAccess(func(_ *warp, a *access, s *span) {
		r := s.region
		if r.size <= lateFrom || c.waiting[&r.data[0]] == nil {
			return
		}
		late := c.waiting[&r.data[0]]
		for from, to := range s.runs(a.size) {
			for n := late.fetched.next(from/chunk, (to-1)/chunk+1, false); n*chunk < to; n = late.fetched.next(n, (to-1)/chunk+1, false) {
				late.fetched.set(n, n+1)
				if c.err = c.Origin.Read(r.data[n*chunk:min((n+1)*chunk, r.size)], late.from+device.Ptr(n*chunk)); c.err != nil {
					panic(stopped{})
				}
			}
		}
	})
}

// original gives the copy of the memory at an address of the device that the launch came from. A
// kernel meets those in tables of pointers. Memory that is no argument is copied when it is first touched.
func (c *copies) original(addr uint64) *region {
	if c.shared {
		panic(&Finding{}) // the try on all cores ends: nothing here is made for them
	}
	for _, r := range c.originals {
		if addr-r.start < uint64(r.size) {
			return r
		}
	}
	for _, b := range c.Others {
		if addr-uint64(b.Address) < uint64(b.Bytes) {
			if _, c.err = c.copyBuffer(b); c.err != nil {
				panic(stopped{})
			}
			return c.originals[len(c.originals)-1]
		}
	}
	return nil
}
