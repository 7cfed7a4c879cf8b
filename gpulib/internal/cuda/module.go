package cuda

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/warpbook/warpbook/gpulib/internal/device"
	"github.com/warpbook/warpbook/gpulib/internal/nvlib"
	"github.com/warpbook/warpbook/gpulib/internal/nvrtc"
)

type module struct {
	gpu    *GPU
	handle uintptr
	// symbols are a CUBIN's, and nil for PTX. Asking the driver for one that is not there would count as an
	// error under compute-sanitizer.
	symbols []elf.Symbol
}

func (g *GPU) Load(image []byte) (device.Module, error) {
	m := &module{gpu: g}
	if cubin, err := elf.NewFile(bytes.NewReader(image)); err == nil {
		m.symbols, _ = cubin.Symbols() // the driver says what is wrong with a damaged one
	}
	log := make([]byte, 4096)
	var pin runtime.Pinner // the driver gets the log's address as a number
	pin.Pin(&log[0])
	defer pin.Unpin()
	var r result
	err := g.do(func() result {
		r = g.ModuleLoad(&m.handle, append(slices.Clip(image), 0), 2,
			[]int32{jitErrorLog, jitErrorLogSize}, []uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log))})
		return r
	})
	if err == nil {
		return m, nil
	}
	if text := strings.TrimSpace(nvlib.String(log)); text != "" {
		err = fmt.Errorf("%w: %s", err, text)
	}
	switch {
	case r == errPTXVersion:
		return nil, fmt.Errorf("the PTX is newer than the driver, which is for CUDA %s; compile the source with Kernel, or update the driver: %w", cudaVersion(g.version), err)
	case bytes.HasPrefix(image, []byte("\x7fELF")) && (r == errInvalidImage || r == errNoBinary || r == errInvalidPTX):
		return nil, cmp.Or(CheckCompiler(), err)
	}
	return nil, err
}

// CheckCompiler says what to do if the driver is too old for NVRTC's code. Within one major
// version of CUDA, any driver runs any CUBIN.
func CheckCompiler() error {
	driverMajor, driverMinor, err := Version()
	if err != nil {
		return err
	}
	lib, err := nvrtc.Find()
	if err != nil {
		return err
	}
	major, minor, err := lib.Version()
	if err != nil || major <= driverMajor {
		return err
	}
	return fmt.Errorf("the driver is for CUDA %d.%d, older than NVRTC %d.%d (%s); update the driver, or run `make build` in the Warpbook folder to install NVRTC 12",
		driverMajor, driverMinor, major, minor, lib.Path)
}

func (m *module) Global(name string) (device.Ptr, int, error) {
	if m.symbols != nil && !slices.ContainsFunc(m.symbols, func(s elf.Symbol) bool { return s.Name == name }) {
		return 0, 0, fmt.Errorf("the compiled code has no variable %s", name)
	}
	var p, size uint64
	err := m.gpu.do(func() result { return m.gpu.ModuleGlobal(&p, &size, m.handle, name) })
	return device.Ptr(p), int(size), err
}

func (m *module) Unload() error {
	return m.gpu.do(func() result { return m.gpu.ModuleUnload(m.handle) })
}

// Function is a kernel on a GPU.
type Function struct {
	gpu                      *GPU
	handle                   uintptr
	staticShared, maxThreads int32
	optedIn                  atomic.Bool
}

func (m *module) Function(name string) (device.Function, error) {
	g := m.gpu
	f := &Function{gpu: g}
	err := g.do(func() result {
		if r := g.ModuleFunction(&f.handle, m.handle, name); r != success {
			return r
		}
		return cmp.Or(g.FuncAttribute(&f.staticShared, funcStaticShared, f.handle), g.FuncAttribute(&f.maxThreads, funcMaxThreads, f.handle))
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Function) StaticShared() int { return int(f.staticShared) }
func (f *Function) MaxThreads() int   { return int(f.maxThreads) }

// allowShared lifts the limit of 48 KiB that a kernel has until it asks for more.
func (f *Function) allowShared(dynamic int) result {
	if dynamic+f.StaticShared() <= 48<<10 || f.optedIn.Load() {
		return success
	}
	r := f.gpu.FuncSet(f.handle, funcDynamicShared, int32(f.gpu.info.SharedPerBlock)-f.staticShared)
	f.optedIn.Store(r == success)
	return r
}

// ResidentBlocks is the driver's count of the blocks that fit on one multiprocessor.
func (f *Function) ResidentBlocks(threads, dynamicShared int) (int, error) {
	var n int32
	err := f.gpu.do(func() result {
		if r := f.allowShared(dynamicShared); r != success {
			return r
		}
		return f.gpu.FuncOccupancy(&n, f.handle, int32(threads), uint64(dynamicShared))
	})
	return int(n), err
}
