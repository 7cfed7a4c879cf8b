package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/warpbook/warpbook/cmd/warpbook/internal/setup"
)

// torchPython gives an interpreter that has PyTorch and timm.
func torchPython(t *testing.T) string {
	if !setup.HasTorchForCPU() {
		t.Skip("needs PyTorch; run warpbook setup torch-cpu")
	}
	return setup.TorchPython()
}

func TestExportedKernelsAreOperators(t *testing.T) {
	python, folder := torchPython(t), filepath.Join(t.TempDir(), "my ops")
	for _, args := range [][]string{
		{"swish"}, {"swish", "--name", "from_ptx"}, {"gate<double>"}, {"pick", "--no-zeroing"},
		{"row_sum", "--set", "cols=x.shape[-1]", "--set", "total=x.numel()", "--shape", "x.shape[:-1]",
			"--threads", "32 * n", "--block", "32", "--shared", "4 * cols", "--backward-threads", "total", "--backward-shared", "0"},
		{"outer", "--name", "outer_product", "--set", "rows=a.numel()", "--set", "cols=b.numel()", "--require", "a.ndim == 1",
			"--shape", "rows, cols", "--threads", "cols, rows"},
	} {
		has(t, passes(t, warpbook(append([]string{"export", "--out", folder, "-DSCALE=2", "testdata/export/kernels.cu"}, args...)...)), folder)
	}
	operators := func(t *testing.T, class string) {
		passes(t, with(exec.Command(python, "-B", "testdata/export/test_operators.py", class), "PYTHONPATH="+folder))
	}
	t.Run("simulator", func(t *testing.T) { operators(t, "Cpu") })
	t.Run("GPU", func(t *testing.T) {
		skipWithoutGPU(t)
		operators(t, "Cuda")
	})
	t.Run("installed", func(t *testing.T) {
		site := t.TempDir()
		passes(t, exec.Command(python, "-m", "pip", "install", "--no-deps", "--target", site, filepath.Join(folder, "swish")))
		use := "import torch; from swish import swish; print(swish(torch.tensor([3.0]), beta=0).item())"
		has(t, passes(t, with(exec.Command(python, "-c", use), "PYTHONPATH="+site)), "1.5")
	})
}
