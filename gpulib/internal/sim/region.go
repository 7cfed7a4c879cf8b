package sim

import (
	"fmt"
	"unsafe"

	"github.com/dustin/go-humanize"

	"github.com/warpbook/warpbook/gpulib/internal/device"
)

// Every allocation has a window of addresses to itself, far wider than an int index can reach. So
// an address says which buffer it was made from even when it is out of bounds.
const windowBits = 36

const (
	sharedWindow = 1 + iota
	localWindow
	paramWindow
	codeWindow // function pointers
	firstAllocation

	// Inspect's copies lie from here up, clear of any address that a program may have put in a buffer.
	firstCopy = 1 << 25

	// A pointer to one local variable carries that variable's number in its window, from here up.
	firstLocalVariable = 1 << 26
)

// Shared and local addresses have 32 bits. They are cut in the same way into slots: one for each
// shared array, and one for each depth of call.
const slotBits = 22

const (
	maxAllocation = 1<<32 - 256 // offsets have 32 bits
	unwrittenByte = 0xff        // reads as NaN or -1, so that relying on fresh memory shows
)

func windowOf(addr uint64) uint64 { return (addr + 1<<(windowBits-1)) >> windowBits }

func slotOf(addr uint64) int { return int((uint32(addr) + 1<<(slotBits-1)) >> slotBits) }

type space uint8

const (
	generic space = iota
	global
	shared
	local
	constant
	param
)

// region is a stretch of memory that an access must stay inside: a buffer, a variable or a shared array.
type region struct {
	space space
	start uint64 // its generic address
	size  int
	data  []byte // for local memory, that of all 32 lanes
	label

	stride int // local memory only: bytes from one lane's copy to the next

	// A view, or a further name for dynamic shared memory, is a part of another region.
	parent *region
	skew   int // where it starts in that

	// What an allocation remembers from one launch to the next:
	written written
	uses    [][]use // for each timeline, in order, the work that the host has not waited for
	hosts   bool    // the host can address it

	// Under Inspect:
	scratch  bool // see inGroupScratch
	shadow   *shadow
	onlyRead bool // so a try on all cores expects, and it keeps no history of the reads
}

// whole gives the region that r is a part of, or else r.
func (r *region) whole() *region {
	if r.parent != nil {
		return r.parent
	}
	return r
}

// label is what the source calls a region.
type label struct {
	name string
	elem int   // bytes in an element; 0 when unknown
	dims []int // nil when unknown, empty for a scalar

	padding []bool // see ptx.SourceVar
}

// pads reports whether a byte is one that sound code reads unwritten, as in copying a struct.
func (l *label) pads(offset int) bool { return l.padding != nil && l.padding[offset%len(l.padding)] }

// newBytes gives memory that is aligned for atomics, with room for a whole word at its end.
func newBytes(n int) []byte {
	words := make([]uint64, (n+windowBytes)/8+1) // a fusion reads whole windows
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))[:n]
}

func fill(data []byte, value byte) {
	if len(data) == 0 {
		return
	}
	data[0] = value
	for done := 1; done < len(data); {
		done += copy(data[done:], data[:min(done, 8<<10)])
	}
}

func bytesText[N int | int64](n N) string { return humanize.IBytes(uint64(n)) }

func (s *simulator) allocate(bytes int, value byte) (*region, error) {
	switch {
	case bytes < 0:
		return nil, fmt.Errorf("cannot allocate %d bytes", bytes)
	case bytes > maxAllocation && int64(bytes) <= s.info.Memory:
		return nil, fmt.Errorf("%w: asked for %s, and one buffer on the simulator must be under 4 GiB; split it into smaller ones", device.ErrOutOfMemory, bytesText(bytes))
	case int64(bytes) > s.info.Memory-s.used:
		return nil, fmt.Errorf("%w: asked for %s, which is %s more than is free of the simulator's %s; Free buffers that are done with, or raise %s",
			device.ErrOutOfMemory, bytesText(bytes), bytesText(int64(bytes)-s.info.Memory+s.used), bytesText(s.info.Memory), memoryVariable)
	case s.nextWindow() == firstLocalVariable:
		return nil, fmt.Errorf("the simulator has made its limit of %d allocations; open it again", len(s.regions))
	}
	r := &region{space: global, start: s.nextWindow() << windowBits, size: bytes, data: newBytes(bytes)}
	if value != 0 {
		fill(r.data, value)
	}
	s.regions = append(s.regions, r)
	s.used += int64(bytes)
	return r, nil
}

func (s *simulator) nextWindow() uint64 { return s.firstWindow + uint64(len(s.regions)) }

// release frees an allocation. Its window is never used again, so a stale pointer is always caught.
func (s *simulator) release(r *region) {
	s.regions[windowOf(r.start)-s.firstWindow] = nil
	s.used -= int64(r.size)
}

func (s *simulator) allocation(addr uint64) *region {
	if n := windowOf(addr) - s.firstWindow; n < uint64(len(s.regions)) {
		return s.regions[n]
	}
	return nil
}

// locate finds the allocation that holds a range of bytes.
func (s *simulator) locate(p device.Ptr, bytes int) (r *region, offset int, err error) {
	r = s.allocation(uint64(p))
	if r == nil {
		return nil, 0, fmt.Errorf("%#x is not in allocated device memory", uint64(p))
	}
	offset = int(uint64(p) - r.start)
	if offset < 0 || bytes < 0 || bytes > r.size-offset {
		return nil, 0, fmt.Errorf("%d bytes at offset %d do not fit an allocation of %d bytes", bytes, offset, r.size)
	}
	return r, offset, nil
}
