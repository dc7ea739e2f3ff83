package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// unknownPasses is a guess at the length of a loop that data decides.
const unknownPasses = 16

// tileCost estimates the operations in one tile. Plan expressions saturate, so it cannot wrap.
func (p *phase) tileCost(t schedule.Tile) plan.Expr {
	exprs := p.members.exprs()
	longest := slices.MaxFunc(p.members, func(a, b *flow.Node) int { return len(a.Axes) - len(b.Axes) })
	inner := hostOp(plan.OpMul, p.host(p.Points(longest.Axes[len(p.grid):])), plan.Const(int64(operations(exprs))))
	cost := hostOp(plan.OpAdd, inner, p.loopCost(exprs, 2))
	if t.Width != nil {
		width := p.Min(t.Width, p.Points(p.grid[len(p.grid)-1:]))
		cost = hostOp(plan.OpMul, cost, hostOp(plan.OpMul, p.host(width), plan.Const(int64(t.Height))))
	}
	return cost
}

// operations counts the work in exprs outside their loops, and one for a store.
func operations(exprs []*ir.Expr) int {
	return 1 + analysis.CostWhere(func(e *ir.Expr) bool { return len(e.Free) > 0 && len(e.Bound) == 0 }, exprs...).Work
}

// loopCost estimates the loops in exprs that run at each point, to a depth.
func (p *phase) loopCost(exprs []*ir.Expr, depth int) plan.Expr {
	var cost plan.Expr
	ir.Walk(func(e *ir.Expr) bool {
		if len(e.Bound) == 0 || len(e.Free) == 0 || depth == 0 {
			return len(e.Bound) == 0 && analysis.HasLoops(e)
		}
		passes := plan.Const(unknownPasses)
		var ranges []ir.Range
		if e.Op == ir.OpLoop {
			ranges = []ir.Range{e.FuncLoop().Range}
		} else {
			ranges = e.Ranges()
		}
		if analysis.Regular(ranges) {
			passes = p.host(p.Points(ranges))
		}
		pass := hostOp(plan.OpAdd, plan.Const(int64(operations(e.Args))), p.loopCost(e.Args, depth-1))
		cost = hostOp(plan.OpAdd, cost, hostOp(plan.OpMul, passes, pass))
		return false
	}, exprs...)
	return cost
}

func (p *phase) host(e *ir.Expr) plan.Expr {
	return layout.HostExpr(p.Target.Spec, p.Target.Dispatch.Around, e)
}

// hostOp is plan.Apply with constants folded.
func hostOp(op plan.Op, x, y plan.Expr) plan.Expr {
	e := plan.Apply(op, x, y)
	switch {
	case x.Op == plan.OpConst && y.Op == plan.OpConst:
		return plan.Const(e.Eval(nil))
	case op == plan.OpAdd && isConst(x, 0), op == plan.OpMul && isConst(x, 1):
		return y
	case op == plan.OpAdd && isConst(y, 0), op == plan.OpMul && isConst(y, 1):
		return x
	}
	return e
}

func isConst(e plan.Expr, v int64) bool { return e.Op == plan.OpConst && e.Value == v }
