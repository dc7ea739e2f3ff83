package distribute_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func report(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func openDevice(t *testing.T) *compute.Device {
	dev := must(compute.OpenNamed(cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe") + "+poison"))(t)
	t.Cleanup(func() { report(t, dev.Close()) })
	return dev
}

// A program is a spec and its plan.
type program struct {
	spec *ir.Spec
	plan *plan.Plan
}

func build(t *testing.T, source string, options compile.Options) program {
	t.Helper()
	result := must(compile.Spec(must(check.Load("test.yaml", []byte(source)))(t), options))(t)
	p := program{must(check.Load("test.yaml", []byte(source)))(t), result.Plan}
	sources := map[string]string{}
	for _, shader := range result.Shaders {
		sources[shader.Name] = shader.GLSL
	}
	p.useShaders(spirv.Lazy(sources))
	return p
}

func (p program) useShaders(files plan.Files) {
	p.plan.Shaders, p.plan.Distributed.Shaders = files, files
}

// A shaderCache keeps SPIR-V in a folder, so that the processes of a test need not each compile it.
type shaderCache struct {
	prefix   string
	compiler plan.Files
}

func (c shaderCache) ReadFile(name string) ([]byte, error) {
	path := c.prefix + name
	if code, err := os.ReadFile(path); err == nil {
		return code, nil
	}
	code, err := c.compiler.ReadFile(name)
	if err != nil {
		return nil, err
	}
	partial := fmt.Sprint(path, os.Getpid())
	return code, errors.Join(os.WriteFile(partial, code, 0o666), os.Rename(partial, path))
}

// inputs fills every in and state buffer as testdata/specs.txtar says. They are the same on every rank.
func (p program) inputs(dims ...int) tensor.Inputs {
	in := tensor.Inputs{Dims: dims, Buffers: map[string]*tensor.Tensor{}}
	for _, param := range p.spec.Params {
		in.Params = append(in.Params, param.Default)
	}
	random := rand.New(rand.NewPCG(uint64(dims[0]), 0))
	for _, b := range p.spec.Buffers {
		if b.Role != plan.In && b.Role != plan.State {
			continue
		}
		t := tensor.New(b.Type, interp.Shape(b, interp.BindDims(p.spec, dims))...)
		if in.Buffers[b.Name] = t; b.Type.IsQuantised() {
			t.Data = sample.NewSource(sample.Distinct).Array(b.Type, t.Len())
			continue
		}
		if b.Entries != nil {
			t.Ptr = []int32{0}
			for range t.Shape[0] {
				for range min(random.IntN(5), 4*t.Shape[1]) {
					t.Col = append(t.Col, random.Int32N(int32(t.Shape[1])))
				}
				t.Ptr = append(t.Ptr, int32(len(t.Col)))
			}
			t.Data = make([]byte, len(t.Col)*b.Type.Size())
		}
		for i := range t.Len() {
			switch {
			case !b.Type.IsFloat():
				t.Set(i, random.Uint64N(4))
			case b.Name == "odd" && random.IntN(20) == 0:
				t.Set(i, tensor.FromFloat(b.Type, math.NaN()))
			default:
				t.Set(i, tensor.FromFloat(b.Type, float64(random.IntN(17)-8)/2))
			}
		}
	}
	return in
}

// differ says how got differs from want by more than rounding.
func differ(got, want tensor.Outputs, tolerance float64) error {
	c := proptest.Case{Want: want, Inexact: map[string]bool{}, Tolerance: proptest.Tolerance{Relative: tolerance, Absolute: tolerance}}
	for _, t := range want {
		c.Inexact[t.Name] = true
	}
	return c.Judge(got, nil)
}
