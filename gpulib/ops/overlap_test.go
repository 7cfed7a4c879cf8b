package ops

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func TestOnlySwitchesThatGainStayOn(t *testing.T) {
	// Being on adds that many microseconds.
	costs := []time.Duration{-3, 20, -1, -2, 5, -4}
	for _, c := range []struct {
		base   time.Duration
		want   []bool
		trials int
	}{
		{300 * time.Microsecond, []bool{true, false, true, true, false, true}, 8},
		{time.Second, []bool{true, true, true, true, true, true}, 3}, // all is noise, and trials are dear
	} {
		trials := 0
		got, err := quickestSwitches(len(costs), func(on []bool) (time.Duration, error) {
			trials++
			took := c.base
			for i, cost := range costs {
				if on[i] {
					took += cost * time.Microsecond
				}
			}
			return took, nil
		})
		if err != nil || !slices.Equal(got, c.want) || trials != c.trials {
			t.Errorf("a pass of %v: %v after %d trials, and %v; want %v after %d", c.base, got, trials, err, c.want, c.trials)
		}
	}
	if _, err := quickestSwitches(3, func([]bool) (time.Duration, error) { return 0, errors.ErrUnsupported }); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a failed trial gave %v", err)
	}
}
