package ops

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/warpbook/warpbook/gpulib"
)

// Kit makes the calls of a model's layers, on the top rung of each ladder. It compiles each kernel
// once, and several goroutines may use it. Its calls share scratch memory, so they must run on one stream.
type Kit struct {
	dev       *gpulib.Device
	asked     Precision
	precision Precision // its arithmetic
	portable  bool
	compiled  sync.Map // instance -> func() (*gpulib.Kernel, error)
	// Compiles share this, and timing has it alone: a busy host would leave gaps between the launches.
	quiet   sync.RWMutex
	tuning  gathering
	partial *gpulib.Buffer[float32]
	arrived *gpulib.Buffer[uint32]
}

// Room for the sums of split convolutions. A layer is split only when it has few tiles.
const partialSums, splitTiles = 2 << 20, 2048

// NewKit checks that the device can compute in p.
func NewKit(dev *gpulib.Device, p Precision) (*Kit, error) {
	p, err := p.For(dev)
	if err != nil {
		return nil, err
	}
	k := &Kit{dev: dev, asked: p, precision: p.Arithmetic()}
	k.tuning.empty.L = new(sync.Mutex)
	if k.partial, err = gpulib.Alloc[float32](dev, partialSums); err != nil {
		return nil, err
	}
	if k.arrived, err = gpulib.Upload(dev, make([]uint32, splitTiles)); err != nil {
		return nil, errors.Join(err, k.partial.Free())
	}
	return k, nil
}

// KeepPortable has the kit use nothing that compute capability 8.6 lacks: no overlapped launches, no wgmma,
// and at most 99 KiB of shared memory. Call it before anything else.
func (k *Kit) KeepPortable() { k.portable = true }

// Close frees the scratch memory.
func (k *Kit) Close() error { return errors.Join(k.partial.Free(), k.arrived.Free()) }

// Device is the one that the calls run on.
func (k *Kit) Device() *gpulib.Device { return k.dev }

// Precision is the one that the kit was made for.
func (k *Kit) Precision() Precision { return k.asked }

// Element is the type that the kernels multiply.
func (k *Kit) Element() Element { return k.precision.Matrices() }

// An Instance names one kernel in package kernels.
type Instance struct {
	File     string // such as "pool/max.cu"
	Function string // such as "max_pool"
	// Arguments are its template's. A Fusion among them is compiled with it.
	Arguments []any
}

// code gives the instance's name, and the source that must follow its file.
func (in Instance) code() (name, more string) {
	name, separator := in.Function, "<"
	for _, argument := range in.Arguments {
		if fusion, ok := argument.(Fusion); ok {
			argument, more = fusion.name, more+fusion.includes+fusion.code
		}
		name, separator = name+separator+fmt.Sprint(argument), ", "
	}
	if len(in.Arguments) > 0 {
		name += ">"
	}
	return name, more
}

// asArgument makes an instance of a struct the template argument of a kernel. Its formulas get a namespace,
// so that they do not meet those of another.
func (in Instance) asArgument(namespace string) (argument Fusion) {
	in.Arguments = slices.Clone(in.Arguments)
	for i, a := range in.Arguments {
		if f, ok := a.(Fusion); ok && f.code != "" {
			argument.includes, argument.code = f.includes, fmt.Sprintf("namespace %s {\n%s}\n", namespace, f.code)
			in.Arguments[i] = namespace + "::" + f.name
		}
	}
	argument.name, _ = in.code()
	return argument
}

func (k *Kit) kernel(in Instance) (*gpulib.Kernel, error) {
	name, more := in.code()
	once, _ := k.compiled.LoadOrStore(name+more, sync.OnceValues(func() (*gpulib.Kernel, error) {
		k.quiet.RLock()
		defer k.quiet.RUnlock()
		return compile(k.dev, in.File, more, name)
	}))
	return once.(func() (*gpulib.Kernel, error))()
}

// Call prepares one launch of any kernel in package kernels.
func (k *Kit) Call(in Instance, shape gpulib.Shape, args ...any) (Calls, error) {
	kernel, err := k.kernel(in)
	if err != nil {
		return nil, err
	}
	shape.Overlap = shape.Overlap && !k.portable
	return Calls{{kernel, shape, args}}, nil
}

// Cover is Call for a kernel that wants a flat grid of threads, and may overlap the one before it.
func (k *Kit) Cover(in Instance, threads int, args ...any) (Calls, error) {
	shape := gpulib.Cover(threads, 256)
	shape.Overlap = true
	return k.Call(in, shape, args...)
}

// Elementwise applies formulas to n values of in, and of other unless that is nil. Their rows are pitch
// long, a multiple of 8, and each of other's serves `repeats` rows of in.
func (k *Kit) Elementwise(f Fusion, in, other, out gpulib.Memory, n, pitch, repeats int) (Calls, error) {
	count, second := 4, elementOf(in)
	if other != nil {
		second = elementOf(other)
	}
	if elementOf(in) == Float16 || second == Float16 || elementOf(out) == Float16 {
		count = 8
	}
	return k.Cover(Instance{"elementwise/elementwise.cu", "elementwise", []any{elementOf(in), second, elementOf(out), count, f.orElse(unchanged)}},
		n/count, in, other, out, f.Learned, n, pitch, repeats)
}

func first(calls Calls, err error) (Call, error) {
	if err != nil {
		return Call{}, err
	}
	return calls[0], nil
}
