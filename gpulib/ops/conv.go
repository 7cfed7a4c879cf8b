package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warpbook/warpbook/gpulib"
)

// Images is the size of a batch of feature maps.
type Images struct {
	Batch, Channels, Height, Width int // its sizes; in memory the channels come last
}

// Len is the number of values.
func (im Images) Len() int { return im.Batch * im.Channels * im.Height * im.Width }

// Conv is the geometry of a convolution. kernels/conv/conv.cuh gives the layouts.
type Conv struct {
	In, Out          Images // Out.Channels is the number of filters
	Rows, Cols       int    // of a filter, at most 15
	StrideY, StrideX int    // how far the filter moves
	PadY, PadX       int    // above and to the left; Out's size decides how far the filter goes
	ReLU             bool   // is the last step, in place of the operands' Formulas
}

// Operands are those of a convolution or a linear layer: Out = Formulas(Weight times In + Bias, Other).
type Operands struct {
	In, Weight gpulib.Memory // Weight has the kit's element type
	Bias       gpulib.Memory // floats; may be nil
	Other, Out gpulib.Memory // of one shape and type, the kit's or float; Other may be nil
	Formulas   Fusion        // the last step

	// The rest are for Conv and Stem, and may be left out.
	Shortcut *Shortcut // is added to the sums, in place of Other
	Waits    bool      // the kernel never starts before the previous one has ended
	// Planes, for Stem, says that In is that many planes of floats for each image, as PyTorch has it. At a StrideX of 1
	// a pack holds two pixels of them, and at 2 it holds one.
	Planes int
}

// Shortcut is a second convolution with the same outputs. It needs tensor cores.
type Shortcut struct {
	Conv
	In, Weight, Bias gpulib.Memory // as in Operands
}

func withReLU(relu bool, otherwise Fusion) Fusion {
	if relu {
		return Fuse(0, Builtin("relu"))
	}
	return otherwise.orElse(unchanged)
}

// convSizes is struct Conv of conv.cuh.
type convSizes struct {
	Batch, Height, Width, Channels int32
	Filters, Rows, Cols            int32
	StrideY, StrideX, PadY, PadX   int32
	OutHeight, OutWidth            int32
}

func (c Conv) sizes() convSizes {
	return convSizes{
		int32(c.In.Batch), int32(c.In.Height), int32(c.In.Width), int32(c.In.Channels),
		int32(c.Out.Channels), int32(c.Rows), int32(c.Cols),
		int32(c.StrideY), int32(c.StrideX), int32(c.PadY), int32(c.PadX),
		int32(c.Out.Height), int32(c.Out.Width),
	}
}

func (c Conv) pixels() int { return c.Out.Batch * c.Out.Height * c.Out.Width }
func (c Conv) depth() int  { return c.Rows * c.Cols * c.In.Channels }

// Large reports that the layer takes far longer than a launch, so that it may be better off with its blocks
// placed on an empty card than with an early start.
func (c Conv) Large() bool { return float64(c.pixels())*float64(c.Out.Channels*c.depth()) >= 5e8 }

// holds checks that a buffer has room for the images, and that their pixels are whole packs.
func holds(b gpulib.Memory, im Images, pack int) error {
	switch {
	case min(im.Batch, im.Channels, im.Height, im.Width) < 1:
		return fmt.Errorf("images of size %+v are empty", im)
	case im.Channels%pack != 0:
		return fmt.Errorf("%d channels are not a multiple of %d; pad them with zeros", im.Channels, pack)
	case im.Len() > mostElements:
		return fmt.Errorf("images of size %+v hold over 2^30 values; use a smaller batch", im)
	case lengthOf(b) < im.Len():
		return fmt.Errorf("a buffer is too small for images of size %+v", im)
	}
	return nil
}

// checkConv checks the operands, of which o.Out is to hold images of the size out.
func (k *Kit) checkConv(c Conv, o Operands, out Images) error {
	pack := k.Element().Pack()
	if max(c.Rows, c.Cols) > 15 || min(c.StrideY, c.StrideX) < 1 || min(c.PadY, c.PadX) < 0 || c.In.Batch != c.Out.Batch {
		return fmt.Errorf("cannot run the convolution %+v: it needs filters of at most 15x15, strides from 1, padding from 0, and one batch size", c)
	}
	in := holds(o.In, c.In, pack)
	if o.Planes > 0 {
		in = holds(o.In, Images{c.In.Batch, o.Planes, c.In.Height, c.In.Width * 2 / c.StrideX}, 1)
	}
	if s := o.Shortcut; s != nil {
		if s.Out != c.Out || o.Other != nil || !k.onTensorCores() {
			return fmt.Errorf("cannot add the shortcut %+v: it needs tensor cores, the outputs of %+v, and no Other", s.Conv, c)
		}
		in = errors.Join(in, k.checkConv(s.Conv, Operands{In: s.In, Weight: s.Weight, Bias: s.Bias, Out: o.Out}, out))
	}
	err := errors.Join(in, holds(o.Out, out, pack), holds(o.Weight, Images{c.Out.Channels, c.In.Channels, c.Rows, c.Cols}, pack))
	if o.Bias != nil {
		err = errors.Join(err, holds(o.Bias, Images{1, c.Out.Channels, 1, 1}, 1))
	}
	if o.Other != nil {
		err = errors.Join(err, holds(o.Other, c.Out, pack))
	}
	return err
}

// convCall prepares a rung whose template takes these sizes, and which takes more after the usual arguments.
func (k *Kit) convCall(file, function string, sizes []any, shape gpulib.Shape, c Conv, o Operands, more ...any) (Calls, error) {
	instance := Instance{file, function, slices.Concat([]any{k.Element()}, sizes, []any{withReLU(c.ReLU, o.Formulas), elementOf(o.Out)})}
	shape.Overlap = shape.Overlap && !o.Waits
	return k.Call(instance, shape, append([]any{c.sizes(), o.In, o.Weight, o.Bias, o.Other, o.Out, o.Formulas.Learned}, more...)...)
}

func (k *Kit) onTensorCores() bool { return k.precision != FP32 && capability(k.dev) >= 75 }

// onHopper reports that the kit may use wgmma.
func (k *Kit) onHopper() bool { return k.precision == FP16 && capability(k.dev) == 90 && !k.portable }

// GainsByShortcut reports whether a convolution with filters of that size is faster with a Shortcut than beside it.
// Only rung 4 takes one, and on mma larger filters lose more by leaving rung 5.
func (k *Kit) GainsByShortcut(size int) bool { return k.onTensorCores() && size == 1 || k.onHopper() }

// Conv prepares the fastest rung for the precision and the card. On a GPU, the first use of a geometry
// times the tilings on the given operands and stream, which overwrites o.Out.
func (k *Kit) Conv(s *gpulib.Stream, c Conv, o Operands) (Calls, error) {
	if o.Planes != 0 {
		return nil, errors.New("only Stem reads planes of floats")
	}
	if err := k.checkConv(c, o, c.Out); err != nil {
		return nil, err
	}
	switch {
	case k.onHopper():
		return k.tuned(s, c, slices.Concat(tensorTiles, stripTiles, hopperTiles), o)
	case k.onTensorCores():
		return k.tuned(s, c, slices.Concat(tensorTiles, stripTiles), o)
	case k.precision == FP32:
		return k.tuned(s, c, slices.Concat(plainTiles, laneTiles), o)
	}
	return k.tuned(s, c, plainTiles, o)
}

func (k *Kit) convRung(s *gpulib.Stream, rung int, c Conv, o Operands) (Calls, error) {
	if err := k.checkConv(c, o, c.Out); err != nil {
		return nil, err
	}
	if needs := map[bool]int{true: 75, false: 80}[k.precision == FP16]; rung >= 3 && capability(k.dev) < needs {
		return nil, fmt.Errorf("convolution rung %d needs the tensor cores of compute capability %d.%d; use rung 2", rung, needs/10, needs%10)
	}
	switch rung {
	case 1:
		return k.convCall("conv/1_direct.cu", "conv_direct", nil, gpulib.Cover(c.Out.Len(), 256), c, o)
	case 2:
		return k.tuned(s, c, plainTiles, o)
	case 3:
		blocks := convTile{Pixels: 64, Filters: 64}.count(c)
		return k.convCall("conv/3_tensor_cores.cu", "conv_tensor_cores", nil, gpulib.Shape{Grid: xy(blocks, 1), Block: xy(128, 1)}, c, o)
	case 4:
		return k.tuned(s, c, tensorTiles, o)
	case 5:
		if len(k.tilings(c, stripTiles)) == 0 {
			return nil, fmt.Errorf("convolution rung 5 cannot run %+v: it needs 3x3 filters with strides and padding of 1, and room for a few rows of the image in shared memory; use rung 4", c)
		}
		return k.tuned(s, c, stripTiles, o)
	}
	return nil, fmt.Errorf("convolution has rungs 1 to 5, not %d", rung)
}
