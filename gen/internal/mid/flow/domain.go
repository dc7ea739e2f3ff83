package flow

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// Schedules count the points of a range in an i32, but range(lo, hi) can have nearly 2^32. A reduction that gives
// a single value takes such a wide range four points at a time. Anywhere else one is refused: when the dims
// are given if they decide it, and otherwise by a fault.

// A domain is the translated ranges of a reduction.
type domain struct {
	ranges []ir.Range
	// wide says for each range whether it goes by fours.
	wide []bool
	// most bounds the points, unless tooMany holds, which is a fault.
	most    float64
	tooMany *ir.Expr
	// rows has the faults of stored ranges.
	rows []rowCheck
}

// domainOf binds ranges of the reduction e.
func (t *translator) domainOf(e *ir.Expr, source []ir.Range) domain {
	d := domain{wide: make([]bool, len(source)), most: 1, tooMany: t.Bool(false)}
	for i, r := range source {
		if r.IsStored() {
			t.bindStored(&d, r)
			continue
		}
		lo, hi := t.expr(r.Lo), t.expr(r.Hi)
		if t.mayBeWide(lo, hi) && t.goesByFours(e, r.Index, lo, hi) {
			d.ranges, d.wide[i], d.most = append(d.ranges, t.bindFrom(r.Index, lo, hi, t.Int(0))), true, d.most*(1<<32)
			continue
		}
		if wide := t.isWide(lo, hi); wide.UsesAny(ir.Indexes(d.ranges)) {
			d.tooMany = t.Or(d.tooMany, t.Somewhere(wide, d.ranges))
		} else {
			d.tooMany = t.Or(d.tooMany, wide)
		}
		bound := t.bind(r.Index, lo, hi)
		d.ranges, d.most = append(d.ranges, bound), d.most*float64(max(t.Greatest(t.Length(bound.Lo, bound.Hi)), 0))
	}
	return d
}

// mayBeWide reports whether a range could have 2^31 points or more.
func (s *Spec) mayBeWide(lo, hi *ir.Expr) bool {
	if s.NotNegative(lo) || int64(s.Greatest(hi))-int64(s.Least(lo)) <= math.MaxInt32 {
		return false
	}
	return lo.Op == ir.OpConst && hi.Op == ir.OpConst || !s.Exact(s.Sub(hi, lo))
}

// isWide returns whether a range has 2^31 points or more, at dims that have been accepted.
func (s *Spec) isWide(lo, hi *ir.Expr) *ir.Expr {
	if length := s.Length(lo, hi); !s.mayBeWide(lo, hi) || length.OfDims() && length.Op != ir.OpConst {
		return s.Bool(false)
	}
	return s.And(s.Apply(ir.OpLt, lo, s.Int(0)), s.Apply(ir.OpLt, s.Plus(lo, math.MaxInt32), hi))
}

// goesByFours reports whether a range of e that may be wide is worth the slower form that can take one.
func (t *translator) goesByFours(e *ir.Expr, index *ir.Var, lo, hi *ir.Expr) bool {
	if e.Reduction.IsArg() || len(lo.Free)+len(hi.Free) > 0 {
		return false
	}
	// So many points would run outside a buffer that has no boundary.
	checked := e.Cond().IsBool(true) && slices.ContainsFunc(analysis.Loads(e.Body()), func(load *ir.Expr) bool {
		return load.Buffer.Boundary == nil && slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.Type == plan.I32 && t.Stride(sub, index) == 1 })
	})
	return lo.Op == ir.OpConst && hi.Op == ir.OpConst || len(e.Free) == 0 && !checked
}

// flatten makes sure that an i32 counts the points of a domain that schedules may take as one run.
func (t *translator) flatten(d *domain, exprs ...*ir.Expr) {
	if len(d.ranges) < 2 || d.most <= math.MaxInt32 || !analysis.Regular(d.ranges) || !t.Flattens(d.ranges, exprs...) {
		return
	}
	d.most = math.MaxInt32
	if analysis.Storable(d.ranges) {
		t.requireCountable(t.Points(d.ranges))
		return
	}
	points := t.Float(plan.F32, 1)
	for i := range d.ranges {
		points = t.Mul(points, t.Convert(plan.F32, t.Points(d.ranges[i:i+1])))
	}
	// The margin covers the rounding of the product.
	d.tooMany = t.Or(d.tooMany, t.Apply(ir.OpLt, t.Float(plan.F32, 1<<31-1<<12), points))
}

// requireCountable refuses the dims for which a number of points is more than an i32 holds.
func (t *translator) requireCountable(points *ir.Expr) {
	known := slices.ContainsFunc(t.Limits, func(limit Limit) bool { return limit.Points == points })
	if points.OfDims() && !t.Exact(points) && !known {
		message := fmt.Sprintf("rule %s: the ranges for %s have %s points, and the limit is 2^31-1", t.at.origin.Rule, t.at.origin.Variable, points)
		t.Limits = append(t.Limits, Limit{points, message})
	}
}

// countable returns result, with a fault if the domain has too many points, or a row that a matrix lacks.
func (t *translator) countable(d domain, result *ir.Expr) *ir.Expr {
	for _, row := range d.rows {
		result = t.faulting(result, row.outside, plan.BadRead, row.matrix.Name)
	}
	return t.faulting(result, d.tooMany, plan.TooManyPoints, t.at.origin.Variable)
}

// faulting returns result, with a fault where bad holds.
// A select would put result behind a guard, and so keep it from the better schedules.
func (t *translator) faulting(result, bad *ir.Expr, fault plan.Fault, buffer string) *ir.Expr {
	if bad.IsBool(false) {
		return result
	}
	op := ir.OpOr
	if result.Type.IsFloat() {
		op = ir.OpMul
	}
	return t.Apply(op, result, t.checked(t.Not(bad), t.Identity(op, result.Type), fault, buffer))
}

// over returns body combined over the points of a domain at which cond holds.
//
//	sum(f(k) for k in range(lo, hi)), if wide, is    sum(sum(f(4*q+r) for r in 4 if lo <= 4*q+r < hi) for q in range(lo>>2, hi>>2 + 1))
func (s *Spec) over(d domain, reduction ir.Reduction, body, cond *ir.Expr) *ir.Expr {
	at := slices.Index(d.wide, true)
	if at < 0 {
		return s.Reduce(reduction, body, cond, d.ranges...)
	}
	if rest := (domain{ranges: d.ranges[at+1:], wide: d.wide[at+1:]}); len(rest.ranges) > 0 {
		body, cond = s.over(rest, reduction, body, cond), s.Bool(true)
	}
	wide, zero, two, four := d.ranges[at], s.Int(0), s.Int(2), s.Int(4)
	first := s.Apply(ir.OpShr, wide.Lo, two)
	fours := s.Plus(s.Sub(s.Apply(ir.OpShr, wide.Hi, two), first), 1)
	q, r := s.LoopIndex(wide.Index.Name, zero, fours), s.LoopIndex(wide.Index.Name, zero, four)
	k := s.Add(s.Mul(s.Add(first, q), four), r)
	inside, point := s.And(s.Apply(ir.OpLe, wide.Lo, k), s.Apply(ir.OpLt, k, wide.Hi)), s.At(d.ranges[at:at+1], []*ir.Expr{k})
	inner := s.Reduce(reduction, point.Apply(body), s.And(inside, point.Apply(cond)), ir.Range{Index: r.Var, Lo: zero, Hi: four})
	return s.Reduce(reduction, inner, s.Bool(true), append(slices.Clip(d.ranges[:at]), ir.Range{Index: q.Var, Lo: zero, Hi: fours})...)
}
