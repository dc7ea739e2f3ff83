package work_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	n, few = 2000, 10
	// at is the value of the param p and of the buffer pos.
	at   = 99
	head = `
dims: {N: dynamic, K: dynamic}
params: {p: i32}
buffers:
  a: {type: f32, shape: [N, N], role: in}
  h: {type: f16, shape: [N], role: in}
  x: {type: f32, shape: [N], role: in, boundary: zero}
  s: {type: f32, shape: [N, N], role: in, format: csr}
  key: {type: i32, shape: [K], role: in}
  start: {type: i32, shape: [K + 1], role: in}
  pos: {type: i32, role: in}
  y: {type: f32, shape: [N], role: state}
  z: {type: f32, shape: [K], role: state}
  c: {type: f32, shape: [N, N], role: state, boundary: clamp}
funcs:
  spin(v, count): |
    for k in count { v = v * v + 0.25 }
    v
rules:
  only: `
)

// total sums the kernels of a rule, in a loop with the given keys if there are any.
func total(t *testing.T, statement, loop string) (sum work.Total) {
	source := head + statement + "\n"
	if loop != "" {
		source += fmt.Sprintf("programs: {run: [{%s, steps: [only]}]}\n", loop)
	}
	unit := build(t, source)
	in := tensor.Inputs{Dims: []int{n, few}, Params: []uint64{at}, Buffers: map[string]*tensor.Tensor{"pos": tensor.Of(plan.I32, []uint64{at})}}
	sizes := work.SizesOf(unit.Plan, in)
	for _, k := range work.NewCounter(unit.Spec, sizes).Kernels(unit.Program(0, &sizes.Env).Program) {
		sum = work.Total{
			Launches: sum.Launches + k.Launches, Operations: sum.Operations + k.Operations, Bytes: sum.Bytes + k.Bytes,
			AtMost: sum.AtMost || k.AtMost, Guessed: sum.Guessed || k.Guessed,
		}
	}
	return sum
}

func TestCounts(t *testing.T) {
	for _, c := range []struct {
		statement, loop   string
		operations, words float64
		// slack is the relative error that is allowed.
		slack   float64
		guessed bool
	}{
		{statement: "y = x * 2 + 1", operations: 2 * n, words: 2 * n},
		{statement: "y = y + h", operations: n, words: 2.5 * n},
		{statement: "y[j] = a[7, j]", words: 2 * n},
		{statement: "y[j] = a[p, j] + a[j, p]", operations: n, words: 3 * n},
		{statement: "y[i] = a[i, i]", words: 2 * n},
		{statement: "y[i] = x[i-1] + x[i] + x[i+1]", operations: 2 * n, words: 2 * n},
		{statement: "y[i] = x[i / 4]", words: 1.25 * n},
		{statement: "y[i] = x[i % 16]", words: n + 16},
		{statement: "z[i] = x[8 * i]", words: 2 * few},
		{statement: "z[i] = x[8 * i] + x[8 * i + 1]", operations: few, words: 3 * few},
		{statement: "z[i] = x[i] + x[i + 1] + x[i + 500] for i in K", operations: 2 * few, words: 3*few + 1},
		{statement: "z[i] = a[key[i], 3]", words: 3 * few},
		{statement: "z[i] = sum(a[key[i], j] for j)", operations: few * n, words: few*n + 2*few},
		// The sums' residual has four words.
		{statement: "y[key[i]] += z[i]", operations: few, words: 4*few + 2*4},
		{statement: "c[p, j] = x[j]", words: 2 * n},
		{statement: "y[i] = y[i] * 2 for i in range(5, p)", operations: at - 5, words: 2 * (at - 5)},
		{statement: "c[i, 0] = x[i] * 2 if i < p", operations: at, words: 2 * at},
		{statement: "y[i] = sum(a[i, k] for k in pos)", operations: n * at, words: n*at + n + 1},
		{statement: "y[i] = sum(a[i, k] * x[k] for k)", operations: 2 * n * n, words: n*n + 2*n},
		{statement: "y[i] = sum(a[i, k] * x[k] for k if k < i)", operations: n * n, words: n*n/2 + 2*n, slack: 0.01},
		{statement: "c[i, j] = sum(a[i, k] * a[k, j] for k)", operations: 2 * n * n * n, words: 2 * n * n},
		{statement: "y[i] = sum(s[i, j] * x[j] for j)", operations: 2 * 5 * n, words: 2*5*n + 3*n + 1},
		{statement: "z[i] = sum(y[k] for k in range(start[i], start[i+1])) for i in K", operations: n, words: n + 2*few + 1, slack: 0.02, guessed: true},
		{statement: "y = spin(y, p)", operations: 2 * n * at, words: 2 * n},
		{statement: "y = y * 2", loop: "repeat: p", operations: n * at, words: 2 * n * at},
		{statement: "y[i] = y[i] * 2 for i in t", loop: "repeat: N, as: t", operations: n * (n - 1) / 2, words: n * (n - 1), slack: 0.01},
		{statement: "y[i] = y[i] * 2 for i in N >> t", loop: "repeat: 3, as: t", operations: 1.75 * n, words: 3.5 * n},
		// The passes of a launch share its traffic: 9 launches do ten, one five, and two do two.
		{statement: "c[i, j] = c[i-1, j] + c[i, j+1]", loop: "repeat: p", operations: n * n * at, words: 2 * n * n * 12},
	} {
		got := total(t, c.statement, c.loop)
		near := func(got, want float64) bool { return math.Abs(got-want) <= want*(c.slack+1e-9) }
		if !near(got.Operations, c.operations) || !near(got.Bytes/4, c.words) || got.Guessed != c.guessed || got.AtMost {
			t.Errorf("%s %s: got %g words in %+v, want %g operations and %g words", c.statement, c.loop, got.Bytes/4, got, c.operations, c.words)
		}
	}
}

func TestALoopThatStopsEarlyScalesByItsLaunches(t *testing.T) {
	got := total(t, "y = y * 2", "repeat: 100, until: pos > 3")
	if !got.AtMost || got.Operations < 100*n || got.Operations > 101*n {
		t.Errorf("got %+v, want at most 100 passes", got)
	}
	stopping, stencil := work.Total{Launches: 10, Operations: 50, Bytes: 80, AtMost: true}, work.Total{Launches: 10, Operations: 50, Bytes: 80}
	if operations, bytes := stopping.Of(5); operations != 25 || bytes != 40 {
		t.Errorf("half the launches of a loop that stops: got %g operations and %g bytes", operations, bytes)
	}
	if operations, bytes := stencil.Of(80); operations != 50 || bytes != 640 {
		t.Errorf("a stencil without tiles: got %g operations and %g bytes", operations, bytes)
	}
}
