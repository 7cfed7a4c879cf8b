package ops

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/warpbook/warpbook/gpulib"
)

// Call is a kernel with its shape and arguments, ready to be launched, captured or inspected.
type Call struct {
	Kernel *gpulib.Kernel // compiled for these arguments
	Shape  gpulib.Shape   // its grid and blocks
	Args   []any          // in the order of its parameters
}

// Calls run one after another.
type Calls []Call

// Launch queues the calls on the stream.
func (calls Calls) Launch(s *gpulib.Stream) error {
	for _, c := range calls {
		if err := s.Launch(c.Kernel, c.Shape, c.Args...); err != nil {
			return err
		}
	}
	return nil
}

// Time gives what the calls take as part of a graph, with their data in the cache as far as it fits.
// It runs them many times, so they must not read their own output. The simulator gives ErrNoClock.
func (calls Calls) Time(s *gpulib.Stream) (time.Duration, error) {
	// One short kernel is over before an event can time it, so a graph repeats it.
	return calls.timeRepeated(s, 12)
}

func (calls Calls) timeRepeated(s *gpulib.Stream, repeats int) (best time.Duration, err error) {
	const rounds = 2
	graph, err := s.Capture(func() error { return slices.Repeat(calls, repeats).Launch(s) })
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, graph.Close()) }()
	// The first run keeps the card busy while the timed one is queued behind it.
	best = math.MaxInt64
	for range rounds {
		if err := s.Run(graph); err != nil {
			return 0, err
		}
		took, err := timeGraph(s, graph)
		if err != nil {
			return 0, err
		}
		best = min(best, took/time.Duration(repeats))
	}
	return best, nil
}

func timeGraph(s *gpulib.Stream, graph *gpulib.Graph) (took time.Duration, err error) {
	start, err := s.Record()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, start.Close()) }()
	if err := s.Run(graph); err != nil {
		return 0, err
	}
	end, err := s.Record()
	if err != nil {
		return 0, err
	}
	took, err = end.Since(start)
	return took, errors.Join(err, end.Close())
}
