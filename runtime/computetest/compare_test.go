package computetest_test

import (
	"testing"

	"github.com/kiln/kiln/runtime/computetest"
	"github.com/kiln/kiln/runtime/plan"
)

// copyPlan stands for the function that kiln generates.
func copyPlan() *plan.Plan {
	shape := []plan.Expr{plan.Leaf(plan.OpDim, 0)}
	return &plan.Plan{
		Version:  plan.Version1,
		Dims:     []plan.Dim{{Name: "N"}},
		Buffers:  []plan.Buffer{{Name: "x", Type: plan.F32, Role: plan.In, Shape: shape}, {Name: "y", Type: plan.F32, Role: plan.Out, Shape: shape}},
		Programs: []plan.Program{{Name: "run", Steps: []plan.Step{plan.Copy{From: 0, To: 1}}}},
	}
}

func TestCopyKiln(t *testing.T) { computetest.Compare(t, copyPlan(), computetest.Options{}) }
