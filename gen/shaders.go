package gen

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/files/output"
	"github.com/kiln/kiln/runtime/plan"
)

// A shader is SPIR-V that an output still lacks.
type shader struct {
	out                    *Output
	path, sourcePath, glsl string
}

// recipe is all that the module depends on. Its stamp covers the flags, so that a change of those renews it too.
func (s shader) recipe() string { return spirv.Flags(s.glsl) + "\n" + s.glsl }

// maxShaderName keeps paths short enough for Windows.
const maxShaderName = 48

// addGLSL gives each shader its files, and makes the plan name those. The SPIR-V's name holds a hash of
// its source, so that a Go file can never be built with the shaders of another version of its spec.
func addGLSL(out *Output, result *compile.Result) (shaders []shader) {
	paths, taken := map[string]string{}, map[string]bool{}
	for _, s := range result.Shaders {
		stem := fmt.Sprintf("%s/%.*s", output.Folder(out.Stem), maxShaderName, gocode.Stem(s.Name))
		if module.CheckFilePath(stem) != nil {
			stem += "_" // a name such as aux, which Windows reserves
		}
		name := stem
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = fmt.Sprintf("%s_%d", stem, n)
		}
		taken[strings.ToLower(name)] = true
		hash := sha256.Sum256([]byte(s.GLSL))
		paths[s.Name] = fmt.Sprintf("%s.%x.spv", name, hash[:4])
		out.Files[name+".comp"] = []byte(s.GLSL)
		shaders = append(shaders, shader{out, paths[s.Name], name + ".comp", s.GLSL})
	}
	if len(shaders) > 0 {
		out.Files[output.Folder(out.Stem)+"/"+output.AttributesName] = []byte(output.Attributes)
	}
	for kernel := range kernels(result.Plan) {
		for i := range kernel.Variants {
			if path, ok := paths[kernel.Variants[i].Shader]; ok {
				kernel.Variants[i].Shader = path
			}
		}
	}
	return shaders
}

// keepSPIRV gives their modules to the shaders of which dir has an up-to-date one, and returns the others.
func keepSPIRV(shaders []shader, dir string) (rest []shader) {
	for _, s := range shaders {
		if dir != "" {
			if old, err := os.ReadFile(filepath.Join(dir, filepath.FromSlash(s.path))); err == nil && output.IsStamped(old, s.recipe()) {
				s.out.Files[s.path] = old
				continue
			}
		}
		rest = append(rest, s)
	}
	return rest
}

// An omission is what a glslang that is too old has cost.
type omission struct {
	shaders int
	missing spirv.Missing
}

// leaveOut takes the variants for matrix units that glslang cannot compile out of a plan and its output, and
// returns the other shaders. No kernel ends with such a variant, so every device still has one to run.
func (o *omission) leaveOut(ctx context.Context, shaders []shader, root *plan.Plan) (rest []shader) {
	optional := map[string]bool{}
	for kernel := range kernels(root) {
		for _, v := range kernel.Variants {
			optional[v.Shader] = v.Needs&plan.Matrices != 0
		}
	}
	var sources []string
	for _, s := range shaders {
		if optional[s.path] {
			sources = append(sources, s.glsl)
		}
	}
	missing, gone := spirv.FindMissing(ctx, sources...), map[string]bool{}
	for _, s := range shaders {
		if optional[s.path] && missing.Affects(s.glsl) {
			gone[s.path] = true
			delete(s.out.Files, s.sourcePath)
		} else {
			rest = append(rest, s)
		}
	}
	for kernel := range kernels(root) {
		// Kernels may share their list.
		kernel.Variants = slices.DeleteFunc(slices.Clone(kernel.Variants), func(v plan.Variant) bool { return gone[v.Shader] })
	}
	o.shaders, o.missing = o.shaders+len(gone), slices.Compact(slices.Sorted(slices.Values(append(o.missing, missing...))))
	return rest
}

// report writes one line, if anything was left out.
func (o *omission) report(log io.Writer) {
	switch {
	case o.shaders == 1:
		fmt.Fprintf(log, "kiln: left out a shader for matrix units: %v, and generate again\n", o.missing)
	case o.shaders > 1:
		fmt.Fprintf(log, "kiln: left out %d shaders for matrix units: %v, and generate again\n", o.shaders, o.missing)
	}
}

// kernels yields those of a plan and of its distributed twin.
func kernels(root *plan.Plan) iter.Seq[*plan.Kernel] {
	return func(yield func(*plan.Kernel) bool) {
		for p := root; p != nil; p = p.Distributed {
			for i := range p.Kernels {
				if !yield(&p.Kernels[i]) {
					return
				}
			}
		}
	}
}

// addSPIRV compiles the shaders.
func addSPIRV(ctx context.Context, shaders []shader) error {
	sources := map[string]string{}
	for _, s := range shaders {
		sources[s.path] = s.glsl
	}
	modules, err := spirv.CompileAll(ctx, sources)
	if err != nil {
		return err
	}
	for _, s := range shaders {
		if s.out.Files[s.path], err = output.Stamp(modules[s.path], s.recipe()); err != nil {
			return err
		}
	}
	return nil
}
