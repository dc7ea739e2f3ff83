package layout_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/testing/accuracy"
	"github.com/kiln/kiln/runtime/plan"
)

var integerTypes = []ir.Type{plan.I32, plan.U32, plan.I64, plan.U64}

func TestIntegerFunctionsOfDimsMatchTheReference(t *testing.T) {
	var table ir.Table
	for _, typ := range integerTypes {
		for _, a := range accuracy.Specials(typ) {
			for _, b := range accuracy.Specials(typ) {
				x, y := table.Const(typ, a), table.Const(typ, b)
				for _, e := range []*ir.Expr{
					table.Apply(ir.OpPopcount, x), table.Apply(ir.OpClz, x), table.Apply(ir.OpCtz, x), table.Apply(ir.OpRotl, x, y), table.Apply(ir.OpMulhi, x, y),
				} {
					host, want := layout.HostExpr(nil, nil, e), interp.Dims{}.Eval(e)
					if got, folded := host.Eval(nil), tensor.Int(typ, table.FoldBits(e.Op, e.Args...).Bits); got != want || folded != want {
						t.Fatalf("%s %s is %d on the host and folds to %d, want %d", typ, e, got, folded, want)
					}
				}
			}
		}
	}
}

// A count may hash its pass number, so the host must wrap as a kernel does.
func TestCountsWrapLikeTheReference(t *testing.T) {
	for _, typ := range integerTypes {
		table := new(ir.Table)
		source := &ir.Spec{Exprs: table, Params: []*ir.Param{{Name: "a", Type: typ}, {Name: "b", Type: typ}, {Name: "c", Type: typ}}}
		spec, loop := flow.NewSpec(source), &layout.Loop{Pass: &ir.Pass{Name: "pass"}}
		build := func(table *ir.Table, args []*ir.Expr) []*ir.Expr {
			return slices.DeleteFunc(accuracy.Exact(table, args), func(e *ir.Expr) bool { return e.Has&ir.HasDeviceOp != 0 })
		}
		operands := accuracy.Operands(typ)
		var results [][]uint64
		for _, e := range build(table, []*ir.Expr{table.Param(source.Params[0]), table.Param(source.Params[1]), table.Param(source.Params[2])}) {
			inFirstPass := table.Apply(ir.OpSelect, table.Apply(ir.OpEq, table.Pass(loop.Pass), table.Int(0)), e, table.Const(e.Type, 0))
			count, env := layout.HostCount(spec, []*layout.Loop{loop}, inFirstPass), plan.Env{Params: make([]int64, 3), Passes: []int64{0}}
			got := make([]uint64, operands[0].Len())
			for point := range got {
				for i, operand := range operands {
					env.Params[i] = tensor.Int(typ, operand.At(point))
				}
				v := count.Eval(&env)
				if got[point] = tensor.FromInt(e.Type, v); tensor.Int(e.Type, got[point]) != v {
					t.Fatalf("%s of %s %v is %d, which is no %s", e, typ, env.Params, v, e.Type)
				}
			}
			results = append(results, got)
		}
		accuracy.CheckExact(t, build, operands, results)
	}
}
