package proptest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// The traps here need more data, or a looser answer, than a fixture can hold.

func wantIntegers(name string, values ...uint64) tensor.Outputs {
	return tensor.Outputs{{Name: name, Tensor: tensor.Of(plan.I32, values)}}
}

// The other rows are short, so a schedule chosen by the mean length must still cope.
func TestASparseRowOf100000Entries(t *testing.T) {
	const n = 100_000
	a := &tensor.Tensor{Type: plan.I32, Shape: []int{n, n}, Ptr: []int32{0}}
	var values []uint64
	want := make([]uint64, n)
	for row := range n {
		first, end := row, row+1
		if row == 777 {
			first, end = 0, n
		}
		for j := first; j < end; j++ {
			a.Col, values = append(a.Col, int32(j)), append(values, uint64(j%3))
			want[row] += uint64(j % 3 * (j % 7))
		}
		a.Ptr = append(a.Ptr, int32(len(a.Col)))
	}
	a.Data = tensor.Of(plan.I32, values).Data
	c := &proptest.Case{
		Source: `
dims: {N: dynamic}
buffers:
  A: {type: i32, shape: [N, N], role: in, format: csr}
  y: {type: i32, shape: [N], role: out}
rules:
  multiply: y[i] = sum(A[i, j] * (j % 7) for j)
`,
		Programs: []string{"run"},
		Inputs:   tensor.Inputs{Dims: []int{n}, Buffers: map[string]*tensor.Tensor{"A": a}},
		Want:     wantIntegers("y", want...),
	}
	if failure := newRunner(t).Check(t.Context(), c, proptest.Modes...); failure != nil {
		t.Error(failure)
	}
}

func TestALongSequentialLoopIsRightOrAnError(t *testing.T) {
	for _, test := range []struct {
		passes      int
		count, step string
		next        func(uint32) uint32
	}{
		{200_000, "passes", "state * 1664525 + 1013904223", func(state uint32) uint32 { return state*1664525 + 1013904223 }},
		// The loop is short enough by itself, but each remainder has another.
		{30_000, "min(passes, 30000)", "i32(mod(f32(state) * 4099, 4093))", func(state uint32) uint32 { return state * 4099 % 4093 }},
	} {
		state := uint32(1)
		for range test.passes {
			state = test.next(state)
		}
		c := &proptest.Case{
			Source: fmt.Sprintf(`
params: {passes: i32}
buffers:
  y: {type: i32, shape: [1], role: out}
funcs:
  advance(seed): |
    state = seed
    for k in %s {
      state = %s
    }
    state
rules:
  draw: y[i] = advance(i + 1)
`, test.count, test.step),
			Programs: []string{"run"},
			Inputs:   tensor.Inputs{Params: []uint64{uint64(test.passes)}},
			Want:     wantIntegers("y", uint64(state)),
		}
		if failure := newRunner(t).Check(t.Context(), c, proptest.Modes...); failure != nil {
			fault, ok := errors.AsType[*compute.FaultError](failure.Err)
			if !ok || *fault != (compute.FaultError{Fault: plan.LoopCut, Rule: "draw", Buffer: "y"}) {
				t.Error(failure)
			}
		}
	}
}

func TestABufferPastTheLargestBindingIsNamed(t *testing.T) {
	c := &proptest.Case{
		Source:   "dims: {N: dynamic}\nbuffers:\n  huge: {type: f32, shape: [N], role: out}\nrules:\n  fill: huge[i] = f32(i)\n",
		Programs: []string{"run"},
		Inputs:   tensor.Inputs{Dims: []int{128<<20/4 + 1}},
	}
	failure := newRunner(t).Check(t.Context(), c, proptest.Minimal)
	if failure == nil || !errors.Is(failure.Err, compute.ErrTooLarge) || !strings.Contains(failure.Error(), "huge") {
		t.Errorf("got %v, want ErrTooLarge naming the buffer", failure)
	}
}
