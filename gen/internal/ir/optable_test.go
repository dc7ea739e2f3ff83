package ir

import (
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

func TestEveryOpIsInTheTable(t *testing.T) {
	all := Ops()
	if last := all[len(all)-1]; last != OpHost {
		t.Errorf("the table ends with %s", last)
	}
	for _, op := range all {
		if op.String() == "" || op.Class() == 0 {
			t.Errorf("op %d has no name or no class", op)
		}
		onFloats := op.Class() == Rounding || op.Class() == Root || op.Class() == Transcendental
		if onFloats && (!op.Takes(plan.F32) || !op.Takes(plan.F64) || op.Takes(plan.I32)) {
			t.Errorf("%s should take floats alone", op)
		}
	}
}
