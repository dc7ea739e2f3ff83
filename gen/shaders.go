package gen

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/module"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/files/output"
)

// A shader is SPIR-V that an output still lacks.
type shader struct {
	out        *Output
	path, glsl string
}

// recipe is all that the module depends on. Its stamp covers the flags, so that a change of those renews it too.
func (s shader) recipe() string { return spirv.Flags + "\n" + s.glsl }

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
		shaders = append(shaders, shader{out, paths[s.Name], s.GLSL})
	}
	if len(shaders) > 0 {
		out.Files[output.Folder(out.Stem)+"/"+output.AttributesName] = []byte(output.Attributes)
	}
	for p := result.Plan; p != nil; p = p.Distributed {
		for _, kernel := range p.Kernels {
			for i := range kernel.Variants {
				if path, ok := paths[kernel.Variants[i].Shader]; ok {
					kernel.Variants[i].Shader = path
				}
			}
		}
	}
	return shaders
}

// addSPIRV compiles the shaders, but for those of which dir has an up-to-date module.
func addSPIRV(ctx context.Context, shaders []shader, dir string) error {
	sources := map[string]string{}
	for _, s := range shaders {
		if dir != "" {
			if old, err := os.ReadFile(filepath.Join(dir, filepath.FromSlash(s.path))); err == nil && output.IsStamped(old, s.recipe()) {
				s.out.Files[s.path] = old
				continue
			}
		}
		sources[s.path] = s.glsl
	}
	modules, err := spirv.CompileAll(ctx, sources)
	if err != nil {
		return err
	}
	for _, s := range shaders {
		if code, ok := modules[s.path]; ok {
			if s.out.Files[s.path], err = output.Stamp(code, s.recipe()); err != nil {
				return err
			}
		}
	}
	return nil
}
