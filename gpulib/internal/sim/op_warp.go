package sim

import (
	"slices"

	"github.com/warpbook/warpbook/gpulib/internal/ptx"
)

func init() {
	define("shfl", decodeShuffle)
	define("vote", decodeVote)
	define("match", decodeMatch)
	define("redux", decodeReduce)
	define("activemask", func(d *decoder) {
		d.arity(1)
		d.activeMask(d.write(d.arg(0), d.typ()))
	})
	define("elect", func(d *decoder) {
		d.since(90)
		d.require(d.has("sync"))
		d.exchange(func(_ *warp, group uint32, _ *[3]row, out *[2]row) {
			for l := range eachLane(group) {
				out[0][l], out[1][l] = uint32(firstLane(group)), uint32(truth(l == firstLane(group)))
			}
		}, d.results(u32), d.read(d.arg(1), u32))
	})
}

const exchangeCost = 30 // steps

// exchange computes up to two results for a group of lanes from what they all offer. The lanes may
// have come to it by different instructions of the same opcode.
type exchange func(w *warp, group uint32, in *[3]row, out *[2]row)

func (d *decoder) exchange(f exchange, dst []reg, members reg, src ...reg) {
	in := d.emit(exchangeCost, nil, dst, append([]reg{members}, src...)...)
	in.flow, in.exchange = exchanging, f
}

var everyLaneAll = splat(allLanes)

// offer makes the running path wait in an exchange, unless the whole warp is in it already.
func (w *warp) offer(in *instr) (done bool) {
	for i, r := range in.src {
		if values := w.spread(r, &w.spare[0]); w.lanes == allLanes {
			w.offers[i] = *values
		} else {
			blend(&w.offers[i], values, w.lanes)
		}
	}
	if w.lanes == allLanes && w.offers[0] == everyLaneAll {
		out := (*[2]row)(w.spare[:])
		in.exchange(w, allLanes, (*[3]row)(w.offers[1:]), out)
		for i, r := range in.dst {
			w.assign(r, &out[i], allLanes)
		}
		w.pc++
		return true
	}
	w.state = inExchange
	w.park(w.path)
	w.settleExchanges()
	return false
}

// settleExchanges carries out every exchange that all its live members have reached.
func (w *warp) settleExchanges() {
	var tried uint32
	for i := 0; i < len(w.parked); {
		p := w.parked[i]
		if p.state != inExchange || p.lanes&^tried == 0 {
			i++
			continue
		}
		in, members := &w.program.code[p.pc], w.offers[0][firstLane(p.lanes&^tried)]
		var group uint32
		for _, q := range w.parked {
			if q.state == inExchange && w.program.code[q.pc].source.Op == in.source.Op {
				for l := range eachLane(q.lanes) {
					group |= uint32(truth(w.offers[0][l] == members)) << l
				}
			}
		}
		if tried |= group; members&w.live&^group == 0 {
			w.resume(p)
			w.finishExchange(in.exchange, group)
			i = 0
		}
	}
}

func (w *warp) finishExchange(f exchange, group uint32) {
	out := (*[2]row)(w.spare[:])
	f(w, group, (*[3]row)(w.offers[1:]), out)
	for {
		i := slices.IndexFunc(w.parked, func(p path) bool { return p.state == inExchange && p.lanes&group != 0 })
		if i < 0 {
			return
		}
		p := w.unpark(i)
		w.resume(p)
		for j, r := range w.program.code[p.pc].dst {
			w.assign(r, &out[j], p.lanes&group)
		}
		w.park(path{p.pc + 1, p.lanes & group, p.stack, ready})
		if p.lanes &^= group; p.lanes != 0 {
			w.park(p)
		}
	}
}

func syncWarp(w *warp, group uint32, _ *[3]row, _ *[2]row) {
	for _, f := range w.on.syncWarp {
		f(w, group)
	}
}

func (d *decoder) activeMask(dst reg) {
	d.emit(1, func(w *warp, in *instr) { w.setAll(in.d, uint64(w.mask)) }, []reg{dst})
}

// members takes .sync and the mask that then follows the other operands. The forms from before
// Volta have neither, and work on the lanes that happen to be there.
func (d *decoder) members(operands int) reg {
	if d.has("sync") {
		d.arity(operands + 1)
		return d.read(d.arg(operands), u32)
	}
	d.arity(operands)
	r := d.temp(narrow)
	d.activeMask(r)
	return r
}

// results decodes a destination d or d|p.
func (d *decoder) results(t typ) []reg {
	if o := d.arg(0); o.Kind == ptx.Pair {
		return []reg{d.write(o.List[0], t), d.write(o.List[1], pred)}
	}
	return []reg{d.write(d.arg(0), t)}
}

func decodeShuffle(d *decoder) {
	mode := d.mustBe("up", "down", "bfly", "idx")
	indexed, flip := -uint32(truth(mode == "idx")), -uint32(truth(mode == "bfly"))
	pattern := shufflePattern{indexed: indexed, flip: flip, step: uint32(truth(mode == "down") - truth(mode == "up"))}
	d.require(d.typ().bits == 32)
	d.exchange(func(w *warp, group uint32, in *[3]row, out *[2]row) {
		shuffle(out, &w.shuffled, in, &pattern)
		if group != allLanes {
			for l := range eachLane(group) {
				out[0][l] &= -(group >> w.shuffled[l] & 1) // what a lane outside the group gives is undefined
			}
		}
		for _, f := range w.on.shuffle {
			f(w, group, &w.shuffled, &out[0])
		}
	}, d.results(u32), d.members(4), d.read(d.arg(1), u32), d.read(d.arg(2), u32), d.read(d.arg(3), u32))
}

func decodeVote(d *decoder) {
	mode := d.mustBe("all", "any", "uni", "ballot")
	d.exchange(func(_ *warp, group uint32, in *[3]row, out *[2]row) {
		var yes uint32
		for l := range eachLane(group) {
			yes |= in[0][l] << l
		}
		if mode != "ballot" {
			yes = uint32(truth(mode == "any" && yes != 0 || mode != "any" && yes == group || mode == "uni" && yes == 0))
		}
		broadcast(&out[0], yes, group)
	}, []reg{d.write(d.arg(0), d.typ())}, d.members(2), d.read(d.arg(1), pred))
}

func decodeMatch(d *decoder) {
	d.since(70)
	all, t := d.mustBe("any", "all") == "all", d.typ()
	value := d.read(d.arg(1), t)
	d.exchange(func(_ *warp, group uint32, in *[3]row, out *[2]row) {
		for l := range eachLane(group) {
			var same uint32
			for k := range eachLane(group) {
				same |= uint32(truth(in[0][k] == in[0][l] && in[1][k] == in[1][l])) << k
			}
			if all && same != group {
				same = 0
			}
			out[0][l], out[1][l] = same, uint32(truth(same == group))
		}
	}, d.results(u32), d.members(2), value.low(), value.high())
	d.out[len(d.out)-1].cost *= 5
}

func decodeReduce(d *decoder) {
	d.since(80)
	t, n := d.integerType()
	d.require(t.bits == 32)
	f := combine(d.mustBe("add", "min", "max", "and", "or", "xor"), n)
	d.exchange(func(_ *warp, group uint32, in *[3]row, out *[2]row) {
		total := uint64(in[0][firstLane(group)])
		for l := range eachLane(group & (group - 1)) {
			total = f(total, uint64(in[0][l]), 0, 0)
		}
		broadcast(&out[0], uint32(total), group)
	}, []reg{d.write(d.arg(0), t)}, d.members(2), d.read(d.arg(1), t))
}
