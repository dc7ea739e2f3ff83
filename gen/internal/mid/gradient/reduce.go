package gradient

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
)

// rebase returns new indexes for ranges, and the substitution of those. They start at 0 if the host knows their lengths.
func (x *expander) rebase(ranges []ir.Range) (rebased []ir.Range, at *simplify.Subst) {
	var values []*ir.Expr
	for i, r := range ranges {
		outer := x.At(ranges[:i], values)
		lo, hi, shift := outer.Apply(r.Lo), outer.Apply(r.Hi), x.Int(0)
		if length := x.Length(lo, hi); length.OnHost() {
			lo, hi, shift = x.Int(0), length, lo
		}
		if lo.IsInt(0) && hi.IsInt(1) {
			values = append(values, shift)
			continue
		}
		index := x.LoopIndex(r.Index.Name, lo, hi)
		rebased, values = append(rebased, ir.Range{Index: index.Var, Lo: lo, Hi: hi}), append(values, x.Add(index, shift))
	}
	return rebased, x.At(ranges, values)
}

// enter returns the domain of the points on which a reduction or a loop depends. Its seed is the sum of the adjoint over the others.
func (c *chain) enter(e *ir.Expr, d domain, adjoint *ir.Expr) domain {
	var used, unused []ir.Range
	for _, r := range slices.Backward(d.ranges) {
		if e.Uses(r.Index) || slices.ContainsFunc(used, func(inner ir.Range) bool { return inner.Lo.Uses(r.Index) || inner.Hi.Uses(r.Index) }) {
			used = slices.Insert(used, 0, r)
		} else {
			unused = slices.Insert(unused, 0, r)
		}
	}
	if len(unused) == 0 {
		if analysis.Size(adjoint) > smallTerm {
			adjoint = c.name("seed", c.unlessSkipped(d.seed, adjoint), d)
		}
		d.seed = adjoint
		return d
	}
	guard, entries := d.guard, d.entries
	guard, d.guard = divide(guard, using(unused))
	entries, d.entries = divide(entries, using(unused))
	d.ranges = used
	d.seed = c.name("seed", c.sum(c.times(append(entries, c.unlessSkipped(d.seed, adjoint))), guard, unused), d)
	return d
}

// reduction hands the adjoint of a reduction to its terms.
func (c *chain) reduction(e *ir.Expr, around domain, adjoint *ir.Expr) {
	d := c.enter(e, around, adjoint)
	ranges, at := c.rebase(e.Ranges())
	body, cond := at.Apply(e.Body()), at.Apply(e.Cond())
	inside := d
	if inside.ranges = slices.Concat(d.ranges, ranges); !cond.IsBool(true) {
		inside = inside.under(analysis.Conjuncts(cond)...)
	}
	switch {
	case len(ranges) == 0:
		c.from(body, inside, d.seed)
	case e.Reduction == ir.Sum:
		c.terms(c.Reduce(ir.Sum, body, cond, ranges...), inside)
	case e.Reduction == ir.Mean:
		c.from(body, inside, c.div(d.seed, c.census(e.Type, cond, ranges, d)))
	case e.Reduction == ir.Prod:
		zeros := c.name("zeros", c.Reduce(ir.Sum, c.Select(c.isZero(body), c.Int(1), c.Int(0)), cond, ranges...), d)
		seed := c.Mul(d.seed, c.name("product", c.Reduce(ir.Prod, c.oneIfZero(body), cond, ranges...), d))
		// Two cases keep what depends on the term apart from what depends on the result, as a scan needs.
		c.pull(body, inside.under(c.Eq(zeros, c.Int(0))), c.div(seed, c.oneIfZero(body)))
		c.pull(body, inside.under(c.isZero(body), c.Eq(zeros, c.Int(1))), seed)
		if len(c.askedLater) > 0 {
			nought := c.name("nought", c.Reduce(ir.Sum, c.ifZero(body), cond, ranges...), d)
			c.pull(body, inside, c.besideZero(body, seed, zeros, nought))
		}
	default:
		c.winner(c.Reduce(e.Reduction, body, cond, ranges...), d, inside)
	}
}

// besideZero returns the share of a factor when just one of the others is 0. That is 0, but has a slope for a later grad.
// rest is the product of the factors that are not 0, zeros the number of those that are, and nought their sum.
func (x *expander) besideZero(factor, rest, zeros, nought *ir.Expr) *ir.Expr {
	one := x.Eq(x.Sub(zeros, x.Convert(zeros.Type, x.isZero(factor))), x.Int(1))
	return x.where([]*ir.Expr{one}, x.Mul(x.div(rest, x.oneIfZero(factor)), x.Sub(nought, x.ifZero(factor))))
}

func (x *expander) ifZero(v *ir.Expr) *ir.Expr { return x.where([]*ir.Expr{x.isZero(v)}, v) }

// terms hands the seed to the terms of a sum. The entry of a csr buffer stays a factor of what they contribute.
func (c *chain) terms(e *ir.Expr, inside domain) {
	body := e.Body()
	if sum := e.SparseSum(); sum != nil {
		inside.entries = append(slices.Clip(inside.entries), c.Convert(e.Type, sum.Factor))
		body = c.Replacer(images{sum.Factor: c.Convert(sum.Factor.Type, c.Int(1))}).Rewrite(body)
	}
	c.from(body, inside, inside.seed)
}

// census returns, as a float, the number of points of ranges at which cond holds.
func (c *chain) census(t ir.Type, cond *ir.Expr, ranges []ir.Range, around domain) *ir.Expr {
	bounds := c.Reduce(ir.Sum, c.Float(t, 1), cond, ranges...)
	if !cond.IsBool(true) || slices.ContainsFunc(ranges, ir.Range.IsStored) || slices.ContainsFunc(bounds.Bounds(), using(ranges)) {
		return c.name("count", c.Max(bounds, c.Float(t, 1)), around)
	}
	count := c.Float(t, 1)
	for _, r := range ranges {
		count = c.Mul(count, c.Convert(t, c.Max(c.Sub(r.Hi, r.Lo), c.Int(1))))
	}
	return count
}

// winner hands the seed to the first term that wins a min or a max. inside is around with the reduction's points.
func (c *chain) winner(e *ir.Expr, around, inside domain) {
	arg := map[ir.Reduction]ir.Reduction{ir.Min: ir.ArgMin, ir.Max: ir.ArgMax}[e.Reduction]
	ranges := e.Ranges()
	body, cond := e.Body(), e.Cond()
	var winners, wins, exists []*ir.Expr
	for i, r := range ranges {
		best, counts := body, cond
		if rest := ranges[i+1:]; len(rest) > 0 {
			best = c.Reduce(e.Reduction, body, cond, rest...)
			if !counts.IsBool(true) || !isBox(rest...) {
				counts = c.Reduce(ir.Any, counts, c.Bool(true), rest...)
			}
		}
		earlier := c.At(ranges[:i], winners)
		winner := c.name(arg.String(), c.atWinners(c.Reduce(arg, best, counts, r), ranges[:i], winners), around)
		found := c.le(c.Int(0), winner)
		if !c.NotNegative(r.Lo) {
			found = earlier.Apply(c.Reduce(ir.Any, counts, c.Bool(true), r))
		}
		winners, wins, exists = append(winners, winner), append(wins, c.Eq(c.Var(r.Index), winner)), append(exists, found)
		for _, load := range analysis.Loads(body, cond) {
			if r.IsStored() && r.IsEntry(load) {
				entry := images{load: c.name("entry", earlier.Apply(c.winningEntry(e.Reduction, r, load, best, c.And(wins[i], counts))), around)}
				body, cond = c.replace(body, entry), c.replace(cond, entry)
			}
		}
	}
	if isBox(ranges...) {
		inside.guard = slices.Concat(around.guard, wins)
		c.from(e.Body(), inside, around.seed)
		return
	}
	// Going through all points of ranges that differ from result to result could take quadratic time.
	c.from(c.At(ranges, winners).Apply(body), around.under(exists...), around.seed)
}

// atWinners returns a place where the indexes of ranges have won. Only one rank has the row of a split index, so that takes a reduction.
func (x *expander) atWinners(place *ir.Expr, ranges []ir.Range, winners []*ir.Expr) *ir.Expr {
	for i, r := range slices.Backward(ranges) {
		if x.followsRanks(place, r) {
			place = x.Reduce(ir.Max, place, x.Eq(x.Var(r.Index), winners[i]), r)
		} else {
			place = x.At(ranges[i:i+1], winners[i:i+1]).Apply(place)
		}
	}
	return place
}

// winningEntry returns the value of the stored entry with the best score, of those that count. They are duplicates in one column,
// so a read of that column would give their sum.
func (x *expander) winningEntry(kind ir.Reduction, r ir.Range, entry, score, counts *ir.Expr) *ir.Expr {
	other := x.NewVar(r.Index.Name, r.Index.Type)
	rival := func(e *ir.Expr) *ir.Expr { return x.replace(e, images{x.Var(r.Index): x.Var(other)}) }
	better := x.lt(score, rival(score))
	if kind == ir.Min {
		better = x.lt(rival(score), score)
	}
	// Two copies of one score may round differently, so an entry never meets itself, and there is one to fall back on.
	beaten := x.Reduce(ir.Any, x.And(x.Not(x.Eq(rival(entry), entry)), better), rival(counts), ir.Range{Index: other, Lo: r.Lo, Hi: r.Hi})
	return x.Max(x.Reduce(ir.Max, entry, x.And(counts, x.Not(beaten)), r), x.Reduce(ir.Min, entry, counts, r))
}
