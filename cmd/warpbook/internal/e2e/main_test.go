// Package e2e tests the warpbook command as a user runs it, with real kernels, JupyterLab and
// Chromium. It uses the folders that make build fills, and go test -short skips it.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warpbook/warpbook/gpulib"
)

// checkout is the source tree, and program the command built from it.
var checkout, program string

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped: these tests run notebooks")
		return
	}
	scratch, err := os.MkdirTemp("", "e2e-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if checkout, err = filepath.Abs("../../../.."); err != nil {
		log.Fatal(err)
	}
	program = filepath.Join(scratch, "warpbook")
	if out, err := exec.Command("go", "build", "-o", program, "../..").CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, out)
	}
	// The user's own kernel spec, settings and trusted notebooks stay as they are.
	for _, name := range []string{"JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR"} {
		if err := os.Setenv(name, filepath.Join(scratch, name)); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func skipWithoutGPU(t *testing.T) {
	t.Helper()
	dev := must(gpulib.Open())
	defer func() { _ = dev.Close() }()
	if dev.Info().Simulated {
		t.Skip("needs a GPU")
	}
}

func warpbook(args ...string) *exec.Cmd { return exec.Command(program, args...) }

func with(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Environ(), env...)
	return cmd
}

func in(dir string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = dir
	return cmd
}

// passes returns the standard output of a command that must succeed.
func passes(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// fails returns the standard error of a command that must fail with a message rather than a dump.
func fails(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err == nil {
		t.Fatalf("%v passed:\n%s", cmd, &stderr)
	}
	lacks(t, stderr.String(), "goroutine ", "Traceback")
	return stderr.String()
}

// stop sends a signal to a started command and waits for it, but kills it after a minute.
func stop(cmd *exec.Cmd, signal os.Signal) error {
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	return errors.Join(cmd.Process.Signal(signal), cmd.Wait())
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.3000s", part, text)
		}
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(path string) string { return string(must(os.ReadFile(path))) }

// notebook is a file with the given cells. A cell's first line may be "tag:NAME".
func notebook(sources ...string) string {
	cells := []any{}
	for i, source := range sources {
		metadata := map[string]any{}
		if rest, tagged := strings.CutPrefix(source, "tag:"); tagged {
			var tag string
			tag, source, _ = strings.Cut(rest, "\n")
			metadata["tags"] = []string{tag}
		}
		cells = append(cells, map[string]any{"cell_type": "code", "id": fmt.Sprint("c", i), "metadata": metadata,
			"source": source, "outputs": []any{}, "execution_count": nil})
	}
	return string(must(json.Marshal(map[string]any{"cells": cells, "metadata": map[string]any{}, "nbformat": 4, "nbformat_minor": 5})))
}
