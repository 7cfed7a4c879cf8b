package ops

import (
	"fmt"
	"slices"
	"time"

	"github.com/warpbook/warpbook/gpulib"
)

// TuneOverlap takes Shape.Overlap from those calls of a forward pass that lose by it.
//
// A kernel that starts early saves the time of its launch. But its blocks take whatever places are free, and so may
// crowd on some multiprocessors. Which weighs more depends on its neighbours, so the whole pass is timed, with a few
// calls changed at a time. It runs many times, and so must not read its own output.
func (k *Kit) TuneOverlap(s *gpulib.Stream, pass []*Call) (err error) {
	early := slices.DeleteFunc(slices.Clone(pass), func(c *Call) bool { return !c.Shape.Overlap })
	if info := k.dev.Info(); info.Simulated || info.Major < 9 || len(early) == 0 {
		return nil
	}
	var problem []any
	for _, c := range pass {
		problem = append(problem, fmt.Sprint(c.Kernel.Name(), c.Shape))
	}
	set := func(overlap []bool) {
		for i, c := range early {
			c.Shape.Overlap = overlap[i]
		}
	}
	memo, best := newMemo(k.dev, problem...), []bool(nil)
	if !memo.recall(&best) || len(best) != len(early) {
		best, err = quickestSwitches(len(early), func(overlap []bool) (time.Duration, error) {
			set(overlap)
			var calls Calls
			for _, c := range pass {
				calls = append(calls, *c)
			}
			return calls.timeRepeated(s, 1)
		})
		if err != nil {
			return err
		}
		memo.keep(best)
	}
	set(best)
	return nil
}

// quickestSwitches starts from the better of all on and all off, and then keeps each flip that gains. The
// longer a trial takes, the more switches are flipped together.
func quickestSwitches(count int, trial func(on []bool) (time.Duration, error)) ([]bool, error) {
	const allTrials, noise = 100 * time.Millisecond, 1000 // a gain of one part in that is none
	best := slices.Repeat([]bool{true}, count)
	least, err := trial(best)
	flip := func(from, to int) {
		on := slices.Clone(best)
		for i := from; i < to; i++ {
			on[i] = !on[i]
		}
		var took time.Duration
		if took, err = trial(on); err == nil && took < least-least/noise {
			best, least = on, took
		}
	}
	if err == nil {
		flip(0, count)
	}
	together := 1 + int(least*time.Duration(count)/allTrials)
	for from := 0; from < count && err == nil; from += together {
		flip(from, min(from+together, count))
	}
	return best, err
}
