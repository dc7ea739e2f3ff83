package compile_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

var longStacks = flag.Bool("long", false, "run stacked buffers at more sizes, with more options and bound whole too")

// stackCase returns a case with whole numbers below 8 as its inputs, which wants what the reference gives.
func stackCase(t *testing.T, source string, dims []int, p, q int32) *proptest.Case {
	t.Helper()
	c := &proptest.Case{Source: source, Programs: []string{"run"}}
	spec, err := c.Spec()
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	c.Inputs = tensor.Inputs{Dims: dims, Params: []uint64{uint64(uint32(p)), uint64(uint32(q))}, Buffers: map[string]*tensor.Tensor{}}
	for _, b := range spec.Buffers {
		if b.Role != plan.In && b.Role != plan.State {
			continue
		}
		data := tensor.New(b.Type, interp.Shape(b, interp.BindDims(spec, dims))...)
		if c.Inputs.Buffers[b.Name] = data; b.Type.IsQuantised() {
			copy(data.Data, sample.NewSource(sample.Integers{}).Array(b.Type, data.Len()))
			continue
		}
		for i := range data.Len() {
			if n := random.Uint64N(8); b.Type.IsFloat() {
				data.Set(i, tensor.FromFloat(b.Type, float64(n)))
			} else {
				data.Set(i, n)
			}
		}
	}
	c.Want, err = c.Reference(t.Context())
	if err != nil {
		c.Error = []string{err.Error()}
	}
	return c
}

func openFor(t *testing.T, switches string) *compute.Device {
	t.Helper()
	dev, err := compute.OpenNamed(cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe") + "+poison" + switches)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := dev.Close(); err != nil {
			t.Error(err)
		}
	})
	return dev
}

// Each stack is larger than a binding and than an allocation, and its slices start at odd addresses.
func TestStacks(t *testing.T) {
	const declarations = "dims: {L: dynamic, R: dynamic, C: dynamic}\nparams: {p: i32, q: i32}\n"
	archive, err := txtar.ParseFile("testdata/device/stacks.txtar")
	if err != nil {
		t.Fatal(err)
	}
	devices, sizes, options := []*compute.Device{openFor(t, "+binding=4096")}, [][]int{{67, 11, 27}}, []compile.Options{{}}
	if *longStacks {
		devices = append(devices, openFor(t, "+binding=4096+minimal"), openFor(t, ""))
		sizes = append(sizes, []int{67, 8, 32}, []int{67, 14, 12}, []int{1, 11, 27}, []int{0, 11, 27})
		options = append(options, compile.Options{NoFuse: true, NoAlias: true})
	}
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			t.Parallel()
			source := declarations + string(file.Data)
			for _, o := range options {
				result, err := (&proptest.Case{Source: source, Programs: []string{"run"}, Inputs: tensor.Inputs{Dims: sizes[0]}}).Compile(o)
				if err != nil {
					t.Fatal(err)
				}
				for _, dims := range sizes {
					for _, at := range [][2]int32{{5, 66}, {6, 6}, {66, 27}, {67, 0}, {0, -1}} {
						c := stackCase(t, source, dims, at[0], at[1])
						for d, dev := range devices {
							if _, err := c.Run(t.Context(), dev, result.Plan); err != nil {
								t.Fatalf("device %d, dims %v, params %v, fused %t: %v", d, dims, at, !o.NoFuse, err)
							}
						}
					}
				}
			}
		})
	}
}

// A stack of two, or one in a program that saves dispatches, would otherwise be written whole.
func TestStacksAreUpdatedInPlace(t *testing.T) {
	const rules = "params: {p: i32, q: i32}\nrules: {step: 's[t %% 2, i] += x[i] + t for i in 300'}\nprograms: {run: {steps: [{repeat: 3, as: t, steps: [step]}]%s}}\n" +
		"buffers: {x: {type: i32, shape: [300], role: in}, s: {type: i32, shape: [%s], role: state}}\n"
	dev := openFor(t, "+binding=2048")
	c := stackCase(t, "dims: {N: dynamic}\n"+fmt.Sprintf(rules, "", "2, N"), []int{301}, 0, 0)
	result, err := c.Compile(compile.Options{})
	if err == nil {
		_, err = c.Run(t.Context(), dev, result.Plan)
	}
	if err != nil {
		t.Error(err)
	}
	for _, shape := range []string{"2, 2000000000", "70000, 70000"} {
		result, err := (&proptest.Case{Source: fmt.Sprintf(rules, ", dispatches: 1", shape), Programs: []string{"run"}}).Compile(compile.Options{Loops: true})
		if err != nil {
			t.Fatal(err)
		}
		for _, b := range result.Plan.Buffers {
			if b.Name == "s" && !b.Stacked {
				t.Errorf("with the shape [%s], there is a whole buffer s with role %d", shape, b.Role)
			}
		}
	}
}

func TestLimitsOfStacks(t *testing.T) {
	const spec = "params: {p: i32, q: i32}\nbuffers: {w: {type: u8, shape: [%s], role: in}, y: {type: i32, role: out}}\nrules: {run: 'y = %s'}\n"
	for _, c := range []struct{ shape, value, want string }{
		{"70000, 70000", "w[p, 1]", ""},
		{"70000, 70000", "w[p, 1] + sum(w[i, 1] for i)", "buffer w has 4900000000 elements"},
		{"2, 70000, 70000", "w[p, 1, 1]", "4900000000 elements in each slice"},
	} {
		_, err := (&proptest.Case{Source: fmt.Sprintf(spec, c.shape, c.value)}).Spec()
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	result, err := (&proptest.Case{Source: "dims: {L: dynamic, N: dynamic}\n" + fmt.Sprintf(spec, "L, N", "w[p, 1]"), Programs: []string{"run"},
		Inputs: tensor.Inputs{Dims: []int{1, 1}}}).Compile(compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	dev := openFor(t, "+binding=4096")
	for _, c := range []struct {
		dims []int
		want error
	}{{[]int{9, 4096}, nil}, {[]int{1, 4095}, nil}, {[]int{9, 4095}, compute.ErrTooLarge}, {[]int{9, 4352}, compute.ErrTooLarge}, {[]int{1<<31 - 1, 4096}, compute.ErrOutOfMemory}} {
		if _, err := compute.Load(dev, result.Plan, c.dims); !errors.Is(err, c.want) {
			t.Errorf("dims %v: got %v, want %v", c.dims, err, c.want)
		}
	}
}

// The pages that nothing touches cost nothing.
func TestReferenceHoldsAStackOfOver2To31Elements(t *testing.T) {
	c := &proptest.Case{Programs: []string{"run"}, Source: "buffers: {s: {type: u8, shape: [3, 1000000000], role: state}, y: {type: i32, role: out}}\n" +
		"rules: {run: 's[2, 999999999] = 7; y = s[2, 999999999] + s[0, 0]'}\n"}
	outputs, err := c.Reference(t.Context())
	if err != nil || outputs[0].Data[len(outputs[0].Data)-1] != 7 || outputs[1].Data[0] != 7 {
		t.Errorf("the last element is lost (error %v)", err)
	}
}
