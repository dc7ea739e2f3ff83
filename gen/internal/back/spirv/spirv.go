// Package spirv compiles GLSL compute shaders to SPIR-V for Vulkan, by running glslang.
package spirv

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/runtime/plan"
)

// ErrNoGlslang is the error when glslang is not installed.
var ErrNoGlslang = errors.New("glslang, which compiles the shaders, is not on PATH; install it with " +
	"`apt install glslang-tools`, `dnf install glslang` or `brew install glslang`, or get the Vulkan SDK")

// These are the options of glslang that shape a module. -g0 strips debug names, which no driver needs.
const (
	usualFlags = "--target-env vulkan1.1 -g0"
	newerFlags = "--target-env vulkan1.3 -g0"
)

// Flags returns the options for a shader. One extension needs the SPIR-V of Vulkan 1.3.
func Flags(glsl string) string {
	if strings.Contains(glsl, "\n#extension GL_NV_cooperative_matrix2 ") {
		return newerFlags
	}
	return usualFlags
}

// The header of a module is five words. The third names the tool in its high half, and the tool's version in its low half.
const (
	magic         = 0x07230203
	headerBytes   = 20
	versionOffset = 8
)

func glslang() (string, error) {
	for _, name := range []string{"glslangValidator", "glslang"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrNoGlslang
}

// Compile returns the SPIR-V of one shader. It holds no debug name, no path and no version of glslang.
// If glslang is too old for the shader, the error is a [Missing].
func Compile(ctx context.Context, glsl string) ([]byte, error) {
	module, log, err := run(ctx, glsl, Flags(glsl))
	if err != nil && complaint.MatchString(log) {
		return nil, Missing(submatches(complaint, log))
	} else if log != "" && err != nil && Flags(glsl) == newerFlags {
		// An old glslang may not know the target either.
		if missing := FindMissing(ctx, glsl); len(missing) > 0 {
			return nil, missing
		}
	}
	return module, err
}

// run runs glslang, and also returns what it printed.
func run(ctx context.Context, glsl, flags string) (module []byte, log string, err error) {
	tool, err := glslang()
	if err != nil {
		return nil, "", err
	}
	dir, err := os.MkdirTemp("", "kiln-spirv")
	if err != nil {
		return nil, "", err
	}
	defer os.RemoveAll(dir)

	file := filepath.Join(dir, "shader.spv")
	cmd := exec.CommandContext(ctx, tool, append(strings.Fields(flags), "--stdin", "-S", "comp", "-o", file)...)
	cmd.Stdin = strings.NewReader(glsl)
	output, err := cmd.CombinedOutput()
	log = strings.TrimSpace(strings.TrimPrefix(string(output), "stdin"))
	if ctx.Err() != nil {
		return nil, "", ctx.Err()
	} else if err != nil {
		return nil, log, fmt.Errorf("glslang: %w\n%s", err, log)
	}
	module, err = os.ReadFile(file)
	if err != nil || len(module) < headerBytes || binary.LittleEndian.Uint32(module) != magic {
		return nil, log, fmt.Errorf("%s wrote no SPIR-V", tool)
	}
	binary.LittleEndian.PutUint16(module[versionOffset:], 0)
	return module, log, nil
}

// CompileAll compiles shaders in parallel, and returns their SPIR-V under the same names.
func CompileAll(ctx context.Context, sources map[string]string) (map[string][]byte, error) {
	var mu sync.Mutex
	modules := make(map[string][]byte, len(sources))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for name, source := range sources {
		group.Go(func() error {
			module, err := compileNamed(ctx, name, source)
			mu.Lock()
			defer mu.Unlock()
			modules[name] = module
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return modules, nil
}

func compileNamed(ctx context.Context, name, source string) ([]byte, error) {
	module, err := Compile(ctx, source)
	if err != nil && !errors.Is(err, ErrNoGlslang) {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return module, err
}

// Lazy returns the SPIR-V of sources as files, each compiled when it is first read. Goroutines may share it.
// The runtime passes over a variant that glslang is too old for. That is slower, so the first such says so on standard error.
func Lazy(sources map[string]string) plan.Files {
	files := make(lazy, len(sources))
	for name, source := range sources {
		files[name] = sync.OnceValues(func() ([]byte, error) {
			module, err := compileNamed(context.Background(), name, source)
			if missing, ok := errors.AsType[Missing](err); ok {
				warning.Do(func() { fmt.Fprintln(os.Stderr, "kiln: passing over a shader for matrix units:", missing) })
			}
			return module, err
		})
	}
	return files
}

var warning sync.Once

type lazy map[string]func() ([]byte, error)

func (l lazy) ReadFile(name string) ([]byte, error) {
	if compile := l[name]; compile != nil {
		return compile()
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}
