package spirv_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/spirv"
)

const good, bad = "#version 450\nvoid main() {}\n", "#version 450\nvoid main() { missing(); }\n"

func TestEveryWayGivesTheSameBytes(t *testing.T) {
	want, err := spirv.Compile(t.Context(), good)
	if err != nil {
		t.Fatal(err)
	}
	if want[8] != 0 || bytes.Contains(want, []byte("kiln-spirv")) {
		t.Error("the module names glslang's version or a path")
	}
	sources := map[string]string{"a.spv": good, "b.spv": good}
	if all, err := spirv.CompileAll(t.Context(), sources); err != nil || !bytes.Equal(all["a.spv"], want) || !bytes.Equal(all["b.spv"], want) {
		t.Errorf("CompileAll differs from Compile (error %v)", err)
	}
	sources["unread.spv"] = bad
	files := spirv.Lazy(sources)
	if got, err := files.ReadFile("a.spv"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("Lazy differs from Compile (error %v)", err)
	}
	if _, err := files.ReadFile("c.spv"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading an unknown shader: %v", err)
	}
}

func TestModuleHasNoDebugNames(t *testing.T) {
	module, err := spirv.Compile(t.Context(), "#version 450\nshared int telltale;\nvoid main() { telltale = 1; }\n")
	if err != nil || bytes.Contains(module, []byte("telltale")) {
		t.Errorf("the module names a variable (error %v)", err)
	}
}

func TestUnknownExtension(t *testing.T) {
	_, err := spirv.Lazy(map[string]string{"a.spv": "#version 450\n#extension GL_KILN_future : require\nvoid main() {}\n"}).ReadFile("a.spv")
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "GL_KILN_future") {
		t.Errorf("got %v", err)
	}
	if _, err := spirv.Compile(t.Context(), bad); errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a wrong shader passes for a new one: %v", err)
	}
}

func TestUnknownTarget(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the old glslang is a shell script")
	}
	const old = `#!/bin/sh
case "$*" in *vulkan1.3*) echo "--target-env expected one of" ;; *) echo "extension not supported: GL_NV_cooperative_matrix2" ;; esac
exit 1
`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "glslang"), []byte(old), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	if _, err := spirv.Compile(t.Context(), "#version 450\n#extension GL_NV_cooperative_matrix2 : require\nvoid main() {}\n"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func TestErrorNamesShaderAndCause(t *testing.T) {
	_, err := spirv.CompileAll(t.Context(), map[string]string{"a.spv": good, "b.spv": bad})
	if err == nil || !strings.Contains(err.Error(), "b.spv") || !strings.Contains(err.Error(), "'missing'") {
		t.Errorf("got %v", err)
	}
}

func TestMissingGlslangSaysHowToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := spirv.Compile(t.Context(), good); !errors.Is(err, spirv.ErrNoGlslang) || !strings.Contains(err.Error(), "glslang-tools") {
		t.Errorf("got %v", err)
	}
}
