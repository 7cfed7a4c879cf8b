package model

import (
	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Settings is what the options of a model's Load come to.
type Settings struct {
	Precision ops.Precision // never empty after Configure
	Portable  bool          // see the option
	Unchained bool          // see the option
}

// Option is a trailing argument of a model's Load.
type Option func(*Settings)

// Precision chooses "fp16", "tf32" or "fp32" or, for a language model, "int8" or "int4". The default is fp16,
// or fp32 on a card without tensor cores.
func Precision(p ops.Precision) Option { return func(s *Settings) { s.Precision = p } }

// Portable runs the model as a card of compute capability 8.6 would: no launch overlaps the one before it,
// and no kernel uses wgmma. It shows what a newer card's speed owes to those.
func Portable() Option { return func(s *Settings) { s.Portable = true } }

// Unchained has a language model launch a kernel for each step of decoding, and not one for the whole token.
// It shows what the launches cost.
func Unchained() Option { return func(s *Settings) { s.Unchained = true } }

// Configure applies the options and checks them against the device.
func Configure(dev *gpulib.Device, opts ...Option) (s Settings, err error) {
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	s.Precision, err = s.Precision.For(dev)
	return s, err
}
