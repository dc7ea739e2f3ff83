package layout_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/runtime/plan"
)

// Each chain stores a plane, 4 MiB at the sample dims, and their schedules keep them in kernels of their own.
const chains = `
dims: {N: dynamic}
buffers:
  x: {type: i32, shape: [N, N], role: in}
  rows: {type: i32, shape: [N], role: out}
  columns: {type: i32, shape: [N], role: out}
rules:
  square: p[i, j] = sum(x[i, k] * x[k, j] for k)
  running: q[i, j] = sum(x[i, k] for k in j) for i in N, j in N
  across: rows[i] = sum(p[i, j] * p[j, i] for j)
  down: columns[j] = sum(q[i, j] * q[j, i] for i)
`

func TestIndependentChainsShareTheArena(t *testing.T) {
	const n = 37
	x := tensor.New(plan.I32, n, n)
	for i := range x.Len() {
		x.Set(i, uint64(i*i%11))
	}
	c := &proptest.Case{Source: chains, Programs: []string{"run"}, Inputs: tensor.Inputs{Dims: []int{n}, Buffers: map[string]*tensor.Tensor{"x": x}}}
	// Compile holds the plan to package hazard.
	result, err := c.Compile(compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if program := result.Single.Program(0, c.Env(result.Plan)); program.ArenaBytes>>20 != 4 {
		t.Errorf("the arena has %d bytes, want one plane; the program is\n%s", program.ArenaBytes, program)
	}
	if c.Want, err = c.Reference(t.Context()); err != nil {
		t.Fatal(err)
	}
	runner, err := proptest.NewRunner()
	if err != nil {
		t.Fatal(err)
	}
	if failure := runner.Check(t.Context(), c, proptest.Optimised); failure != nil {
		t.Error(failure)
	}
	if err := runner.Close(); err != nil {
		t.Error(err)
	}
}
