// Package cutensor calls cuTENSOR, NVIDIA's tensor contractions, on float32 tensors stored by row.
//
// Its bindings are checked against cuTENSOR 2.2's headers and library. On a GPU they were run with 2.9.
package cutensor

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/internal/library"
	"github.com/warpbook/warpbook/gpulib/internal/nvlib"
)

const (
	typeFloat32 = 0  // CUTENSOR_R_32F
	identity    = 1  // CUTENSOR_OP_IDENTITY
	anyAlgo     = -1 // CUTENSOR_ALGO_DEFAULT
	noJIT       = 0  // CUTENSOR_JIT_MODE_NONE
	usualWork   = 2  // CUTENSOR_WORKSPACE_DEFAULT
)

// alignment is what cuTENSOR is promised of each tensor's address, in bytes.
const alignment = 128

type api struct {
	Create   func(h *uintptr) int32    `c:"cutensorCreate"`
	Destroy  func(h uintptr) int32     `c:"cutensorDestroy"`
	Describe func(status int32) string `c:"cutensorGetErrorString"`
	Compute  *uintptr                  `c:"CUTENSOR_COMPUTE_DESC_32F"`

	NewTensor    func(h uintptr, d *uintptr, modes uint32, extents, strides []int64, kind int32, alignment uint32) int32 `c:"cutensorCreateTensorDescriptor"`
	FreeTensor   func(d uintptr) int32                                                                                   `c:"cutensorDestroyTensorDescriptor"`
	NewOperation func(h uintptr, op *uintptr, a uintptr, aModes []int32, aOp int32, b uintptr, bModes []int32, bOp int32,
		c uintptr, cModes []int32, cOp int32, d uintptr, dModes []int32, compute uintptr) int32 `c:"cutensorCreateContraction"`
	FreeOperation  func(op uintptr) int32                                                                                           `c:"cutensorDestroyOperationDescriptor"`
	NewPreference  func(h uintptr, p *uintptr, algo, jit int32) int32                                                               `c:"cutensorCreatePlanPreference"`
	FreePreference func(p uintptr) int32                                                                                            `c:"cutensorDestroyPlanPreference"`
	WorkSize       func(h, op, p uintptr, how int32, size *uint64) int32                                                            `c:"cutensorEstimateWorkspaceSize"`
	NewPlan        func(h uintptr, plan *uintptr, op, p uintptr, size uint64) int32                                                 `c:"cutensorCreatePlan"`
	FreePlan       func(plan uintptr) int32                                                                                         `c:"cutensorDestroyPlan"`
	Contract       func(h, plan uintptr, alpha *float32, a, b uint64, beta *float32, c, d, work, size uint64, stream uintptr) int32 `c:"cutensorContract"`
}

var load = library.Loader[api](nvlib.CuTENSOR)

// tensor lists its indices fastest first, as cuTENSOR takes a packed one.
type tensor struct {
	modes   []int32
	extents []int64
	sizes   []int
}

var einsum = regexp.MustCompile(`^([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]*)$`)

func parse(formula string, extents map[rune]int) (tensors [3]tensor, err error) {
	m := einsum.FindStringSubmatch(strings.ReplaceAll(formula, " ", ""))
	if m == nil {
		return tensors, fmt.Errorf("%q is not a formula such as \"ik,kj->ij\"", formula)
	}
	for i, indices := range m[1:] {
		for _, index := range indices {
			if strings.Count(indices, string(index)) > 1 || strings.Count(m[0], string(index)) < 2 {
				return tensors, fmt.Errorf("index %c must be in two or three of the tensors, and once in each", index)
			}
			if err := library.Sizes(fmt.Sprintf("the extent of index %c", index), extents[index]); err != nil {
				return tensors, err
			}
			t := &tensors[i]
			t.modes, t.extents = append([]int32{index}, t.modes...), append([]int64{int64(extents[index])}, t.extents...)
			t.sizes = append(t.sizes, extents[index])
		}
	}
	return tensors, nil
}

// Contraction is a planned product of two tensors. Calls wait for their result unless it has a stream.
type Contraction struct {
	s            *library.Session[api]
	tensors      [3]tensor
	handle, plan uintptr
	work         *gpulib.Buffer[byte]
}

// New plans a contraction written as for NumPy's einsum, such as "bik,bkj->bij", with the extent of
// each index. Without a GPU or the library, the error is [gpulib.ErrUnavailable].
func New(dev *gpulib.Device, formula string, extents map[rune]int) (*Contraction, error) {
	t, err := parse(formula, extents)
	if err != nil {
		return nil, library.Named("cutensor.New", err)
	}
	s, err := library.Open(dev, "cuTENSOR", load)
	if err != nil {
		return nil, err
	}
	c, a := &Contraction{s: s, tensors: t}, s.API
	var d [3]uintptr
	var operation, preference uintptr
	var size uint64
	describe := func(i int) func() int32 {
		return s.Make(&d[i], func(p *uintptr) int32 {
			return a.NewTensor(c.handle, p, uint32(len(t[i].modes)), t[i].extents, nil, typeFloat32, alignment)
		}, a.FreeTensor)
	}
	err = s.Now("cutensor.New", func(uintptr) error {
		return library.Status(library.Steps(
			s.Make(&c.handle, a.Create, a.Destroy), describe(0), describe(1), describe(2),
			s.Make(&operation, func(p *uintptr) int32 {
				return a.NewOperation(c.handle, p, d[0], t[0].modes, identity, d[1], t[1].modes, identity,
					d[2], t[2].modes, identity, d[2], t[2].modes, *a.Compute)
			}, a.FreeOperation),
			s.Make(&preference, func(p *uintptr) int32 { return a.NewPreference(c.handle, p, anyAlgo, noJIT) }, a.FreePreference),
			func() int32 { return a.WorkSize(c.handle, operation, preference, usualWork, &size) },
			s.Make(&c.plan, func(p *uintptr) int32 { return a.NewPlan(c.handle, p, operation, preference, size) }, a.FreePlan),
		), a.Describe)
	})
	if err == nil {
		c.work, err = s.Scratch(size)
	}
	if err != nil {
		return nil, cmp.Or(err, s.Close())
	}
	return c, nil
}

// SetStream makes later calls queue on s and return at once. With nil they wait again.
func (c *Contraction) SetStream(s *gpulib.Stream) { c.s.SetStream(s) }

// Close releases the contraction.
func (c *Contraction) Close() error { return c.s.Close() }

// Run writes the contraction of a and b to out.
func (c *Contraction) Run(out, a, b *gpulib.Buffer[float32]) error {
	for i, buffer := range []*gpulib.Buffer[float32]{a, b, out} {
		name := [...]string{"a", "b", "out"}[i]
		if err := library.Holds(name, buffer, c.tensors[i].sizes...); err != nil {
			return library.Named("cutensor.Run", err)
		}
		if buffer.Address()%alignment != 0 {
			return fmt.Errorf("cutensor.Run: %s is a view that does not start at a multiple of %d bytes", name, alignment)
		}
	}
	one, zero := float32(1), float32(0)
	return c.s.Run("cutensor.Run", func(stream uintptr) error {
		return library.Status(c.s.API.Contract(c.handle, c.plan, &one, a.Address(), b.Address(), &zero, out.Address(), out.Address(),
			c.work.Address(), uint64(c.work.Len()), stream), c.s.API.Describe)
	}, out, a, b, c.work)
}
