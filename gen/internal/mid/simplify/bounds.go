package simplify

import (
	"slices"
	"sort"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// UpperBound returns the least number from 0 up that x - y can be proved not to exceed, if there is one below limit.
func (b *Builder) UpperBound(x, y *ir.Expr, limit int64) (bound int64, ok bool) {
	gap := b.Poly(y).Sub(b.Poly(x))
	holds := func(slack int) bool { return b.prove(gap.Add(ir.ConstPoly(int64(slack)))) }
	switch {
	case holds(0):
		return 0, true
	case !holds(int(limit - 1)):
		return 0, false
	}
	return int64(sort.Search(int(limit-1), holds)), true
}

// Affine writes e as slope*index + offset for a constant slope. The offset is nil if e has no such form.
func (b *Builder) Affine(e *ir.Expr, index *ir.Var) (slope int64, offset *ir.Expr) {
	factor, rest, linear := b.Poly(e).Linear(b.Var(index))
	slope, constant := factor.Const()
	if offset = b.FromPoly(rest); !linear || !constant || offset.Uses(index) {
		return 0, nil
	}
	return slope, offset
}

// Solve writes slack >= 0 as lo <= index or as index < hi, if slack moves by one with the index. The other end is nil.
func (b *Builder) Solve(slack *ir.Expr, index *ir.Var) (lo, hi *ir.Expr) {
	switch slope, offset := b.Affine(slack, index); slope {
	case 1:
		return b.Canonical(b.Sub(b.Int(0), offset)), nil
	case -1:
		return nil, b.Canonical(b.Plus(offset, 1))
	}
	return nil, nil
}

// satisfiableSteps bounds the cases that Satisfiable goes through.
const satisfiableSteps = 400

// Satisfiable reports false only if cond fails at every point of ranges.
func (b *Builder) Satisfiable(cond *ir.Expr, ranges []ir.Range) bool {
	steps := satisfiableSteps
	return b.possible([]literal{{cond, true}}, ranges, &steps)
}

// A literal is a condition and the value that it must have.
type literal struct {
	cond  *ir.Expr
	holds bool
}

// possible reports false only if no point of ranges satisfies all of wanted.
func (b *Builder) possible(wanted []literal, ranges []ir.Range, steps *int) bool {
	if *steps--; *steps < 0 {
		return true
	}
	with := func(i int, parts ...literal) bool {
		return b.possible(slices.Concat(wanted[:i], parts, wanted[i+1:]), ranges, steps)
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
	return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return b.excludes(wanted, r) })
}

// excludes reports whether comparisons leave no value for the index of r.
func (b *Builder) excludes(comparisons []literal, r ir.Range) bool {
	index := b.Var(r.Index)
	var lows, highs []*ir.Expr
	for _, l := range comparisons {
		cond := l.cond
		switch {
		case cond.Op == ir.OpEq && !l.holds, cond.Op == ir.OpNe && l.holds:
			// Not being at one end of the range is being past it.
			if x, y := cond.Args[0], cond.Args[1]; x == index && y == r.Lo {
				lows = append(lows, b.Plus(y, 1))
			} else if x == index && r.Hi.OfDims() && y == b.Plus(r.Hi, -1) {
				highs = append(highs, y)
			}
			continue
		case cond.Op == ir.OpLt && !l.holds:
			cond = b.Table.Apply(ir.OpLe, cond.Args[1], cond.Args[0])
		case cond.Op == ir.OpLe && !l.holds:
			cond = b.Table.Apply(ir.OpLt, cond.Args[1], cond.Args[0])
		}
		low, high := b.Isolate(cond, index)
		lows, highs = append(lows, low...), append(highs, high...)
	}
	return slices.ContainsFunc(lows, func(low *ir.Expr) bool {
		return slices.ContainsFunc(highs, func(high *ir.Expr) bool { return b.AtMost(high, low) })
	})
}

// Isolate writes a comparison of indexes as low <= k or as k < high, if it is one of those.
func (b *Builder) Isolate(cond, k *ir.Expr) (low, high []*ir.Expr) {
	if cond.Op != ir.OpLt && cond.Op != ir.OpLe || cond.Args[0].Type != plan.I32 || cond.Has != 0 || !b.Exact(cond.Args[0]) || !b.Exact(cond.Args[1]) {
		return nil, nil
	}
	gap := b.Poly(cond.Args[1]).Sub(b.Poly(cond.Args[0]))
	if cond.Op == ir.OpLe {
		gap = gap.Add(ir.ConstPoly(1))
	}
	// A constant may have wrapped on the way, so the limit must leave the same gap.
	same := func(x, y *ir.Expr) bool {
		return b.Exact(x) && b.Exact(y) && len(gap.Sub(b.Poly(y).Sub(b.Poly(x)))) == 0
	}
	switch lo, hi := b.Solve(b.FromPoly(gap.Sub(ir.ConstPoly(1))), k.Var); {
	case lo != nil && same(lo, b.Plus(k, 1)):
		return []*ir.Expr{lo}, nil
	case hi != nil && same(k, hi):
		return nil, []*ir.Expr{hi}
	}
	return nil, nil
}
