package gradient

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// contribution returns the sum over the ranges that are left, and the condition under which it counts.
func (s system) contribution() (cond, value *ir.Expr) {
	s = s.withSortedSegments().inMemoryOrder()
	for _, g := range s.segments {
		s.guard = slices.Concat([]*ir.Expr{s.le(g.lo, g.value), s.lt(g.value, g.hi)}, s.guard)
	}
	varies := using(s.ranges)
	limits, outerLimits := divide(s.limits, varies)
	guard, outerGuard := divide(s.guard, varies)
	cond = s.And(slices.Concat(outerLimits, outerGuard)...)
	if len(s.ranges) == 0 {
		return cond, s.times(append(s.entries, s.unlessSkipped(s.seed, s.adjoint)))
	}
	factored := s.factor(s.adjoint, s.seed, varies)
	term := factored.term
	if len(s.leaf.Free) > 1 && s.isContraction(term) {
		term, limits = s.padded(term, limits)
	} else if varies(s.seed) {
		term = s.unlessSkipped(s.seed, term)
	}
	sum := s.sum(s.times(append(s.entries, term)), slices.Concat(limits, guard), s.ranges)
	return cond, s.scale(sum, factored.coefficient)
}

// A product is a term that varies, times a coefficient that does not.
type product struct{ term, coefficient *ir.Expr }

// isContraction reports whether term is a product of which no factor varies with all the indexes of the result. A test of each term would cost it its tiles.
func (s system) isContraction(term *ir.Expr) bool {
	results, _ := divide(term.Free, func(v *ir.Var) bool { return !slices.Contains(ir.Indexes(s.ranges), v) })
	var shared func(e *ir.Expr) bool
	shared = func(e *ir.Expr) bool {
		lacks := slices.ContainsFunc(results, func(v *ir.Var) bool { return !e.Uses(v) })
		return lacks || e.Op == ir.OpMul && shared(e.Args[0]) && shared(e.Args[1])
	}
	return term.Op == ir.OpMul && shared(term)
}

// factor takes out of e, a multiple of seed, what does not vary.
func (x *expander) factor(e, seed *ir.Expr, varies func(*ir.Expr) bool) product {
	done := map[*ir.Expr]product{}
	var split, operation func(e *ir.Expr) product
	split = func(e *ir.Expr) product {
		if _, known := done[e]; !known {
			done[e] = operation(e)
		}
		return done[e]
	}
	operation = func(e *ir.Expr) product {
		one := x.constant(e, 1)
		switch args := e.Args; {
		case !varies(e):
			return product{one, e}
		case e.Op == ir.OpNeg:
			return product{split(args[0]).term, x.neg(split(args[0]).coefficient)}
		case e.Op == ir.OpMul:
			a, b := split(args[0]), split(args[1])
			return product{x.Mul(a.term, b.term), x.Mul(a.coefficient, b.coefficient)}
		case e.Op == ir.OpDiv && varies(args[1]):
			return product{x.div(split(args[0]).term, args[1]), split(args[0]).coefficient}
		case e.Op == ir.OpDiv:
			return product{split(args[0]).term, x.div(split(args[0]).coefficient, args[1])}
		case e.Op == ir.OpAdd && split(args[0]).term == split(args[1]).term:
			return product{split(args[0]).term, x.Add(split(args[0]).coefficient, split(args[1]).coefficient)}
		case e.Op == ir.OpSelect && !varies(args[0]) && args[2] == x.Zero(e.Type) && split(args[1]).term == seed:
			// Any other term might be NaN where the guard skips it.
			return product{seed, x.where(args[:1], split(args[1]).coefficient)}
		}
		return product{e, one}
	}
	return split(e)
}

// scale returns a sum times a coefficient that was taken out of its terms, and so must not count if they are all skipped.
func (x *expander) scale(sum, coefficient *ir.Expr) *ir.Expr {
	finite := true
	ir.Walk(func(e *ir.Expr) bool {
		v, constant := e.Float()
		finite = finite && (constant && math.Abs(v) < math.MaxFloat32 || e.Op == ir.OpAdd || e.Op == ir.OpMul || e.Op == ir.OpNeg)
		return finite
	}, coefficient)
	if finite {
		return x.Mul(sum, coefficient)
	}
	return x.withoutNaN(sum, x.Mul(sum, coefficient))
}

// isData reports whether e may differ from point to point, or be read from a buffer.
func isData(e *ir.Expr) bool { return len(e.Free) > 0 || e.Has&ir.HasLoad != 0 }

// collect returns the sum of products, with one multiplication for each coefficient as in a stencil, or nil for none.
func (x *expander) collect(products []product) (sum *ir.Expr) {
	for len(products) > 0 {
		coefficient := products[0].coefficient
		var alike []product
		var terms *ir.Expr
		alike, products = divide(products, func(p product) bool { return p.coefficient == coefficient })
		for _, p := range alike {
			terms = x.plus(terms, p.term)
		}
		sum = x.plus(sum, x.scale(terms, coefficient))
	}
	return sum
}

// inMemoryOrder returns s with the ranges of a box in the order of the seed's subscripts, so that the last runs along its rows.
func (s system) inMemoryOrder() system {
	loads := analysis.Loads(s.seed)
	if len(loads) != 1 || !isBox(s.ranges...) {
		return s
	}
	axis := func(r ir.Range) int {
		return slices.IndexFunc(loads[0].Args, func(sub *ir.Expr) bool { return sub.Uses(r.Index) })
	}
	s.ranges = slices.SortedStableFunc(slices.Values(s.ranges), func(a, b ir.Range) int { return axis(a) - axis(b) })
	return s
}

// padded moves into a product's first factor the limits that only concern it, as the zeros around a convolution's input do.
// The sum can then be a contraction.
func (x *expander) padded(term *ir.Expr, limits []*ir.Expr) (padded *ir.Expr, others []*ir.Expr) {
	first, second := term.Args[0], term.Args[1]
	covers := func(e, cond *ir.Expr) bool {
		return !slices.ContainsFunc(cond.Free, func(v *ir.Var) bool { return !e.Uses(v) })
	}
	own, others := divide(limits, func(cond *ir.Expr) bool { return covers(first, cond) && !covers(second, cond) })
	return x.Mul(x.where(own, first), second), others
}

// withSortedSegments narrows a sum over all segments to those that hold the element. If their ends are sorted, as
// they nearly always are, two binary searches find those.
func (s system) withSortedSegments() system {
	for _, g := range s.segments {
		used, _ := divide(s.ranges, func(r ir.Range) bool { return g.lo.Uses(r.Index) || g.hi.Uses(r.Index) })
		if len(used) != 1 || !isBox(used[0]) || (g.lo.Has|g.hi.Has)&ir.HasLoad == 0 || using(s.ranges)(g.value) {
			continue
		}
		r := used[0]
		at := func(end, index *ir.Expr) *ir.Expr { return s.Subst([]*ir.Var{r.Index}, []*ir.Expr{index}).Apply(end) }
		pair := s.index(r.Index.Name, s.Plus(r.Hi, -1))
		rises := func(end *ir.Expr) *ir.Expr {
			return s.le(at(end, s.Var(pair.Index)), at(end, s.Plus(s.Var(pair.Index), 1)))
		}
		sorted := s.Reduce(ir.All, s.Table.Apply(ir.OpAnd, rises(g.lo), rises(g.hi)), s.Bool(true), pair)
		firstPast := func(end *ir.Expr) *ir.Expr {
			return s.search(r, func(index *ir.Expr) *ir.Expr { return s.lt(g.value, at(end, index)) })
		}
		lo, hi := s.Select(sorted, firstPast(g.hi), r.Lo), s.Select(sorted, firstPast(g.lo), r.Hi)
		narrowed := s.LoopIndex(r.Index.Name, lo, hi)
		s = s.replacing(r.Index, narrowed)
		s.ranges = slices.Insert(s.ranges, 0, ir.Range{Index: narrowed.Var, Lo: lo, Hi: hi})
		break
	}
	return s
}

// search returns the first index of a range at which a condition holds, or its end. The condition holds from there on.
func (x *expander) search(r ir.Range, holds func(index *ir.Expr) *ir.Expr) *ir.Expr {
	lo, hi := x.Var(x.NewVar("lo", plan.I32)), x.Var(x.NewVar("hi", plan.I32))
	middle := x.Add(lo, x.Apply(ir.OpShr, x.Sub(hi, lo), x.Int(1)))
	found := holds(middle)
	return x.Loop(ir.FuncLoop{
		Range: x.index("halving", x.Int(32)), While: x.lt(lo, hi), Carried: []*ir.Var{lo.Var, hi.Var},
		Init: []*ir.Expr{r.Lo, r.Hi}, Next: []*ir.Expr{x.Select(found, lo, x.Plus(middle, 1)), x.Select(found, middle, hi)},
	})[0]
}
