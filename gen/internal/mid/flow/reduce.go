package flow

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

// reduce leaves only the reductions that have a Combiner.
func (t *translator) reduce(e *ir.Expr) *ir.Expr {
	if sum := e.SparseSum(); sum != nil {
		return t.sparseSum(e, sum)
	}
	d := t.domainOf(e, e.Ranges())
	body, cond := t.expr(e.Body()), t.expr(e.Cond())
	t.flatten(&d, body, cond)
	var result *ir.Expr
	switch {
	case e.Counts():
		result = t.count(d, t.Convert(plan.I32, body), cond)
	case e.Reduction == ir.Any || e.Reduction == ir.All:
		result = t.over(d, ir.ReductionOf(e.Reduction.Op()), body, cond)
	case e.Reduction == ir.Mean:
		result = t.Apply(ir.OpDiv, t.over(d, ir.Sum, body, cond), t.census(d, e.Type, cond))
	case e.Reduction.IsArg():
		at := t.Project(t.over(d, e.Reduction, t.Tuple(body, t.vars[e.Bound[0]]), cond), 1)
		result = t.Select(t.Eq(at, t.Int(simplify.NoIndex)), t.Int(-1), at)
	default:
		result = t.over(d, e.Reduction, body, cond)
	}
	return t.countable(d, result)
}

// count returns a sum of small i32s that faults rather than wraps.
func (t *translator) count(d domain, term, cond *ir.Expr) *ir.Expr {
	total := t.over(d, ir.Sum, term, cond)
	if d.most*float64(max(t.Greatest(term), -t.Least(term))) <= math.MaxInt32 {
		return total
	}
	return t.fits(total, t.over(d, ir.Sum, t.Convert(plan.F32, term), cond))
}

// fits returns a total, or a fault if it has wrapped. That leaves it 2^32 or more from the
// same total in f32, which errs by far less. Not every device has 64-bit integers.
func (t *translator) fits(total, estimate *ir.Expr) *ir.Expr {
	gap := t.Apply(ir.OpAbs, t.Sub(estimate, t.Convert(plan.F32, total)))
	return t.checked(t.Apply(ir.OpLt, gap, t.Float(plan.F32, 1<<31)), total, plan.Overflow, t.at.origin.Variable)
}

// census returns, as a float, the number of points at which cond holds.
func (t *translator) census(d domain, float ir.Type, cond *ir.Expr) *ir.Expr {
	indexes := ir.Indexes(d.ranges)
	dependent := slices.ContainsFunc(d.ranges, func(r ir.Range) bool { return r.Lo.UsesAny(indexes) || r.Hi.UsesAny(indexes) })
	switch box := !dependent && cond.IsBool(true); {
	case !box && d.most <= math.MaxInt32:
		return t.Convert(float, t.over(d, ir.Sum, t.Int(1), cond))
	case !box:
		return t.over(d, ir.Sum, t.Float(float, 1), cond)
	}
	points := t.Float(float, 1)
	for i, r := range d.ranges {
		length := t.Max(t.Sub(r.Hi, r.Lo), t.Int(0))
		if d.wide[i] {
			length = t.Sub(t.Convert(plan.U32, t.Max(r.Hi, r.Lo)), t.Convert(plan.U32, r.Lo))
		}
		points = t.Mul(points, t.Convert(float, length))
	}
	return points
}
