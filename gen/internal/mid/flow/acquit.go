package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// acquitSteps bounds the cases that one proof may go through.
const acquitSteps = 400

// acquit removes the faults that a statement's own tests of its indexes rule out.
//
//	y[i] = x[i-1] if i > 0    faults only if    0 < i && !(0 <= i-1)
func (s *Spec) acquit(a *assignment) {
	if a.value.Has&ir.HasFault == 0 {
		return
	}
	_, traps, _ := s.defuse(s.Select(a.cond, a.value, s.Zero(a.value.Type)))
	possible := map[int]bool{}
	for _, trap := range traps {
		steps := acquitSteps
		possible[trap.site] = possible[trap.site] || s.possible([]literal{{trap.when, true}}, a.ranges, &steps)
	}
	a.value = s.Rewriter(func(e *ir.Expr) bool { return e.Has&ir.HasFault == 0 }, func(e *ir.Expr) *ir.Expr {
		if may, judged := possible[int(e.Bits)]; e.Op == ir.OpFault && judged && !may {
			return s.Zero(e.Type)
		}
		return e
	}).Rewrite(a.value)
}

// A literal is a condition and the value that it must have.
type literal struct {
	cond  *ir.Expr
	holds bool
}

// possible reports false only if no point of ranges satisfies all of wanted.
func (s *Spec) possible(wanted []literal, ranges []ir.Range, steps *int) bool {
	if *steps--; *steps < 0 {
		return true
	}
	with := func(i int, parts ...literal) bool {
		return s.possible(slices.Concat(wanted[:i], parts, wanted[i+1:]), ranges, steps)
	}
	for i, l := range wanted {
		switch args := l.cond.Args; {
		case l.cond.IsBool(!l.holds):
			return false
		case l.cond.Op == ir.OpNot:
			return with(i, literal{args[0], !l.holds})
		case l.cond.Op == ir.OpLogicalAnd && l.holds, l.cond.Op == ir.OpLogicalOr && !l.holds:
			return with(i, literal{args[0], l.holds}, literal{args[1], l.holds})
		}
	}
	for i, l := range wanted {
		if l.cond.Op == ir.OpLogicalAnd || l.cond.Op == ir.OpLogicalOr {
			return with(i, literal{l.cond.Args[0], l.holds}) || with(i, literal{l.cond.Args[1], l.holds})
		}
	}
	return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return s.excludes(wanted, r) })
}

// excludes reports whether comparisons leave no value for the index of r.
func (s *Spec) excludes(comparisons []literal, r ir.Range) bool {
	index := s.Var(r.Index)
	var lows, highs []*ir.Expr
	for _, l := range comparisons {
		cond := l.cond
		switch {
		case cond.Op == ir.OpEq && !l.holds, cond.Op == ir.OpNe && l.holds:
			// Not being at one end of the range is being past it.
			if x, y := cond.Args[0], cond.Args[1]; x == index && y == r.Lo {
				lows = append(lows, s.Plus(y, 1))
			} else if x == index && r.Hi.OfDims() && y == s.Plus(r.Hi, -1) {
				highs = append(highs, y)
			}
			continue
		case cond.Op == ir.OpLt && !l.holds:
			cond = s.Table.Apply(ir.OpLe, cond.Args[1], cond.Args[0])
		case cond.Op == ir.OpLe && !l.holds:
			cond = s.Table.Apply(ir.OpLt, cond.Args[1], cond.Args[0])
		}
		low, high := s.limits(cond, index)
		lows, highs = append(lows, low...), append(highs, high...)
	}
	return slices.ContainsFunc(lows, func(low *ir.Expr) bool {
		return slices.ContainsFunc(highs, func(high *ir.Expr) bool { return s.AtMost(high, low) })
	})
}
