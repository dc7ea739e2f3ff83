package layout_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/testing/accuracy"
	"github.com/kiln/kiln/runtime/plan"
)

func TestIntegerFunctionsOnTheHostMatchTheReference(t *testing.T) {
	var table ir.Table
	for _, typ := range []ir.Type{plan.I32, plan.U32, plan.I64, plan.U64} {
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
