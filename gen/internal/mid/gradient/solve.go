package gradient

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// A system is a use on its way to becoming a gather. Each subscript of the leaf is an equation, which is solved for an index.
//
//	x[2*i + a] for i in N, a in 2    at x[p] is    i = p / 2, a = p % 2, if i < N
type system struct {
	*expander
	// The ranges of the use are those that are left, to be summed over.
	use
	// subs has the leaf's subscripts, and at the target's so far.
	subs, at []*ir.Expr
	// limits keep the solved indexes inside ranges that the host knows, and segments inside the others.
	limits   []*ir.Expr
	segments []segment
}

// A segment says that value lies in a range which differs from point to point.
type segment struct{ lo, hi, value *ir.Expr }

// rewrite returns s with the image of each of its expressions, but for those of its ranges.
func (s system) rewrite(image func(*ir.Expr) *ir.Expr) system {
	all := func(exprs []*ir.Expr) []*ir.Expr {
		images := slices.Clone(exprs)
		for i, e := range exprs {
			if e != nil {
				images[i] = image(e)
			}
		}
		return images
	}
	s.guard, s.entries, s.subs, s.at, s.limits = all(s.guard), all(s.entries), all(s.subs), all(s.at), all(s.limits)
	s.segments = slices.Clone(s.segments)
	for i, g := range s.segments {
		s.segments[i] = segment{image(g.lo), image(g.hi), image(g.value)}
	}
	if s.adjoint != nil {
		s.seed, s.adjoint = image(s.seed), image(s.adjoint)
	}
	return s
}

// replacing returns s without the range of an index, which has a value.
func (s system) replacing(index *ir.Var, value *ir.Expr) system {
	vars, values := []*ir.Var{index}, []*ir.Expr{value}
	var left []ir.Range
	for _, r := range s.ranges {
		at := s.Subst(vars, values)
		if lo, hi := at.Apply(r.Lo), at.Apply(r.Hi); lo != r.Lo || hi != r.Hi {
			// What is known of the old index no longer holds.
			moved := s.LoopIndex(r.Index.Name, lo, hi)
			vars, values, r = append(vars, r.Index), append(values, moved), ir.Range{Index: moved.Var, Lo: lo, Hi: hi}
		}
		if r.Index != index {
			left = append(left, r)
		}
	}
	s.ranges = left
	return s.rewrite(s.Subst(vars, values).Apply)
}

// eliminate is replacing for a value that may be outside the range.
func (s system) eliminate(r ir.Range, value *ir.Expr) system {
	if isBox(r) {
		s = s.limited(s.le(r.Lo, value), s.lt(value, r.Hi))
	} else {
		s.segments = append(slices.Clip(s.segments), segment{r.Lo, r.Hi, value})
	}
	return s.replacing(r.Index, value)
}

func (s system) limited(conds ...*ir.Expr) system {
	s.limits = slices.Concat(s.limits, conds)
	return s
}

// canEliminate reports whether the ranges stay in order if the index of r takes a value.
func (s system) canEliminate(r ir.Range, value *ir.Expr) bool {
	bounds := slices.ContainsFunc(s.ranges, func(other ir.Range) bool { return other.Lo.Uses(r.Index) || other.Hi.Uses(r.Index) })
	return !r.IsStored() && !(bounds && using(s.ranges)(value))
}

// withIndex returns s with one more range, and the value of its index.
func (s system) withIndex(name string, count *ir.Expr) (system, *ir.Expr) {
	if count.IsInt(1) {
		return s, s.Int(0)
	}
	r := s.index(name, count)
	s.ranges = slices.Insert(slices.Clone(s.ranges), 0, r)
	return s, s.Var(r.Index)
}

// A move is a range, and by how much its index moves a subscript.
type move struct {
	ir.Range
	slope *ir.Expr
}

// moves writes an i32 as the sum of moves and an offset that uses none of the ranges, if it has that form.
func (s system) moves(e *ir.Expr) (moves []move, offset *ir.Expr, ok bool) {
	if e.Type != plan.I32 {
		return nil, nil, false
	}
	rest := s.Poly(e)
	for _, r := range s.ranges {
		slope, others, linear := rest.Linear(s.Var(r.Index))
		if !linear || !s.FromPoly(slope).OnHost() {
			return nil, nil, false
		}
		if rest = others; len(slope) > 0 {
			moves = append(moves, move{r, s.FromPoly(slope)})
		}
	}
	offset = s.FromPoly(rest)
	return moves, offset, !using(s.ranges)(offset)
}

// extremes returns the least and the greatest sum of moves, if the host knows them.
func (s system) extremes(moves []move) (least, most *ir.Expr, ok bool) {
	least, most = s.Int(0), s.Int(0)
	for _, m := range moves {
		low, high := s.Mul(m.slope, m.Lo), s.Mul(m.slope, s.Plus(m.Hi, -1))
		if !s.NotNegative(m.slope) {
			if low, high = high, low; !s.AtMost(m.slope, s.Int(0)) {
				return nil, nil, false
			}
		}
		least, most = s.Add(least, low), s.Add(most, high)
	}
	return least, most, least.OnHost() && most.OnHost()
}

// bounds is extremes for an expression.
func (s system) bounds(e *ir.Expr) (least, most *ir.Expr, ok bool) {
	moves, offset, ok := s.moves(e)
	if ok {
		least, most, ok = s.extremes(moves)
	}
	if !ok || !offset.OnHost() {
		return nil, nil, false
	}
	return s.Add(least, offset), s.Add(most, offset), true
}

// solve returns s with e == value. It eliminates at least one index that e uses, if there is any.
func (s system) solve(e, value *ir.Expr) (system, bool) {
	moves, offset, ok := s.moves(e)
	if !ok {
		return s, false
	}
	if len(moves) == 0 {
		return s.limited(s.Eq(e, value)), true
	}
	value = s.Sub(value, offset)
	if solved, ok := s.solveDigits(moves, value); ok {
		return solved, true
	}
	// The index that goes should be the longest, which leaves the least to sum over.
	var best *move
	for i, m := range moves {
		if m.slope.Op == ir.OpConst && s.canEliminate(m.Range, s.Sub(value, s.total(moves, i))) && (best == nil || s.isLonger(m.Range, best.Range)) {
			best = &moves[i]
		}
	}
	if best == nil {
		return s, false
	}
	value = s.Sub(value, s.total(moves, slices.Index(moves, *best)))
	slope, _ := best.slope.Int()
	if slope < 0 {
		slope, value = -slope, s.Sub(s.Int(0), value)
	}
	if slope > 1 {
		s, value = s.limited(s.isZero(s.Apply(ir.OpRem, value, s.Int(slope)))), s.div(value, s.Int(slope))
	}
	return s.eliminate(best.Range, value), true
}

// total returns the sum of all moves but one.
func (s system) total(moves []move, except int) *ir.Expr {
	sum := s.Int(0)
	for i, m := range moves {
		if i != except {
			sum = s.Add(sum, s.Mul(m.slope, s.Var(m.Index)))
		}
	}
	return sum
}

// isLonger reports whether an inner range has more points than an outer one, or is likely to.
func (s system) isLonger(inner, outer ir.Range) bool {
	length, fixed := s.Sub(outer.Hi, outer.Lo).Int()
	other, alsoFixed := s.Sub(inner.Hi, inner.Lo).Int()
	return fixed && (alsoFixed && other > length || !alsoFixed && length <= analysis.ShortRange)
}

// solveDigits solves for an index whose step is longer than all that the others can add, as a digit of a number is.
func (s system) solveDigits(moves []move, value *ir.Expr) (system, bool) {
	if len(moves) < 2 || using(s.ranges)(value) {
		return s, false
	}
	for i, m := range moves {
		least, most, ok := s.extremes(slices.Delete(slices.Clone(moves), i, i+1))
		if !ok || !m.Lo.IsInt(0) || !s.NotNegative(m.slope) || !s.AtMost(s.Plus(s.Sub(most, least), 1), m.slope) || !s.canEliminate(m.Range, value) {
			continue
		}
		above := s.Sub(value, least)
		rest := s.limited(s.le(s.Int(0), above)).eliminate(m.Range, s.div(above, m.slope))
		return rest.solve(s.total(moves, i), s.Add(s.Apply(ir.OpRem, above, m.slope), least))
	}
	return s, false
}

// withoutDivisions gives indexes of their own to the quotients and the remainders in the subscripts, as far as it can.
func (s system) withoutDivisions() system {
	for tries := 0; tries < maxDivisions; tries++ {
		var divisions []*ir.Expr
		ir.Walk(func(e *ir.Expr) bool {
			if e.Type == plan.I32 && (e.Op == ir.OpDiv || e.Op == ir.OpRem || e.Op == ir.OpMod) && using(s.ranges)(e) && e.Args[1].OnHost() {
				divisions = append(divisions, e)
			}
			return e.Op != ir.OpLoad && len(e.Bound) == 0
		}, s.subs...)
		found := slices.ContainsFunc(divisions, func(e *ir.Expr) bool {
			divided, ok := s.divided(e.Args[0], e.Args[1])
			if ok {
				s = divided
			}
			return ok
		})
		if !found {
			break
		}
	}
	return s
}

const maxDivisions = 16

// divided returns s with a dividend that is not negative written as quotient * divisor + remainder.
func (s system) divided(dividend, divisor *ir.Expr) (system, bool) {
	_, most, ok := s.bounds(dividend)
	if !ok || !s.NotNegative(dividend) || !s.NotNegative(divisor) {
		return s, false
	}
	old := s.ranges
	s, quotient := s.withIndex("quotient", s.Plus(s.div(most, s.Max(divisor, s.Int(1))), 1))
	s, remainder := s.withIndex("remainder", divisor)
	parts := s.ranges[:len(s.ranges)-len(old)]
	s = s.rewrite(s.Replacer(images{
		s.Table.Apply(ir.OpDiv, dividend, divisor): quotient,
		s.Table.Apply(ir.OpRem, dividend, divisor): remainder,
		s.Table.Apply(ir.OpMod, dividend, divisor): remainder,
	}).Rewrite)
	s.ranges = old
	s, ok = s.solve(dividend, s.Add(s.Mul(quotient, divisor), remainder))
	s.ranges = slices.Concat(parts, s.ranges)
	return s, ok
}

// isInjective reports whether no two points of ranges can have the same subscripts.
func (x *expander) isInjective(subs []*ir.Expr, ranges []ir.Range) bool {
	s := system{expander: x, subs: subs}
	s.ranges = ranges
	s = s.withoutDivisions()
	for _, axis := range s.easiestFirst() {
		if solved, ok := s.solve(s.subs[axis], x.Var(x.NewVar("p", plan.I32))); ok {
			s = solved
		}
	}
	return len(s.ranges) == 0
}

// easiestFirst returns the axes by the number of indexes in their subscripts.
func (s system) easiestFirst() []int {
	axes := make([]int, len(s.subs))
	for axis := range axes {
		axes[axis] = axis
	}
	cost := func(axis int) int { return len(s.subs[axis].Free) + 16*int(s.subs[axis].Has&ir.HasLoad) }
	slices.SortStableFunc(axes, func(a, b int) int { return cost(a) - cost(b) })
	return axes
}

// alongColumn solves a subscript that visits the stored entries of a row, by visiting those of the column p. Ranks hold no whole columns.
func (s system) alongColumn(sub, p *ir.Expr) (system, bool) {
	at := slices.Index(ir.Indexes(s.ranges), sub.Var)
	if at < 0 || !s.ranges[at].IsStored() || s.spec.Distribute != nil {
		return s, false
	}
	row := s.ranges[at]
	moves, _, ok := s.moves(row.Hi.Args[0])
	if !ok || len(moves) != 1 || !moves[0].slope.IsInt(1) {
		return s, false
	}
	column := s.index(moves[0].Index.Name, s.StoredInColumn(row.Hi.Buffer, p))
	if row.LineAxis() == 1 {
		column = s.index(moves[0].Index.Name, s.Stored(row.Hi.Buffer, p))
	}
	s, ok = s.limited(s.lt(p, row.Hi.Buffer.Shape[1-row.LineAxis()])).replacing(row.Index, p).solve(row.Hi.Args[0], s.Var(column.Index))
	s.ranges = slices.Insert(s.ranges, 0, column)
	return s, ok
}
