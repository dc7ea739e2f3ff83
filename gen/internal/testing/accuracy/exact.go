package accuracy

import (
	"math"
	"strconv"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Exact is the Builder of every operation that has one right result, on variables and on constants.
func Exact(table *ir.Table, args []*ir.Expr) []*ir.Expr {
	a, b, t := args[0], args[1], args[0].Type
	var exprs []*ir.Expr
	add := func(operands []*ir.Expr, ops ...ir.Op) {
		for _, op := range ops {
			exprs = append(exprs, table.Apply(op, operands...))
		}
	}
	for to := plan.Bool; to <= plan.F64; to++ {
		exprs = append(exprs, table.Convert(to, a))
		if to != t && to.Size() == t.Size() && t != plan.Bool {
			exprs = append(exprs, table.Bitcast(to, table.Apply(ir.OpSelect, table.Apply(ir.OpEq, a, a), a, table.Const(t, 0))))
		}
	}
	add(args[:2], ir.OpEq, ir.OpNe)
	add([]*ir.Expr{table.Apply(ir.OpEq, a, b), b, args[2]}, ir.OpSelect)
	if t == plan.Bool {
		add(args[:1], ir.OpNot)
		add(args[:2], ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpLogicalAnd, ir.OpLogicalOr)
		add([]*ir.Expr{table.Apply(ir.OpLogicalOr, a, b), args[2]}, ir.OpLogicalAnd)
		return exprs
	}
	add(args[:1], ir.OpNeg, ir.OpAbs, ir.OpSign)
	add(args[:2], ir.OpLt, ir.OpLe, ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpMin, ir.OpMax, ir.OpMod)
	add([]*ir.Expr{table.Apply(ir.OpLt, a, b)}, ir.OpNot)
	add([]*ir.Expr{table.Apply(ir.OpNeg, a)}, ir.OpNeg)
	add([]*ir.Expr{a, a}, ir.OpSub, ir.OpNe)
	add([]*ir.Expr{table.Apply(ir.OpAdd, a, b), a}, ir.OpSub)
	if t.IsFloat() {
		add(args[:1], ir.OpFloor, ir.OpCeil, ir.OpTrunc, ir.OpRound, ir.OpIsNaN, ir.OpIsInf)
		add([]*ir.Expr{a, table.Convert(t, table.Apply(ir.OpLt, b, args[2]))}, ir.OpMul)
		for _, x := range []float64{0, -2, math.Inf(1), math.NaN()} {
			add([]*ir.Expr{a, table.Float(t, x)}, ir.OpMul, ir.OpAdd, ir.OpSub, ir.OpDiv, ir.OpMin, ir.OpMax, ir.OpLt)
			add([]*ir.Expr{table.Float(t, x), table.Float(t, 0)}, ir.OpDiv, ir.OpMul)
		}
		// Constants round to their type after each operation, as variables do.
		big, one := table.Float(t, 1<<24), table.Float(t, 1)
		add([]*ir.Expr{table.Apply(ir.OpAdd, table.Apply(ir.OpAdd, big, one), one), big}, ir.OpSub, ir.OpEq)
		add([]*ir.Expr{table.Apply(ir.OpMul, table.Float(t, 100), table.Float(t, 0.07))}, ir.OpCeil)
		add([]*ir.Expr{table.Convert(t, table.Int(1<<24+1)), big}, ir.OpSub, ir.OpEq)
		return append(exprs, table.Convert(plan.F64, table.Float(t, 0.1)))
	}
	add(args[:1], ir.OpComplement, ir.OpPopcount, ir.OpClz, ir.OpCtz)
	add(args[:2], ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpMulhi, ir.OpDiv, ir.OpRem)
	for _, count := range []ir.Type{plan.I32, plan.U32, plan.I64, plan.U64} {
		add([]*ir.Expr{a, table.Convert(count, b)}, ir.OpShl, ir.OpShr, ir.OpRotl)
	}
	for _, n := range []int64{0, -1, 7, -7, 8, 40, math.MinInt32, math.MinInt64} {
		k := table.Const(t, uint64(n))
		add([]*ir.Expr{a, k}, ir.OpDiv, ir.OpRem, ir.OpMod, ir.OpShl, ir.OpShr, ir.OpRotl, ir.OpLt)
		add([]*ir.Expr{k, k}, ir.OpMul)
		add([]*ir.Expr{k, a}, ir.OpShl)
	}
	return exprs
}

// CheckExact compares results, by expression and point, with the interpreter's.
// All NaNs are alike, a subnormal may be flushed, and min and max may give either zero.
func CheckExact(t testing.TB, build Builder, operands []*tensor.Tensor, results [][]uint64) {
	t.Helper()
	spec, in := Spec(build, operands)
	outputs, err := interp.Run(t.Context(), spec, "run", in)
	if err != nil {
		t.Fatal(err)
	}
	for i, stmt := range spec.Rules[0].Stmts {
		e := stmt.Value
		for point, got := range results[i] {
			if want := outputs[i].At(point); !alike(e, got, want) {
				t.Errorf("%v has the bits %#x, want %#x, for operands with the bits %#x and %#x", e, got, want, operands[0].At(point), operands[1].At(point))
				break
			}
		}
	}
}

func alike(e *ir.Expr, got, want uint64) bool {
	if got == want || !e.Type.IsFloat() {
		return got == want
	}
	x, y := tensor.Float(e.Type, got), tensor.Float(e.Type, want)
	return math.IsNaN(x) && math.IsNaN(y) || x == 0 && y != 0 && math.Abs(y) < leastNormal(e.Type) ||
		x == y && (e.Op == ir.OpMin || e.Op == ir.OpMax)
}

// Spec returns a spec whose program "run" stores each expression in an output of its own, and its inputs.
func Spec(build Builder, operands []*tensor.Tensor) (*ir.Spec, tensor.Inputs) {
	table, rule := new(ir.Table), &ir.Rule{Name: "all"}
	spec := &ir.Spec{Exprs: table, Rules: []*ir.Rule{rule}, Programs: []*ir.Program{{Name: "run", Steps: []ir.Step{rule}}}}
	in := tensor.Inputs{Buffers: map[string]*tensor.Tensor{}}
	span := ir.Range{Index: table.NewVar("i", plan.I32), Lo: table.Int(0), Hi: table.Int(int64(operands[0].Len()))}
	buffer := func(name string, t ir.Type, role plan.Role) *ir.Buffer {
		b := &ir.Buffer{Name: name, Type: t, Shape: []*ir.Expr{span.Hi}, Role: role, Declared: true}
		spec.Buffers = append(spec.Buffers, b)
		return b
	}
	var args []*ir.Expr
	for i, data := range operands {
		name := string(rune('a' + i))
		in.Buffers[name] = data
		args = append(args, table.Load(buffer(name, data.Type, plan.In), table.Var(span.Index)))
	}
	for i, e := range build(table, args) {
		// A spec reports a division by zero, which in a kernel is just 0.
		cond := table.Bool(true)
		if e.Type.IsInteger() && (e.Op == ir.OpDiv || e.Op == ir.OpRem || e.Op == ir.OpMod) {
			cond = table.Apply(ir.OpNe, e.Args[1], table.Const(e.Type, 0))
		}
		rule.Stmts = append(rule.Stmts, &ir.Stmt{
			Target: buffer("y"+strconv.Itoa(i), e.Type, plan.Out), Subs: []*ir.Expr{table.Var(span.Index)},
			Value: e, Ranges: []ir.Range{span}, Cond: cond,
		})
	}
	return spec, in
}

// Results returns the outputs of a Spec by expression and point.
func Results(outputs tensor.Outputs) [][]uint64 {
	results := make([][]uint64, len(outputs))
	for i, output := range outputs {
		for point := range output.Len() {
			results[i] = append(results[i], output.At(point))
		}
	}
	return results
}
