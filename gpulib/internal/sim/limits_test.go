package sim_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/warpbook/warpbook/gpulib"
	. "github.com/warpbook/warpbook/gpulib/internal/gputest"
)

func TestLimitsCanBeSet(t *testing.T) {
	long := sound{body: "for (int j = 0; j < 100000; j++) *(volatile int*)(out + i) += 1;", threads: 32, blocks: 4}
	run := func() error {
		dev := Open(t, "sim")
		return Must(dev.Kernel(long.source(), "k"))(t).Launch(long.shape(), Upload(t, dev, make([]int32, 128)...))
	}
	t.Setenv("WARPBOOK_SIM_STEPS", "100000")
	Fails(t, run(), "100,000 steps", "WARPBOOK_SIM_STEPS")
	t.Setenv("WARPBOOK_SIM_STEPS", "3e6") // enough for each block, though not for all together
	OK(t, run())

	t.Setenv("WARPBOOK_SIM_MEMORY", "64MiB")
	dev := Open(t, "sim")
	_, err := gpulib.Alloc[byte](dev, 64<<20+1)
	Fails(t, err, "out of device memory", "64 MiB")

	for _, variable := range []string{"WARPBOOK_SIM_MEMORY", "WARPBOOK_SIM_STEPS"} {
		for _, bad := range []string{"many", "-1", "0", "NaN"} {
			t.Setenv(variable, bad)
			_, err := gpulib.Open(gpulib.Use("sim"))
			Fails(t, err, variable, bad)
		}
	}
}

func TestLargeLaunchesAreSampled(t *testing.T) {
	t.Setenv("WARPBOOK_SIM_MEMORY", "64MiB") // so 1 MiB is inspected whole
	t.Setenv("WARPBOOK_SIM_STEPS", "1e6")
	dev := Open(t, "sim")
	const n = 5<<20 - 1
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(i)
	}
	big := Upload(t, dev, values...)
	inspect := func(body string, shape gpulib.Shape, b *gpulib.Buffer[int32]) *gpulib.Report {
		return Must(Must(dev.Kernel(sound{body: body}.source(), "k"))(t).Inspect(shape, b))(t)
	}
	r := inspect("assert(i == 5242879 || out[i] == i);\nout[i] = 1;", gpulib.Cover(n, 256), big)
	if len(r.Findings) != 1 || r.Findings[0].Element != "out[5242879]" || r.SampledBlocks != 256 || r.Total.GlobalRequests != 2*8*256 {
		t.Errorf("a missing guard gives %v", r)
	}
	Fails(t, fmt.Errorf("%v", r), "256 of its 20480 blocks")
	if r := inspect("if (i > 4000000) out[1] = 1;", gpulib.Cover(n, 1), big); len(r.Findings) != 1 || r.Findings[0].Threads[1].Block.X <= 4000000 {
		t.Errorf("a race between late blocks gives %v", r)
	}
	if r := inspect("while (atomicCAS(out, i, i + 1) != i) {}", gpulib.Cover(1000, 1), big); r.Findings != nil || r.SampledBlocks == 0 {
		t.Errorf("blocks that wait for each other give %v", r)
	}
	if r := inspect("out[i] = 1;", gpulib.Cover(4096, 64), Must(big.Slice(0, 1<<18))(t)); r.SampledBlocks != 0 {
		t.Errorf("a launch that fits gives %v", r)
	}
	huge := gpulib.Shape{Grid: gpulib.Dim{X: 1 << 30, Y: 1 << 10}, Block: gpulib.Dim{X: 1024}}
	if r := inspect("if (blockIdx.y == 1023) out[-1] = 1;", huge, Upload[int32](t, dev, 0)); len(r.Findings) != 1 || r.SampledBlocks != 64 {
		t.Errorf("a huge grid gives %v", r)
	}
}

func TestASampleIsAllOfAShortLaunchAndTheEndsOfALongOne(t *testing.T) {
	dev := Open(t, "sim")
	const body = "int sum = 0;\nif (blockIdx.x == gridDim.x / 2) for (int j = 0; j < 50000; j++) sum += j ^ i;\nout[i] = sum;"
	k := Must(dev.Kernel(sound{body: body}.source(), "k"))(t)
	for blocks, sampled := range map[int]bool{4: false, 4096: true} {
		out := Upload(t, dev, make([]int32, 32*blocks-1)...)
		r := Must(k.InspectSample(gpulib.Cover(32*blocks, 32), out))(t)
		if len(r.Findings) != 1 || (r.SampledBlocks != 0) != sampled {
			t.Errorf("a missing guard in %d blocks gives %v", blocks, r)
		}
	}
}

// The report is the same on any number of cores, for sound launches and for faulty ones.
func TestInspectIsTheSameOnAllCores(t *testing.T) {
	dev := Open(t, "sim")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for body, faults := range map[string]int{
		`__shared__ int s[64]; s[t] = t; __syncthreads(); for (int j = 0; j < 20; j++) out[i] += s[(t * j) % 64]; if (t == 0) printf("%d ", i);`: 0,
		"out[i] = 1; if (t < 5 && blockIdx.x % 7 == 3) out[i + 64] = 2;":                                                                         1,
		"if (i == 0) out[0] = 1; if (i == 8191) out[1] = out[0];":                                                                                1,
		"if (i % 8191 == 0) out[0] = out[0];":                                                                                                    1, // only the unoptimised code writes
		"int v; if (i != 5000) v = 1; out[i + (i == 8191)] = v;":                                                                                 2,
		"out[1 + atomicAdd(out, 1) % 2 * 32] == 7 && printf(\"!\");":                                                                             0,
		"if (t >= 40) return; out[i] = __shfl_down_sync(~0u, t, 8);":                                                                             1,
	} {
		k, out := Must(dev.Kernel(sound{body: body}.source(), "k"))(t), Must(Upload(t, dev, make([]int32, 8225)...).Slice(33, 8225))(t)
		var reports []*gpulib.Report
		for _, cores := range []int{1, 4} {
			runtime.GOMAXPROCS(cores)
			reports = append(reports, Must(k.Inspect(gpulib.Cover(8192, 64), out))(t))
		}
		if !reflect.DeepEqual(reports[0], reports[1]) || len(reports[0].Findings) != faults {
			t.Errorf("%s\nwant %d findings; on one core:\n%v\non four:\n%v", body, faults, reports[0], reports[1])
		}
	}
}

func TestConstantAndLocalMemoryAreCounted(t *testing.T) {
	dev := Open(t, "sim")
	const fills = "int a[32]; for (int j = 0; j < 32; j++) a[j] = out[j] + j;\n" // 32 words of 4 sectors
	for body, want := range map[string][2]int{
		"out[i] = taps[*out];":          {1, 0},
		"out[i] = taps[t % 5];":         {5, 0},
		"out[i] = taps[t] + taps[t/2];": {32 + 16, 0},
		fills + "out[i] = a[*out];":     {0, 128 + 4},
		fills + "out[i] = a[t];":        {0, 128 + 32},
		fills + "out[i] = a[t % 2];":    {0, 128 + 8},
		"out[i] = twice(t);":            {0, 0},
	} {
		c := sound{before: "__constant__ int taps[32]; __device__ __noinline__ int twice(int x) { return 2 * x; }", body: body, threads: 32}
		r := Must(Must(dev.Kernel(c.source(), "k"))(t).Inspect(c.shape(), Upload(t, dev, make([]int32, 32)...)))(t)
		if got := [2]int{r.Total.ConstantPasses, r.Total.LocalSectors}; got != want {
			t.Errorf("%s has %v constant passes and local sectors, want %v", body, got, want)
		}
		if text := r.String(); strings.Contains(text, "constant passes") != (want[0] > 0) || strings.Contains(text, "local sectors") != (want[1] > 0) {
			t.Errorf("the report has the wrong columns:\n%s", text)
		}
	}
}

func TestGridSyncNeedsItsLaunch(t *testing.T) {
	dev, c := Open(t, "sim"), soundKernels["grid sync"]
	k, shape := Must(dev.Kernel(c.source(), "k"))(t), c.shape()
	out := Must(gpulib.Alloc[int32](dev, 1<<16))(t)
	shape.Grid.X = 257
	Fails(t, k.Launch(shape, out), "257", "256 fit")
	shape.Grid.X = 256
	OK(t, k.Launch(shape, out))
	shape.Cooperative = false
	Fails(t, k.Launch(shape, out), "Cooperative")
}

// Inspect's clocks must not make a lock or a counter cost the square of the number of threads.
func TestInspectGrowsInStep(t *testing.T) {
	dev := Open(t, "sim")
	for name, c := range map[string]sound{
		"lock":    {body: soundKernels["spin lock inside a warp"].body, threads: 2},
		"counter": {body: "out[i + 1] = 1; __threadfence(); __syncthreads(); if (t == 0) atomicAdd(out, 1); __syncthreads();", threads: 32},
	} {
		k := Must(dev.Kernel(c.source(), "k"))(t)
		allocated := func(blocks int) float64 {
			c.blocks = blocks
			out := Upload(t, dev, make([]int32, 32*blocks+1)...)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			if findings := Must(k.Inspect(c.shape(), out))(t).Findings; findings != nil {
				t.Error(findings)
			}
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		allocated(1) // compiles
		if growth := allocated(2000) / allocated(200); growth > 15 {
			t.Errorf("%s: ten times the blocks allocate %.0f times the memory", name, growth)
		}
	}
}

// A notebook interrupts a cell by sending SIGINT to its process.
func TestInterruptEndsALaunch(t *testing.T) {
	const child = "WARPBOOK_TEST_ENDLESS"
	if os.Getenv(child) != "" {
		k := Must(Open(t, "sim").Kernel("__global__ void k() { for (;;) {} }", "k"))(t)
		fmt.Println("launching")
		t.Fatal(k.Launch(gpulib.Cover(4096, 64)))
	}
	// A shell starts background jobs with SIGINT ignored, and children inherit that unless it is handled here.
	handled := make(chan os.Signal, 1)
	signal.Notify(handled, os.Interrupt)
	defer signal.Stop(handled)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1", "WARPBOOK_SIM_STEPS=2e9")
	out := Must(cmd.StdoutPipe())(t)
	OK(t, cmd.Start())
	Must(bufio.NewReader(out).ReadString('\n'))(t)
	time.Sleep(100 * time.Millisecond)
	OK(t, cmd.Process.Signal(os.Interrupt))
	Fails(t, cmd.Wait(), "signal: interrupt")
}
