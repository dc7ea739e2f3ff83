package computetest

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

func TestDiffer(t *testing.T) {
	floats := func(values ...float32) []byte {
		data, _ := binary.Append(nil, binary.LittleEndian, values)
		return data
	}
	double := func(x float64) []byte { return binary.LittleEndian.AppendUint64(nil, math.Float64bits(x)) }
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
		"f64 rounding":    {plan.F64, double(0.1), double(0.1 + 1e-15), true},
		"f64 through f32": {plan.F64, double(0.1), double(float64(float32(0.1))), false},
		"f64 residual":    {plan.F64, double(1e-8), double(1e-8 + 1e-13), true},
		"f64 tiny":        {plan.F64, double(1e-20), double(1.01e-20), false},
		"integers":        {plan.U16, []byte{1, 255}, []byte{0, 255}, false},
	} {
		if err := differ(test.typ, tolerances[test.typ], test.a, test.b); (err == nil) != test.agree {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTolerance(t *testing.T) {
	y := plan.Buffer{Name: "y", Type: plan.F64}
	pure, mixed := &plan.Plan{Buffers: []plan.Buffer{y}}, &plan.Plan{Buffers: []plan.Buffer{y, {Type: plan.F16}}}
	in := func(typ plan.Type) Options { return Options{Precision: map[string]plan.Type{"y": typ}} }
	got := [...]float64{Options{}.tolerance(pure, y), Options{}.tolerance(mixed, y), in(plan.F32).tolerance(pure, y), in(plan.F64).tolerance(mixed, y)}
	if want := [...]float64{1e-10, 1e-3, 1e-3, 1e-10}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSearchDims(t *testing.T) {
	n, m := plan.Leaf(plan.OpDim, 0), plan.Leaf(plan.OpDim, 1)
	for name, test := range map[string]struct {
		holds  plan.Expr
		shape  []plan.Expr
		given  map[string]int
		accept func(n, m int) bool
		err    string
	}{
		"related": {holds: plan.Apply(plan.OpEqual, n, plan.Apply(plan.OpAdd, m, plan.Const(1))), shape: []plan.Expr{n, n, m},
			accept: func(n, m int) bool { return n == m+1 && m >= 16 && n*n*m <= maxGrowth+1 }},
		"rare": {holds: plan.Apply(plan.OpEqual, plan.Apply(plan.OpRem, n, plan.Const(10007)), plan.Const(0)), shape: []plan.Expr{n},
			accept: func(n, m int) bool { return n == 10007 }},
		"large": {holds: plan.Apply(plan.OpLess, plan.Const(1e6), n), shape: []plan.Expr{n},
			accept: func(n, m int) bool { return n > 1e6 && n < 3e6 }},
		"not empty": {holds: plan.Const(1), shape: []plan.Expr{plan.Apply(plan.OpDiv, n, plan.Apply(plan.OpMul, m, plan.Const(100)))},
			accept: func(n, m int) bool { return m > 0 && n >= 100*m }},
		"always empty": {holds: plan.Const(1), shape: []plan.Expr{n, plan.Const(0)}, accept: func(n, m int) bool { return n > 0 }},
		"given": {holds: plan.Apply(plan.OpEqual, n, plan.Apply(plan.OpMul, m, plan.Const(3))), shape: []plan.Expr{n, m}, given: map[string]int{"M": 1000},
			accept: func(n, m int) bool { return n == 3000 && m == 1000 }},
		"given wrongly": {holds: plan.Apply(plan.OpLess, m, plan.Const(5)), given: map[string]int{"M": 5}, err: "the condition"},
		"impossible":    {holds: plan.Const(0), err: "the condition"},
	} {
		p := &plan.Plan{
			Dims:     []plan.Dim{{Name: "N"}, {Name: "M"}, {Name: "entries", Hidden: true}},
			Buffers:  []plan.Buffer{{Role: plan.Out, Shape: test.shape}},
			Requires: []plan.Requirement{{Holds: test.holds, Message: "the condition"}},
		}
		switch found, err := searchDims(p, test.given); {
		case test.err != "":
			if err == nil || !strings.Contains(err.Error(), test.err) {
				t.Errorf("%s: got %v, %v", name, found, err)
			}
		case err != nil || len(found[0]) != 2 || !test.accept(found[0][0], found[0][1]):
			t.Errorf("%s: got %v, %v", name, found, err)
		}
	}
}
