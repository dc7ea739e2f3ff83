package computetest

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

func TestDiffer(t *testing.T) {
	floats := func(values ...float32) []byte {
		data, _ := binary.Append(nil, binary.LittleEndian, values)
		return data
	}
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for name, test := range map[string]struct {
		typ   plan.Type
		a, b  []byte
		agree bool
	}{
		"rounding":        {plan.F32, floats(1, 1e-7, -nan, inf), floats(1.00001, -1e-7, nan, inf), true},
		"one percent":     {plan.F32, floats(1, 1), floats(1, 1.01), false},
		"NaN on Vulkan":   {plan.F32, floats(nan), floats(1), false},
		"NaN in Go":       {plan.F32, floats(1), floats(nan), false},
		"other infinity":  {plan.F32, floats(-inf), floats(inf), false},
		"beside infinity": {plan.F32, floats(inf, 1), floats(inf, 2), false},
		"integers":        {plan.U16, []byte{1, 255}, []byte{0, 255}, false},
	} {
		if err := differ(test.typ, test.a, test.b); (err == nil) != test.agree {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestChooseDims(t *testing.T) {
	n, m := plan.Leaf(plan.OpDim, 0), plan.Leaf(plan.OpDim, 1)
	p := &plan.Plan{
		Dims:     []plan.Dim{{Name: "N"}, {Name: "M"}, {Name: "entries", Hidden: true}},
		Buffers:  []plan.Buffer{{Shape: []plan.Expr{n, n, m}}},
		Requires: []plan.Requirement{{Holds: plan.Apply(plan.OpEqual, n, plan.Apply(plan.OpAdd, m, plan.Const(1)))}},
	}
	if dims, ok := chooseDims(p); !ok || len(dims) != 2 || dims[0] != dims[1]+1 || dims[1] < 16 || dims[0]*dims[0]*dims[1] > maxGrowth+1 {
		t.Errorf("chose %v (%t)", dims, ok)
	}
	p.Requires[0].Holds = plan.Const(0)
	if dims, ok := chooseDims(p); ok {
		t.Errorf("chose %v, but nothing holds", dims)
	}
}
