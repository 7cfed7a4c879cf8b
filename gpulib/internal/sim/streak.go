package sim

// Most instructions are direct, and come many in a row. Stepping through instrs, which are large, costs
// more than running them, so a whole warp runs each such streak from a compact copy.

// directOp is what a direct instruction needs to run.
type directOp struct {
	vector     vectorOp
	d, a, b, c reg
}

// streak is the direct instructions from one on, up to the next that is not direct, is hooked or has a fusion.
type streak struct {
	length, cost int32
	from, to     int32 // in the program's directOps
}

// works reports whether an instruction has a directOp. A copy of a row to itself needs none.
func (in *instr) works() bool { return in.direct && (!in.copies || in.d != in.a) }

func directOps(code []instr) (ops []directOp) {
	for pc := range code {
		if in := &code[pc]; in.works() {
			ops = append(ops, directOp{in.vector, in.d, in.a, in.b, in.c})
		}
	}
	return ops
}

// findStreaks gives the streak at each instruction. hooks may be nil.
func (p *program) findStreaks(hooks [][]hook) []streak {
	streaks, at := make([]streak, len(p.code)), int32(len(p.directOps))
	rest := streak{to: at}
	for pc := len(p.code) - 1; pc >= 0; pc-- {
		in := &p.code[pc]
		at -= int32(truth(in.works()))
		// Unoptimised code is full of jumps to the next instruction, where a whole warp has nobody to meet.
		idles := in.flow == jump && !in.guarded && int(in.target) == pc+1
		if (in.direct || idles) && (hooks == nil || len(hooks[pc]) == 0) {
			streaks[pc] = streak{rest.length + 1, rest.cost + in.cost, at, rest.to}
		}
		if rest = streaks[pc]; rest.length == 0 || in.fused && hooks == nil {
			rest = streak{to: at}
		}
	}
	return streaks
}

func (w *warp) runStreak(s *streak) {
	ops := w.program.directOps[s.from:s.to]
	w.pc, w.steps = w.pc+s.length, w.steps+int64(s.cost)
	for i := range ops {
		op := &ops[i]
		op.vector(w.row(op.d), w.row(op.a), w.row(op.b), w.row(op.c))
	}
}
