package lower

import (
	"maps"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// Prepared is Prepare for a body that evaluates nothing but exprs. The team then also runs
// the guarded reductions that might be long, over no points where their guards fail.
func (b *Builder) Prepared(exprs []*ir.Expr, team Team, body func()) {
	b.Prepare(exprs, team)
	needed := b.Needs(b.unrun, exprs...)
	maps.DeleteFunc(needed, func(e, _ *ir.Expr) bool { return e.Op != ir.OpReduce || e.Has&ir.HasLoop != 0 || !b.Closed(e) })
	if len(needed) == 0 {
		body()
		return
	}
	// Their values hold only under those guards, so they get a scope of their own.
	for _, stmt := range b.nested(func() {
		for _, e := range slices.SortedFunc(maps.Keys(needed), func(x, y *ir.Expr) int { return x.ID - y.ID }) {
			guard := b.Implied(needed[e], func(cond *ir.Expr) bool { return b.Closed(cond) && !b.Pending(cond) })
			wanted := b.And(b.inRange(guard), b.Eval(guard).X)
			b.FoldFirst([]*ir.Expr{e}, team, func(count *ir.Expr) *ir.Expr {
				return b.Counted(b.Select(wanted, count, b.Int(0)), math.MaxInt32-1)
			})
		}
		body()
	}) {
		b.Emit(stmt)
	}
}
