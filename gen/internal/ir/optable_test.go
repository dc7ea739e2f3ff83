package ir

import (
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

func TestEveryOpIsInTheTable(t *testing.T) {
	if len(ops) != int(OpHalf)+1 {
		t.Errorf("the table has %d entries, and OpHalf is %d", len(ops), OpHalf)
	}
	for op := OpConst; op <= OpHalf; op++ {
		if op.String() == "" || op.Class() == 0 {
			t.Errorf("op %d has no name or no class", op)
		}
		onFloats := op.Class() == Rounding || op.Class() == Root || op.Class() == Transcendental
		if onFloats && (!op.Takes(plan.F32) || !op.Takes(plan.F64) || op.Takes(plan.I32)) {
			t.Errorf("%s should take floats alone", op)
		}
	}
}
