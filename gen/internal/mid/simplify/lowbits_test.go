package simplify_test

import (
	"math"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

func TestLowBitsKeepTheValue(t *testing.T) {
	b := simplify.New(new(ir.Table))
	q := b.Index("q", b.Int(math.MinInt32), b.Int(math.MaxInt32))
	for _, typ := range []ir.Type{plan.I32, plan.U32} {
		for _, op := range []ir.Op{ir.OpAnd, ir.OpOr, ir.OpShr, ir.OpDiv, ir.OpRem} {
			for _, k := range []int64{1, 2, 3, 4, 6, -2} {
				for offset := -5; offset < 6; offset++ {
					x, y := b.Convert(typ, b.Plus(b.Times(q, 4), offset)), b.Const(typ, uint64(k))
					for _, value := range []int64{0, 1, -1, 7, 1 << 29, 1<<29 - 1} {
						at := b.Subst([]*ir.Var{q.Var}, []*ir.Expr{b.Int(value)})
						if got, want := at.Apply(b.Apply(op, x, y)), b.Apply(op, at.Apply(x), y); got != want {
							t.Errorf("%s %s %s at %d: got %s, want %s", x, op, y, value, got, want)
						}
					}
				}
			}
		}
	}
}
