package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warpbook/warpbook/internal/home"
)

const ownPrograms = "testdata/own"

// anywhere is warpbook for a command that runs outside the source tree, as an installed copy can.
func anywhere(args ...string) *exec.Cmd { return with(warpbook(args...), "WARPBOOK_SOURCE="+checkout) }

// outcome runs a command to its end, whatever its status.
func outcome(t *testing.T, cmd *exec.Cmd) (stdout, stderr string, status int) {
	t.Helper()
	var out, said bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &said
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	lacks(t, said.String(), "goroutine ", "bug in Warpbook", "(site ")
	return out.String(), said.String(), cmd.ProcessState.ExitCode()
}

// hasCUDA12 reports whether the user's own toolkit is of that version.
func hasCUDA12(t *testing.T) bool {
	said, _, _ := outcome(t, warpbook("doctor"))
	return strings.Contains(said, "nvcc 12")
}

// The answers of the run_ programs were recorded on an H100. They run on a GPU if there is one.
func TestWholePrograms(t *testing.T) {
	var cases map[string]struct {
		Args          []string
		Stdin, Stdout string
		Exit          int
		Lines         []int
		Error         [][]string
	}
	if err := json.Unmarshal([]byte(read("testdata/programs/expected.json")), &cases); err != nil {
		t.Fatal(err)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args, dir := []string{"cuda"}, filepath.Join("testdata/programs", name)
			if c.Error != nil {
				args = append(args, "--check")
			}
			for _, path := range must(filepath.Glob(dir + "/*.cu")) {
				args = append(args, filepath.Base(path))
			}
			cmd := in(dir, anywhere(slices.Concat(args, []string{"--"}, c.Args)...))
			cmd.Stdin = strings.NewReader(c.Stdin)
			stdout, stderr, status := outcome(t, cmd)
			if c.Error == nil && (stdout != c.Stdout || status != c.Exit) || c.Error != nil && status == 0 {
				t.Errorf("it printed %q and exited with %d:\n%s", stdout, status, stderr)
			}
			if c.Error != nil && !slices.ContainsFunc(c.Lines, func(line int) bool { return strings.Contains(stderr, fmt.Sprintf("main.cu:%d: error", line)) }) {
				t.Errorf("none of the lines %v is named:\n%s", c.Lines, stderr)
			}
			for _, words := range c.Error {
				if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(stderr), word) }) {
					t.Errorf("none of %q is in:\n%s", words, stderr)
				}
			}
		})
	}
}

func TestEachBugIsOneFindingOnItsLine(t *testing.T) {
	t.Parallel()
	marks, found := regexp.MustCompile(`(bug_\w+): ([^;\n]*)`), 0
	for _, file := range []string{"bugs.cu", "bugs.cuh"} {
		for i, line := range strings.Split(read(filepath.Join(ownPrograms, file)), "\n") {
			for _, m := range marks.FindAllStringSubmatch(line, -1) {
				found++
				_, stderr, status := outcome(t, in(ownPrograms, warpbook("cuda", "--check", "bugs.cu", "--", m[1])))
				if status == 0 || strings.Count(stderr, "error: ") != 1 || !strings.Contains("\n"+stderr, fmt.Sprintf("\n%s:%d: error: ", file, i+1)) {
					t.Errorf("%s, on line %d, exited with %d:\n%s", m[1], i+1, status, stderr)
				}
				has(t, strings.Replace(stderr, line, "", 1), strings.Split(m[2], ", ")...) // the quoted line has the words too
				lacks(t, stderr, "Zero on", "nil ", "SharedBytes")
			}
		}
	}
	if want := strings.Count(read(filepath.Join(ownPrograms, "bugs.cu")), "BUG(bug_"); found != want {
		t.Errorf("%d of the %d bugs are marked", found, want)
	}
}

func TestSoundProgramsHaveNoFindings(t *testing.T) {
	for _, name := range []string{"sound", "libraries"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// libraries.cu needs C++17, as CUB does, whatever a course asks for.
			stdout, stderr, status := outcome(t, in(ownPrograms, warpbook("cuda", "--check", name+".cu", "-std=c++14")))
			if name == "sound" && hasCUDA12(t) { // which has a code of its own for a bad shape
				stdout = strings.ReplaceAll(stdout, "InvalidConfiguration", "InvalidValue")
			}
			if want := read(filepath.Join(ownPrograms, name+".txt")); stdout != want || status != 0 {
				t.Errorf("it exited with %d, and printed\n%s\nand not\n%s\n%s", status, stdout, want, stderr)
			}
			if name != "sound" {
				return
			}
			stdout, stderr, status = outcome(t, in(ownPrograms, warpbook("cuda", "--check", "sound.cu", "-std=c++14", "--", "-sticky")))
			if stdout != read(filepath.Join(ownPrograms, "sticky.txt")) || status != 1 {
				t.Errorf("after a fault it exited with %d, and printed\n%s%s", status, stdout, stderr)
			}
			stdout, stderr, status = outcome(t, in(ownPrograms, warpbook("cuda", "--check", "sound.cu", "-std=c++14", "--", "-habits")))
			if stdout != "new input: 55\ncleared output: 5\n!!!! in place: 9\nnew texels: 0\nflags: -9 1\nvotes: 132\nlocal: 400, device: 1\n" || status != 0 {
				t.Errorf("with a lab's habits it exited with %d, and printed\n%s%s", status, stdout, stderr)
			}
			has(t, stderr, "7 of the 28 launches did not have to run", "fetches bytes that nothing wrote, from byte 128 of the 256 bytes")
		})
	}
}

func TestACoursesMakefile(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my lab")
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(ownPrograms, "lab"))); err != nil {
		t.Fatal(err)
	}
	passes(t, in(dir, anywhere("exec", "make", "-j2")))
	has(t, passes(t, in(dir, anywhere("exec", "./lab", "values.csv"))), "CUDA_ERROR_INVALID_CONTEXT 34\n")
	has(t, passes(t, in(dir, anywhere("exec", "--check", "./lab", "values.csv"))), "CUDA_ERROR_INVALID_CONTEXT 34\n")
	has(t, passes(t, in(dir, exec.Command("./separate"))), "second 14\nfirst 42\n")
	has(t, fails(t, in(dir, anywhere("exec", "lab"))), "write ./lab")

	write(t, filepath.Join(dir, "Makefile"), "CC = /usr/local/cuda-9.2/bin/nvcc\nall:\n\t$(CC) --version\n")
	has(t, fails(t, in(dir, anywhere("exec", "make"))), "warpbook exec make CC=nvcc")
	has(t, passes(t, in(dir, anywhere("exec", "make", "CC=nvcc"))), "Cuda compilation tools")
}

func TestBuildsFollowTheirFilesAndExplainThemselves(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cuda := func(args ...string) *exec.Cmd {
		return in(dir, anywhere(append([]string{"cuda", "--check"}, args...)...))
	}
	// As a Windows editor saves it.
	write(t, filepath.Join(dir, "a b.cpp"), "\uFEFF#include <stdio.h>\r\n#include \"n.h\"\r\nint main() { printf(\"%d\", N * BY); }\r\n")
	for _, step := range []struct{ n, by, want string }{{"1", "2", "2"}, {"3", "2", "6"}, {"3", "5", "15"}, {"3", "5", "15"}} {
		write(t, filepath.Join(dir, "n.h"), "#define N "+step.n+"\n")
		if got := passes(t, cuda("a b.cpp", "n.h", "-D", "BY="+step.by, "-lcublas")); got != step.want {
			t.Errorf("%v printed %q", step, got)
		}
	}
	has(t, fails(t, cuda("a b.cpp")), "a b.cpp:3", "BY")
	has(t, fails(t, cuda("a b.cpp", "values.csv")), "no file values.csv", "after --")
	has(t, fails(t, cuda("-O2")), "name the program's source files")
	has(t, fails(t, cuda(write(t, filepath.Join(dir, "$(id).cu"), ""))), "rename it")
	has(t, fails(t, cuda(write(t, filepath.Join(dir, "blas.cpp"),
		"extern \"C\" int cublasCreate_v2(void*);\nint main() { return cublasCreate_v2(0); }"))), "cuBLAS needs a GPU", "cublasCreate")
	has(t, fails(t, cuda(write(t, filepath.Join(dir, "dnn.cpp"),
		"#include <cudnn.h>\nint main() { cudnnHandle_t h; return cudnnCreate(&h); }"))), "cuDNN needs a GPU")
	has(t, fails(t, with(cuda("a b.cpp"), "PATH="+dir)), "g++", "apt install")
}

// running lists the processes that have a folder as their current one.
func running(dir string) (commands []string) {
	for _, process := range must(filepath.Glob("/proc/[0-9]*")) {
		if cwd, _ := os.Readlink(process + "/cwd"); cwd == dir {
			line, _ := os.ReadFile(process + "/cmdline")
			commands = append(commands, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return commands
}

const endless = `#include <stdio.h>
__global__ void spin(volatile int* x) { while (*x == 0) continue; }
int main() {
    int* x;
    cudaMalloc(&x, 4);
    cudaMemset(x, 0, 4);
    puts("spinning");
    fclose(fopen("started", "w"));
    spin<<<1, 1>>>(x);
}`

func TestNoProcessOutlivesAProgram(t *testing.T) {
	t.Parallel()
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	write(t, filepath.Join(dir, "main.cu"), endless)
	started := func() bool { return os.Remove(filepath.Join(dir, "started")) == nil }
	compiling := func() bool { return strings.Contains(strings.Join(running(dir), " "), "cc1plus") }
	for _, c := range []struct {
		once   func() bool
		signal syscall.Signal
	}{{compiling, syscall.SIGKILL}, {started, syscall.SIGKILL}, {started, syscall.SIGINT}} {
		cmd := with(in(dir, anywhere("cuda", "--check", "main.cu")), "WARPBOOK_SIM_STEPS=1e18")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the moment to stop it", c.once)
		if err := stop(cmd, c.signal); err == nil {
			t.Error("it ended well")
		}
		eventually(t, "its processes to end", func() bool { return running(dir) == nil })
	}
}

const sumCell = `%%cuda --check -DSCALE=3 -- 32 "the sum"
#include <cstdio>
#include <cstdlib>
__global__ void add(int* sum) { atomicAdd(sum, SCALE * threadIdx.x); }
int main(int, char** argv) {
    int* sum;
    cudaMallocManaged(&sum, 4);
    add<<<1, atoi(argv[1])>>>(sum);
    cudaDeviceSynchronize();
    printf("%s is %d\n", argv[2], *sum);
    fprintf(fopen("sum.csv", "w"), "%d", *sum);
}`

func TestCUDACellsBesideGoCells(t *testing.T) {
	t.Parallel()
	const reader = "import (\"github.com/warpbook/warpbook/cell\"; \"github.com/warpbook/warpbook/gpulib/program\")\n%%\n" +
		"r := cell.Must(program.Last())\n"
	dir := t.TempDir()
	path := write(t, filepath.Join(dir, "good.ipynb"), notebook(sumCell,
		reader+`l := r.Launches[0]
fmt.Println("read:", string(cell.Must(os.ReadFile("sum.csv"))), l.Kernel, l.Line, l.Total.GlobalRequests, len(l.Requests), len(r.Remarks), r.Output)
fmt.Println("weighed:", l.Resources.Registers > 0 && l.Resources.Registers < 32, l.Traffic.L2Sectors > 0, l.Bound.Limits[0].By)`,
		"tag:raises-exception\n"+strings.Replace(sumCell, "cudaDeviceSynchronize();", "", 1),
		reader+`fmt.Println("found:", r.Findings[0].Kind, r.Findings[0].File, r.Findings[0].Line, r.ExitStatus)`))
	said := fails(t, warpbook("run", "--save", path,
		write(t, filepath.Join(dir, "compile.ipynb"), notebook("%%cuda\r\nint main() {\r\n  return oops;\r\n}")),
		write(t, filepath.Join(dir, "status.ipynb"), notebook("%%cuda\nint main() { return 3; }"))))
	has(t, said, "good.ipynb passed", `cell.cu(3): error: identifier "oops"`, "exit status 3")
	has(t, read(path), "the sum is 1488", "read: 1488 add 8 1 1 1 the sum is 1488", "weighed: true true too few warps", "found: missing-wait cell.cu 10 1", "cell.cu:10: error", "   10 |     printf")
}

// The stand-in driver runs nothing, so NVIDIA's runtime refuses every launch.
func TestOnAGPUProgramsLinkNVIDIAsRuntime(t *testing.T) {
	t.Parallel()
	headers := must(filepath.Glob(filepath.Join(home.Venv(), "lib/python3*/site-packages/nvidia/cuda_runtime/include")))[0]
	onCard := func(capability string, args ...string) *exec.Cmd {
		driver := t.TempDir()
		passes(t, exec.Command("cc", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-I", headers, "-o", driver+"/libcuda.so.1",
			filepath.Join(checkout, "gpulib/internal/cuda/testdata/driver.c")))
		return with(in("testdata/programs/bug_launch_never_checked", warpbook(args...)), "WARPBOOK_DEVICE=", "LD_LIBRARY_PATH="+driver, "FAKE_CC="+capability)
	}
	built := filepath.Join(t.TempDir(), "program")
	has(t, fails(t, onCard("86", "cuda", "main.cu", "-o", built)), "main.cu:9: error: the launch failed", "the GPU answered")
	checked := fails(t, warpbook("exec", "--check", built))
	has(t, checked, "main.cu:9: error: the launch failed")
	lacks(t, checked, "the GPU answered")
	if !hasCUDA12(t) { // which serves an old card
		has(t, fails(t, onCard("61", "cuda", "main.cu")), "using the simulator", "6.1", "CUDA 12.9", "main.cu:9: error")
	}
}

func TestOnARealGPULibrariesRunAndALaunchFails(t *testing.T) {
	skipWithoutGPU(t)
	if got := passes(t, in(ownPrograms, warpbook("cuda", "nvidias.cu"))); got != "10 10 11 6\n" {
		t.Errorf("cuBLAS, cuFFT, NPP and cuDNN gave %q", got)
	}
	has(t, fails(t, in("testdata/programs/bug_launch_never_checked", warpbook("cuda", "main.cu"))), "main.cu:9: error: the launch failed", "the GPU answered")
}
