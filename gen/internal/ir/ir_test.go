package ir_test

import (
	"math"
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

func TestEqualPolynomialsAreOneExpression(t *testing.T) {
	var table ir.Table
	n, m := table.Dim(&ir.Dim{Name: "N"}), table.Dim(&ir.Dim{Name: "M"})
	product := table.Apply(ir.OpMul, table.Apply(ir.OpAdd, n, m), table.Apply(ir.OpSub, n, m))
	squares := table.Apply(ir.OpSub, table.Apply(ir.OpMul, n, n), table.Apply(ir.OpMul, m, m))
	if x, y := table.Canonical(product), table.Canonical(squares); x != y || product == squares {
		t.Errorf("got %s and %s", x, y)
	}
	wrapped := table.Apply(ir.OpMul, table.Apply(ir.OpMul, n, table.Int(1<<16)), table.Int(1<<16))
	if got := table.Canonical(wrapped); !got.IsInt(0) {
		t.Errorf("N * 2^32 is %s, want 0", got)
	}
}

func TestConstantsDifferByTheirBits(t *testing.T) {
	var table ir.Table
	if table.Float(plan.F32, 0) == table.Float(plan.F32, math.Copysign(0, -1)) || table.Int(0) == table.Const(plan.U32, 0) {
		t.Error("zeros of another sign or type are one expression")
	}
}

func TestAReductionBindsItsIndex(t *testing.T) {
	var table ir.Table
	i, k := table.NewVar("i", plan.I32), table.NewVar("k", plan.I32)
	x := table.Load(&ir.Buffer{Name: "x", Type: plan.F16}, table.Var(k))
	sum := table.Reduce(ir.Sum, x, table.Bool(true), ir.Range{Index: k, Lo: table.Int(0), Hi: table.Var(i)})
	if !slices.Equal(sum.Free, []*ir.Var{i}) || sum.Type != plan.F32 || sum.String() != "sum(x[k] for k in i)" {
		t.Errorf("got %s, of type %s, with free variables %v", sum, sum.Type, sum.Free)
	}
}

func TestRepeatedSquaringStaysSmall(t *testing.T) {
	var table ir.Table
	e := table.Apply(ir.OpAdd, table.Dim(&ir.Dim{Name: "N"}), table.Int(1))
	for range 60 {
		e = table.Apply(ir.OpMul, e, e)
	}
	nodes := 0
	ir.Walk(func(*ir.Expr) bool { nodes++; return true }, e)
	if terms, text := len(table.Poly(e)), len(e.String()); nodes != 63 || terms > 32 || text > 4000 {
		t.Errorf("got %d nodes, %d terms and %d bytes of text", nodes, terms, text)
	}
}

func TestPrintingTellsVariablesOfOneNameApart(t *testing.T) {
	var table ir.Table
	outer := table.Var(table.NewVar("i", plan.I32))
	sum := func() *ir.Expr {
		inner := table.NewVar("i", plan.I32)
		return table.Reduce(ir.Sum, table.Apply(ir.OpMul, table.Var(inner), outer), table.Bool(true), ir.Range{Index: inner, Lo: table.Int(0), Hi: table.Int(9)})
	}
	if got, want := table.Apply(ir.OpSub, sum(), sum()).String(), "sum(i' * i for i' in 9) - sum(i' * i for i' in 9)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
