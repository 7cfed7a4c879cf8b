package sim

import (
	"fmt"

	"github.com/warpbook/warpbook/gpulib/internal/ptx"
)

const warpSize = 32

const allLanes = 1<<warpSize - 1

// row is a 32-bit register of every lane. A 64-bit register is two rows in a run, the low halves
// first. A predicate is a mask of lanes in a row's first word. The bits of a row above a narrower
// type are unspecified.
type row [warpSize]uint32

const rowBytes = 4 * warpSize

// The banks that rows live in. The zero reg is therefore the constant 0.
const (
	constantBank = iota // immediates and addresses, shared by all warps
	frameBank           // the registers of the running function
	specialBank         // %tid and the like
	scratchBank         // an observer's
)

type regKind uint8

const (
	narrow regKind = iota
	wide
	predicate
)

// reg is a decoded operand. With more than four fields, Go would no longer keep it in registers.
type reg struct {
	at      uint32 // byte offset in the bank; a virtual register counts as two rows until it is allocated
	bank    uint8
	kind    regKind
	negated bool
}

// low and high give the halves of a register. The high half of a narrow one is zero.
func (r reg) low() reg {
	if r.kind == wide {
		r.kind = narrow
	}
	return r
}

func (r reg) high() reg {
	if r.kind != wide {
		return reg{}
	}
	r.at += rowBytes
	return r.low()
}

const virtualBytes = 2 * rowBytes

func (r reg) virtual() int { return int(r.at / virtualBytes) }

// flow says what an instruction does to the path of the lanes that run it.
type flow uint8

const (
	straight   flow = iota
	jump            // to target if the guard holds, else to next
	converged       // runs once all the warp's live lanes are here
	exchanging      // runs once the lanes that its mask names are at such an instruction
	waiting         // at a barrier
	calling
	returning
	exiting
)

// instr is a decoded instruction. One PTX instruction may become several.
type instr struct {
	run        func(*warp, *instr)
	vector     vectorOp
	d, a, b, c reg // dst[0] and src[:3], where the hot paths reach them quickest
	guard      reg
	guarded    bool
	direct     bool // in a whole warp, calling vector on the rows is all there is to do
	fused      bool // it has a fusion
	flow       flow
	cost       int32 // steps
	laneCost   int32 // further steps for every two active lanes
	target     int32
	next       int32

	dst, src     []reg
	load         *access  // of a plain load of whole words
	follows      *inBurst // of a load of one word, after its burst's first
	fusion       *fusion
	multiplyAdds bool // a plain fma.rn.f32
	copies       bool // one 32-bit register to another, in optimised code
	exchange     exchange
	barrier      *barrierUse
	call         *callSite

	// For observers:
	memory  *access // of a load, a store or an atomic
	note    any
	returns returnKind

	source *ptx.Instr
	line   int  // the innermost line in the kernel's own file; 0 when there is none
	first  bool // of those that its PTX instruction became
	flops  int  // per active lane
}

// function is a decoded kernel or device function.
type function struct {
	source *ptx.Func
	entry  int32
	rows   int              // registers
	unset  []reg            // those that some path reads before they are set
	frame  map[*ptx.Var]int // where its parameters and local variables lie in local memory
	size   int              // of the frame, per thread
}

// sharedArray is a __shared__ variable. The first of a program stands for all dynamic shared memory.
type sharedArray struct {
	label
	offset, size int
	dynamic      bool // besides the first, a further name for it
}

// localVariable is a variable in a function's frame, known from debug information.
type localVariable struct {
	label
	offset, size int
}

// program is a kernel with all that it calls, ready to run.
type program struct {
	name      string // as errors give it
	module    *module
	kernel    *function
	functions map[*ptx.Func]*function
	pending   []*function // not decoded yet
	code      []instr
	directOps []directOp
	streaks   []streak // by instruction, for a launch without hooks

	constants  []row
	constantAt map[constantKey]uint32
	specials   []string

	params      map[*ptx.Var]int // offsets of the kernel's parameters
	paramBytes  int
	shared      []sharedArray
	sharedSlot  map[*ptx.Var]int
	staticBytes int
	locals      []localVariable
	polls       int // instructions that may be waiting for another thread

	dynamicNames []string // of the extern __shared__ arrays

	pointerParams []int    // offsets of the parameters that may be pointers
	origins       []uint64 // sets of those; see access.origin

	calleeRows, calleeSize int // the most that any device function needs
}

type constantKey struct {
	value uint64
	kind  regKind
}

const (
	maxLocalBytes = 512 << 10
	maxParamBytes = 32764
	maxShared     = 1 << (slotBits - 2)
)

func (p *program) StaticShared() int { return p.staticBytes }

// decodeError is what the decoder panics with; link recovers it.
type decodeError struct{ error }

func failf(format string, args ...any) { panic(decodeError{fmt.Errorf(format, args...)}) }

func link(m *module, kernel *ptx.Func) (p *program, err error) {
	defer func() {
		if r := recover(); r != nil {
			e, ok := r.(decodeError)
			if !ok {
				panic(r)
			}
			p, err = nil, e.error
		}
	}()
	p = &program{
		name: kernelName(kernel.Name), module: m, functions: map[*ptx.Func]*function{}, constantAt: map[constantKey]uint32{},
		params: map[*ptx.Var]int{}, shared: []sharedArray{{dynamic: true}}, sharedSlot: map[*ptx.Var]int{},
	}
	p.constant(0, wide)
	for _, v := range kernel.Params {
		p.params[v] = reserve(&p.paramBytes, v)
	}
	if p.paramBytes > maxParamBytes {
		failf("the kernel's parameters take %d bytes, and the limit is %d", p.paramBytes, maxParamBytes)
	}
	p.kernel = p.function(kernel)
	for i := 0; i < len(p.pending); i++ {
		f := p.pending[i]
		p.decode(f)
		if f != p.kernel {
			p.calleeRows, p.calleeSize = max(p.calleeRows, f.rows), max(p.calleeSize, f.size)
		}
	}
	p.directOps = directOps(p.code)
	p.streaks = p.findStreaks(nil)
	return p, nil
}

func alignUp(n, to int) int { return (n + to - 1) / to * to }

// reserve appends a variable to a stretch of memory and gives its offset.
func reserve(size *int, v *ptx.Var) int {
	offset := alignUp(*size, v.Align)
	*size = offset + v.Size
	return offset
}

// function lays out a function's frame and queues it for decoding.
func (p *program) function(source *ptx.Func) *function {
	if f := p.functions[source]; f != nil {
		return f
	}
	f := &function{source: source, frame: map[*ptx.Var]int{}}
	add := func(vars []*ptx.Var, space string) {
		for _, v := range vars {
			if v.Space == space {
				f.frame[v] = reserve(&f.size, v)
			}
		}
	}
	if !source.Kernel {
		add(source.Params, "param")
		add(source.Results, "param")
	}
	add(source.Vars, "param")
	// Local arrays come last, so that running off their end leaves the frame.
	f.size = alignUp(f.size, 16)
	add(source.Vars, "local")
	if f.size > maxLocalBytes {
		failf("%s needs %s of local memory per thread, and the limit is %s", source.Name, bytesText(f.size), bytesText(maxLocalBytes))
	}
	p.functions[source] = f
	p.pending = append(p.pending, f)
	return f
}

func (p *program) constant(value uint64, kind regKind) reg {
	key := constantKey{value, kind}
	at, ok := p.constantAt[key]
	if !ok {
		at = uint32(len(p.constants) * rowBytes)
		p.constantAt[key] = at
		p.constants = append(p.constants, splat(uint32(value)))
		if kind == wide {
			p.constants = append(p.constants, splat(uint32(value>>32)))
		}
	}
	return reg{at: at, bank: constantBank, kind: kind}
}

func splat(value uint32) (r row) {
	for i := range r {
		r[i] = value
	}
	return r
}

// sharedAddress gives a shared variable's 32-bit address: its slot, and below that an offset that
// puts it on the banks it would have on a GPU.
func (p *program) sharedAddress(v *ptx.Var) uint64 {
	slot, ok := p.sharedSlot[v]
	switch {
	case ok:
	case v.Extern && v.Size == 0:
		l := p.module.label(v)
		if p.shared[0].name == "" {
			p.shared[0].label = l
		} else if p.module.asWritten && len(p.shared)+2 < 1<<(32-slotBits) {
			slot, p.shared = len(p.shared), append(p.shared, sharedArray{label: l, dynamic: true})
		}
		p.dynamicNames = append(p.dynamicNames, l.name)
	default:
		slot = len(p.shared)
		offset := 0
		for _, other := range p.shared {
			offset = max(offset, alignUp(other.offset+other.size, max(v.Align, 16)))
		}
		if offset+v.Size > maxShared || slot+2 >= 1<<(32-slotBits) {
			failf("the kernel's __shared__ arrays take at least %s, which no block can have", bytesText(offset+v.Size))
		}
		p.shared = append(p.shared, sharedArray{p.module.label(v), offset, v.Size, false})
		if v != reservedShared {
			reserve(&p.staticBytes, v)
		}
	}
	p.sharedSlot[v] = slot
	return p.sharedStart(slot)
}

func (p *program) sharedStart(slot int) uint64 {
	return uint64(slot+1)<<slotBits + uint64(p.shared[slot].offset)
}
