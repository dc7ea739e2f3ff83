package hazard_test

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/testing/hazard"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	x       = iota
	y       // outside the arena, like x
	low     // N floats at offset 0
	high    // at offset 256, so it overlaps low once N > 64
	stacked // above low, whatever N is
	status
)

func run(from, to int) plan.Step { return plan.Dispatch{Buffers: []int{from, to, status}} }

func steps(steps ...plan.Step) []plan.Step { return steps }

func TestCheck(t *testing.T) {
	var wait plan.Barrier
	n := []plan.Expr{plan.Leaf(plan.OpDim, 0)}
	swaps := []plan.Swap{{Home: y, Spare: low}}
	for _, test := range []struct {
		name  string
		n     int64
		steps []plan.Step
		want  string
	}{
		{"ordered", 9, steps(run(x, low), wait, run(low, y)), ""},
		{"shared read", 9, steps(run(x, low), run(x, y)), ""},
		{"read after write", 9, steps(run(x, low), run(low, y)), "writes low and kernel k reads low"},
		{"write after read", 9, steps(run(y, low), plan.Fill{Buffer: y}), "reads y and a fill writes y"},
		{"write after write", 9, steps(plan.Fill{Buffer: y}, plan.Copy{From: x, To: y}), "a fill writes y and a copy writes y"},
		{"communication", 9, steps(run(x, low), plan.Communicate{Reads: []int{low}}), "a communication reads low"},
		{"neighbours", 64, steps(run(x, low), run(x, high)), ""},
		{"neighbours grown together", 65, steps(run(x, low), run(x, high)), "writes low and kernel k writes high"},
		{"stacked", 1000, steps(run(x, low), run(x, stacked)), ""},
		{"two bindings of one kernel", 65, steps(run(x, low), wait, run(low, high)), "reads low and kernel k writes high"},
		{"reuse after the last read", 65, steps(run(x, low), wait, run(low, y), wait, run(x, high)), ""},
		{"reuse before the last read", 65, steps(run(x, low), wait, run(x, high), wait, run(low, y)), "reads low after kernel k has overwritten it"},
		{"reuse inside a loop", 65, steps(run(x, low), wait, plan.Loop{Body: steps(run(low, y), wait, run(x, high), wait)}), "overwritten"},
		{"back edge", 9, steps(plan.Loop{Body: steps(run(y, low), wait, run(low, y))}), "no barrier"},
		{"loop of no passes", 9, steps(run(x, low), plan.Loop{Body: steps(wait)}, run(low, y)), "no barrier"},
		{"while test", 9, steps(plan.Loop{Test: steps(run(x, low)), Body: steps(run(low, y), wait)}), "no barrier"},
		{"swap", 9, steps(plan.Loop{Body: steps(run(y, low), wait), Swaps: swaps}, run(y, high)), ""},
		{"swap with no barrier", 9, steps(plan.Loop{Body: steps(wait, run(y, low)), Swaps: swaps}), "the copy after a loop"},
		{"spare reused on odd passes", 65, steps(plan.Loop{Body: steps(run(x, high), wait, run(y, low), wait), Swaps: swaps}), "overwritten"},
	} {
		p := &plan.Plan{
			Buffers: []plan.Buffer{
				x:       {Name: "x", Type: plan.F32, Shape: n, Role: plan.In},
				y:       {Name: "y", Type: plan.F32, Shape: n, Role: plan.State},
				low:     {Name: "low", Type: plan.F32, Shape: n},
				high:    {Name: "high", Type: plan.F32, Shape: n, Offset: 256},
				stacked: {Name: "stacked", Type: plan.F32, Shape: n, Above: []int{low}},
				status:  {Name: "status", Type: plan.U32, Role: plan.Status},
			},
			Kernels:  []plan.Kernel{{Name: "k", Writes: []bool{false, true, true}}},
			Programs: []plan.Program{{Name: "run", Steps: test.steps}},
		}
		err := hazard.Check(p, &plan.Env{Dims: []int64{test.n}})
		if (err != nil) != (test.want != "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.want)
		}
	}
}
