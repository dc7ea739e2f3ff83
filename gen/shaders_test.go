package gen

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/files/output"
	"github.com/kiln/kiln/runtime/plan"
)

func TestVariantsThatGlslangIsTooOldFor(t *testing.T) {
	source := func(extensions ...string) string {
		text := "#version 450\n"
		for _, name := range extensions {
			text += "#extension " + name + " : require\n"
		}
		return text + "void main() {}\n"
	}
	// Every glslang has the first, and none the second.
	const known, unknown = "GL_KHR_shader_subgroup_basic", "GL_KILN_future"
	dir := t.TempDir()
	// prepare returns the shaders of both kernels by their .comp files, and what is said.
	prepare := func() (stems []string, out *Output, log string) {
		shared := []plan.Variant{{Shader: "bf16.spv", Needs: plan.MatrixBF16}, {Shader: "f16.spv", Needs: plan.MatrixF16}, {Shader: "plain.spv"}}
		result := &compile.Result{
			Plan:    &plan.Plan{Kernels: []plan.Kernel{{Variants: shared}}, Distributed: &plan.Plan{Kernels: []plan.Kernel{{Variants: shared}}}},
			Shaders: []compile.Shader{{Name: "bf16.spv", GLSL: source(known, unknown)}, {Name: "f16.spv", GLSL: source(known)}, {Name: "plain.spv", GLSL: source()}},
		}
		out = &Output{Stem: "a", Files: map[string][]byte{}}
		var omitted omission
		if err := addSPIRV(t.Context(), omitted.leaveOut(t.Context(), keepSPIRV(addGLSL(out, result), dir), result.Plan)); err != nil {
			t.Fatal(err)
		}
		for kernel := range kernels(result.Plan) {
			for _, v := range kernel.Variants {
				stem, _, _ := strings.Cut(v.Shader, ".")
				if stems = append(stems, filepath.Base(stem)); out.Files[v.Shader] == nil || out.Files[stem+".comp"] == nil {
					t.Errorf("%s is not among %v", v.Shader, slices.Collect(maps.Keys(out.Files)))
				}
			}
		}
		var said strings.Builder
		omitted.report(&said)
		return stems, out, said.String()
	}

	stems, out, log := prepare()
	if want := []string{"f16", "plain", "f16", "plain"}; !slices.Equal(stems, want) || out.Files["a_kiln/bf16.comp"] != nil {
		t.Errorf("got the variants %v, want %v, and the files %v", stems, want, slices.Collect(maps.Keys(out.Files)))
	}
	if strings.Count(log, "\n") != 1 || !strings.Contains(log, "left out a shader") || !strings.Contains(log, unknown) || strings.Contains(log, known) {
		t.Errorf("it says %q", log)
	}

	// A newer glslang has been here.
	newer := addGLSL(&Output{Stem: "a", Files: map[string][]byte{}}, &compile.Result{Shaders: []compile.Shader{{Name: "bf16.spv", GLSL: source(known, unknown)}}})[0]
	code, err := spirv.Compile(t.Context(), source())
	if err == nil {
		code, err = output.Stamp(code, newer.recipe())
	}
	if err == nil {
		err = output.Apply(mustCompare(t, dir, map[string][]byte{newer.path: code}))
	}
	if err != nil {
		t.Fatal(err)
	}
	stems, out, log = prepare()
	if len(stems) != 6 || log != "" || !slices.Equal(out.Files[newer.path], code) {
		t.Errorf("with the module at hand, got the variants %v and the words %q", stems, log)
	}

	// Without any glslang, output that lacks them is still up to date.
	delete(out.Files, newer.path)
	if err := output.Apply(mustCompare(t, dir, out.Files)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", os.DevNull)
	if stems, _, log = prepare(); len(stems) != 4 || log == "" {
		t.Errorf("without glslang, got the variants %v and the words %q", stems, log)
	}
}

func mustCompare(t *testing.T, dir string, files map[string][]byte) []output.Change {
	t.Helper()
	changes, err := output.Compare(dir, "a", files)
	if err != nil {
		t.Fatal(err)
	}
	return changes
}
