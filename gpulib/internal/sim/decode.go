package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warpbook/warpbook/gpulib/internal/ptx"
)

// opcodes maps the first word of an instruction to what decodes it. The op_ files fill it.
var opcodes = map[string]func(*decoder){}

func define(names string, decode func(*decoder)) {
	for name := range strings.FieldsSeq(names) {
		opcodes[name] = decode
	}
}

// decoder turns one function's PTX into instrs. Whatever decodes an instruction takes the modifiers
// that it understands, and any left over make the instruction unknown.
type decoder struct {
	*program
	fn       *function
	out      []instr
	regs     map[regKey]reg
	kinds    []regKind          // of each virtual register
	lineages map[regKey]lineage // in the kernel itself
	carry    reg                // the flag of add.cc and its kin

	// The instruction in hand.
	index   int // in the function's body
	in      *ptx.Instr
	name    string
	mods    []string
	types   []typ
	guard   reg
	guarded bool
}

type regKey struct {
	v      *ptx.Var
	number int
}

func (p *program) decode(f *function) {
	d := &decoder{program: p, fn: f, regs: map[regKey]reg{}}
	d.carry = d.temp(narrow)
	body := f.source.Body
	if f == p.kernel && !p.module.inspected {
		d.lineages = p.traceLineages(f.source)
	}
	starts := make([]int32, len(body)+1)
	for i := range body {
		d.index, starts[i] = i, int32(len(d.out))
		if s := p.module.stepping; s != nil {
			d.markBefore(s, i)
			d.instructionOrRefusal(&body[i])
			d.markAfter(s, i)
		} else if p.module.asWritten {
			d.instructionOrRefusal(&body[i])
		} else {
			d.instruction(&body[i])
		}
		if last := len(d.out) - 1; p.module.source.Debug && last >= int(starts[i]) {
			d.out[last].returns = returnKindAt(body, i)
		}
	}
	starts[len(body)] = int32(len(d.out))
	d.instruction(&ptx.Instr{Op: "ret"})
	for i := range d.out {
		if in := &d.out[i]; in.flow == jump {
			in.target = starts[in.target]
		} else {
			in.direct = in.vector != nil && !in.guarded && in.d.kind != predicate
		}
	}
	blocks := orderBlocks(splitBlocks(d.out))
	for _, b := range blocks {
		findBursts(b.code)
	}
	f.rows, f.unset = allocateRegisters(blocks, d.kinds, f != p.kernel)
	f.entry = int32(len(p.code))
	p.code = appendBlocks(p.code, blocks)
	fuse(p.code[f.entry:])
}

// instructionOrRefusal puts off the error of an instruction until a thread reaches it. Unoptimised code
// keeps branches that are never taken, such as those for other cards.
func (d *decoder) instructionOrRefusal(in *ptx.Instr) {
	start := len(d.out)
	defer func() {
		switch r := recover().(type) {
		case nil:
		case decodeError:
			d.out = d.out[:start]
			d.emit(1, func(*warp, *instr) { panic(&Finding{Summary: r.Error(), refusal: true}) }, nil)
		default:
			panic(r)
		}
	}()
	d.instruction(in)
}

func (d *decoder) instruction(in *ptx.Instr) {
	words := strings.Split(in.Op, ".")
	d.in, d.name, d.mods, d.types, d.guarded = in, words[0], nil, nil, false
	for _, word := range words[1:] {
		if t, ok := types[word]; ok {
			d.types = append(d.types, t)
		} else {
			d.mods = append(d.mods, word)
		}
	}
	d.guard = reg{}
	if in.Guard != nil {
		d.guard, d.guarded = d.read(*in.Guard, pred), true
	}
	decode := opcodes[d.name]
	if decode == nil {
		d.unknown()
	}
	start := len(d.out)
	decode(d)
	if len(d.mods) > 0 {
		d.unknown()
	}
	if start < len(d.out) {
		d.out[start].first = true
	}
}

func (d *decoder) where() string {
	if line := d.ownLine(d.in.Loc); line != 0 {
		return fmt.Sprintf("line %d", line)
	}
	return fmt.Sprintf("PTX line %d", d.in.Line)
}

func (d *decoder) fail(format string, args ...any) {
	failf("%s: %s: %s", d.where(), d.in.Op, fmt.Sprintf(format, args...))
}

func (d *decoder) unknown() {
	failf("%s: the simulator does not know the instruction %s; docs/simulator.md lists what it leaves out", d.where(), d.in.Op)
}

// require makes the instruction unknown unless ok.
func (d *decoder) require(ok bool) {
	if !ok {
		d.unknown()
	}
}

// since refuses an instruction that the simulated card would not have.
func (d *decoder) since(capability int) {
	if have := d.module.sim.capability(); have < capability {
		d.fail("this needs compute capability %d.%d, and the simulator stands in for %d.%d", capability/10, capability%10, have/10, have%10)
	}
}

// has takes a modifier if it is there.
func (d *decoder) has(mod string) bool {
	i := slices.Index(d.mods, mod)
	if i >= 0 {
		d.mods = slices.Delete(d.mods, i, i+1)
	}
	return i >= 0
}

// oneOf takes the first modifier that is among the choices, and gives "" if there is none.
func (d *decoder) oneOf(choices ...string) string {
	for _, mod := range d.mods {
		if slices.Contains(choices, mod) {
			d.has(mod)
			return mod
		}
	}
	return ""
}

// mustBe is oneOf for a modifier that cannot be left out.
func (d *decoder) mustBe(choices ...string) string {
	mod := d.oneOf(choices...)
	d.require(mod != "")
	return mod
}

// typ gives the type of an instruction that has exactly one.
func (d *decoder) typ() typ {
	d.require(len(d.types) == 1 && d.types[0].bits <= 64)
	return d.types[0]
}

func (d *decoder) twoTypes() (to, from typ) {
	d.require(len(d.types) == 2 && d.types[0].bits <= 64 && d.types[1].bits <= 64)
	return d.types[0], d.types[1]
}

func (d *decoder) arity(n int) {
	if len(d.in.Args) != n {
		d.fail("expected %d operands, found %d", n, len(d.in.Args))
	}
}

func (d *decoder) arg(i int) ptx.Operand {
	if i >= len(d.in.Args) {
		d.fail("expected at least %d operands, found %d", i+1, len(d.in.Args))
	}
	return d.in.Args[i]
}

// literal gives an operand that must be a whole number.
func (d *decoder) literal(i int) int {
	if d.arg(i).Kind != ptx.Int {
		d.fail("operand %d must be a number", i+1)
	}
	return int(d.arg(i).Value)
}

// elements gives the members of a vector operand; a lone operand is a vector of one.
func (d *decoder) elements(o ptx.Operand, n int) []ptx.Operand {
	list := o.List
	if o.Kind != ptx.Vector {
		list = []ptx.Operand{o}
	}
	if len(list) != n {
		d.fail("expected a vector of %d, found %d", n, len(list))
	}
	return list
}

func (d *decoder) temp(kind regKind) reg {
	d.kinds = append(d.kinds, kind)
	return reg{at: uint32(len(d.kinds)-1) * virtualBytes, bank: frameBank, kind: kind}
}

func (d *decoder) register(o ptx.Operand) (reg, bool) {
	v, number := d.in.Scope.Var(o.Name)
	if v == nil || v.Space != "reg" {
		return reg{}, false
	}
	if v.Size > 8 || v.Size != ptx.TypeSize(v.Type) {
		d.fail("the simulator has no 128-bit registers such as %s", o.Name)
	}
	r, ok := d.regs[regKey{v, number}]
	if !ok {
		r = d.temp(types[v.Type].kind())
		d.regs[regKey{v, number}] = r
	}
	return r, true
}

// fit checks that a register can hold the type. It may be wider, as for ld, st and cvt.
func (d *decoder) fit(r reg, t typ, name string) reg {
	if (r.kind == predicate) != (t.kind() == predicate) || t.kind() == wide && r.kind != wide {
		d.fail("%s cannot hold a .%s", name, t.name)
	}
	return r
}

// read decodes a source operand.
func (d *decoder) read(o ptx.Operand, t typ) reg {
	switch o.Kind {
	case ptx.Int, ptx.Float32, ptx.Float64:
		return d.constant(t.immediate(o), t.kind())
	case ptx.Name:
	case ptx.Vector:
		return d.read(d.elements(o, 1)[0], t)
	default:
		d.fail("expected a register or a number")
	}
	r, ok := d.register(o)
	if !ok {
		r, ok = d.special(o.Name)
	}
	if !ok {
		r, _ = d.symbol(o)
	} else if o.Value != 0 {
		d.fail("a register takes no offset here")
	}
	r.negated = o.Negated
	return d.fit(r, t, o.Name)
}

// write decodes a destination operand.
func (d *decoder) write(o ptx.Operand, t typ) reg {
	if o.Kind == ptx.Vector {
		return d.write(d.elements(o, 1)[0], t)
	}
	if o.Kind == ptx.Name && o.Name == "_" {
		return d.temp(t.kind())
	}
	r, ok := d.register(o)
	if !ok || o.Kind != ptx.Name {
		d.fail("the result must go to a declared register, and %q is none", o.Name)
	}
	return d.fit(r, t, o.Name)
}

// symbol gives the address of a variable or function, and the space that the address is in.
func (d *decoder) symbol(o ptx.Operand) (reg, space) {
	fixed := func(addr uint64) reg { return d.constant(addr+uint64(o.Value), wide) }
	v, _ := d.in.Scope.Var(o.Name)
	if v == nil {
		addr, ok := d.module.funcAddress(o.Name)
		if !ok {
			d.fail("%s is not declared", o.Name)
		}
		return fixed(addr), generic
	}
	if r := d.module.memory[v]; r != nil {
		return fixed(r.start), r.space
	}
	if offset, ok := d.params[v]; ok {
		return fixed(paramWindow<<windowBits + uint64(offset)), param
	}
	if v.Space == "shared" {
		return fixed(d.sharedAddress(v)), shared
	}
	offset, ok := d.fn.frame[v]
	if !ok {
		d.fail("%s has no address", o.Name)
	}
	return d.frameAddress(offset + int(o.Value)), local
}

// emit appends an instruction under the guard in hand.
func (d *decoder) emit(cost int, run func(*warp, *instr), dst []reg, src ...reg) *instr {
	d.out = append(d.out, instr{
		run: run, cost: int32(cost), dst: slices.Clone(dst), src: slices.Clone(src),
		guard: d.guard, guarded: d.guarded, source: d.in, line: d.ownLine(d.in.Loc),
	})
	return &d.out[len(d.out)-1]
}

// lanewise decodes an instruction of the usual form: a result, then sources of the given types.
func (d *decoder) lanewise(f scalarOp, result typ, sources ...typ) *instr {
	d.arity(1 + len(sources))
	src := make([]reg, len(sources))
	for i, t := range sources {
		src[i] = d.read(d.arg(i+1), t)
	}
	dst, key := d.write(d.arg(0), result), d.in.Op
	if dst.kind != result.kind() {
		key = ""
	}
	return d.apply(key, f, dst, src...)
}

// apply emits f, or the vector form of the opcode key if there is one.
func (d *decoder) apply(key string, f scalarOp, dst reg, src ...reg) *instr {
	negated := slices.ContainsFunc(src, func(r reg) bool { return r.negated })
	if v := vectorOps[key]; v != nil && !negated {
		in := d.emit(vectorCost(key), vectorRunners[dst.kind], []reg{dst}, src...)
		in.vector, in.multiplyAdds = v, key == "fma.rn.f32"
		return in
	}
	in := d.emit(scalarCost, f.run, []reg{dst}, src...)
	in.laneCost = 1
	return in
}

func (d *decoder) move(dst, src reg) {
	key := "mov.b32"
	if dst.kind != narrow {
		key = map[regKind]string{wide: "mov.b64", predicate: "mov.pred"}[dst.kind]
	}
	if dst.kind == wide && src.kind == narrow {
		key = "cvt.u64.u32"
	}
	in := d.apply(key, func(a, _, _, _ uint64) uint64 { return a }, dst, src)
	whole := func(r reg) bool { return r.bank == frameBank && d.kinds[r.virtual()] == narrow }
	in.copies = whole(dst) && whole(src) && !d.module.asWritten
}
