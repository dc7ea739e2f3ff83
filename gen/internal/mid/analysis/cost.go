package analysis

import "github.com/kiln/kiln/gen/internal/ir"

// A Cost is what the distinct nodes of some expressions add up to. The body of a loop counts once.
type Cost struct {
	// Nodes is a measure of code, and Work of time, in additions.
	Nodes, Work int
	// Loops counts the reductions and loops.
	Loops int
}

// CostWhere measures the parts of exprs for which counts holds. It skips the operands of the others.
func CostWhere(counts func(*ir.Expr) bool, exprs ...*ir.Expr) (cost Cost) {
	ir.Walk(func(e *ir.Expr) bool {
		if !counts(e) {
			return false
		}
		cost.Nodes++
		cost.Work += e.Op.Cost()
		if len(e.Bound) > 0 {
			cost.Loops++
		}
		return true
	}, exprs...)
	return cost
}

// Size returns the number of distinct nodes in exprs.
func Size(exprs ...*ir.Expr) int {
	return CostWhere(func(*ir.Expr) bool { return true }, exprs...).Nodes
}

// Work estimates the time that exprs take at one point. What is the same at all points is computed once, and costs only its use.
func Work(exprs ...*ir.Expr) int {
	uniform := 0
	varying := CostWhere(func(e *ir.Expr) bool {
		if len(e.Free) == 0 && e.Op.Cost() > 0 {
			uniform++
		}
		return len(e.Free) > 0
	}, exprs...)
	return varying.Work + uniform
}
