package proptest_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

// TestLongRows runs the schedules that real sizes get, where TestEverySchedule has a toy GPU's.
func TestLongRows(t *testing.T) {
	if !*long {
		t.Skip("these take minutes on lavapipe; -long runs them")
	}
	const sorts, selects = "y = sort(x); at = argsort(x)", "best, places = topk(x, %d); y[r, k] = best[r, k] for k in %[1]d; at[r, k] = places[r, k] for k in %[1]d"
	const recurs = "y[r, t] = %s for t in %s(len(x, 1)); at[0, 0] = 1"
	runner := newRunner(t)
	for _, test := range []struct {
		typ, shape, statements string
	}{
		{"f32", "[37, 2048]", sorts},
		{"f32", "[3, 100003]", sorts},
		{"f64", "[5, 1000]", sorts},
		{"i64", "[2, 30000]", sorts},
		{"u16", "[1, 300000]", sorts},
		{"f32", "[3, 200003]", fmt.Sprintf(selects, 40)},
		{"f64", "[2, 70000]", fmt.Sprintf(selects, 1024)},
		{"u8", "[300, 64]", fmt.Sprintf(selects, 2)},
		{"f32", "[1, 1000003]", fmt.Sprintf(recurs, "y[r, t-1] * 0.9 + x[r, t]", "ordered")},
		{"u32", "[3, 100003]", fmt.Sprintf(recurs, "y[r, t+1] * (x[r, t] | 1) + 5", "reversed")},
		{"i64", "[700, 700]", fmt.Sprintf(recurs, "y[r, t-1] ^ y[r, t-3] << 1 + x[r, t]", "ordered")},
	} {
		t.Run(test.typ+test.shape, func(t *testing.T) {
			t.Parallel()
			buffers := fmt.Sprintf("buffers:\n  x: {type: %s, shape: %s, role: in}\n  y: {type: %[1]s, shape: %[2]s, role: out, boundary: zero}\n  at: {type: i32, shape: %[2]s, role: out}\n", test.typ, test.shape)
			if _, err := runner.CheckWith(t.Context(), seededCase(t, buffers+mainRule(test.statements), nil, nil), nil, compile.Options{}); err != nil {
				t.Error(err)
			}
		})
	}
}

// TestFourierKeepsItsBound holds each result to the bound of docs/accuracy.md.
func TestFourierKeepsItsBound(t *testing.T) {
	runner, lengths := newRunner(t), []int{105, 4096}
	if *long {
		lengths = append(lengths, 2, 16, 2401, 3125, 4050, 8192, 44100, 1<<20)
	}
	for _, length := range lengths {
		for typ, bound := range map[string]float64{"f32": 2e-6, "f64": 1e-14} {
			t.Run(fmt.Sprint(typ, "/", length), func(t *testing.T) {
				t.Parallel()
				buffers := fmt.Sprintf("buffers:\n  a: &in {type: %s, shape: [3, %d], role: in}\n  b: *in\n  re: &out {<<: *in, role: out}\n  im: *out\n", typ, length)
				c := seededCase(t, buffers+mainRule("re, im = fft(a, b)"), nil, nil)
				c.Tolerance = proptest.Tolerance{Absolute: bound * largestOf(c)}
				if _, err := runner.CheckWith(t.Context(), c, nil, compile.Options{}); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func largestOf(c *proptest.Case) (largest float64) {
	for _, want := range c.Want {
		for i := range want.Len() {
			largest = max(largest, math.Abs(tensor.Float(want.Type, want.At(i))))
		}
	}
	return largest
}
