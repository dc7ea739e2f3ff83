// Package nogpu_test checks what the build tag kiln_nogpu gives.
package nogpu_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const module = "github.com/kiln/kiln"

// goTool runs the go command for Linux, with cgo allowed, as it is by default where there is a C compiler.
func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func TestNothingLoadsALibrary(t *testing.T) {
	imports := goTool(t, "list", "-deps", "-tags", "kiln_nogpu", module+"/runtime/...", module+"/generated/...", module+"/internal/compat")
	for path := range strings.Lines(imports) {
		if strings.Contains(path, "purego") || strings.Contains(path, "runtime/cgo") {
			t.Errorf("the build imports %s", path)
		}
	}
}

// The binary holds output of the first release, and imports package mpi.
func TestBinaryIsStatic(t *testing.T) {
	path := filepath.Join(t.TempDir(), "compat")
	goTool(t, "test", "-c", "-vet=off", "-tags", "kiln_nogpu", "-o", path, module+"/internal/compat")
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
			t.Errorf("the binary has a segment %v", segment.Type)
		}
	}
	if runtime.GOOS != "linux" {
		return
	}
	run := func(pattern string) (string, error) {
		cmd := exec.CommandContext(t.Context(), path, "-test.v", "-test.run", pattern)
		cmd.Env = []string{}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := run("^TestFrozen$/^go"); err != nil || !strings.Contains(out, "PASS: TestFrozen/go") {
		t.Errorf("on the Go loops: %v\n%s", err, out)
	}
	if out, err := run("^TestFrozen$/^vulkan$"); err == nil || !strings.Contains(out, "kiln_nogpu") {
		t.Errorf("naming Vulkan gives %v, want an error that names the tag:\n%s", err, out)
	}
}
