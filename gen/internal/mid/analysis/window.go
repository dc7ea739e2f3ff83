package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A Window is the part of a reduction's one range outside which its condition fails: from the greatest of Lows up to the least
// of Highs. Over a tile of results, each of those is least at one corner and greatest at the opposite one.
type Window struct {
	Lows, Highs []*ir.Expr
	// Fixed and Moving have the clauses of the condition that say the same. The first are alike for all results of a tile.
	Fixed, Moving []*ir.Expr
}

// WindowOf returns the window that cond leaves of ranges, for tiles that have a group of axes along each side.
func (a Analyzer) WindowOf(cond *ir.Expr, ranges []ir.Range, sides ...[]ir.Range) (w Window) {
	if len(ranges) != 1 {
		return w
	}
	tiled := slices.Concat(sides...)
	for _, clause := range Conjuncts(cond) {
		low, high := a.Isolate(clause, a.Var(ranges[0].Index))
		switch ends := slices.Concat(low, high); {
		case len(ends) == 0:
			continue
		case !ends[0].UsesAny(ir.Indexes(tiled)):
			w.Fixed = append(w.Fixed, clause)
		case slices.ContainsFunc(sides, func(side []ir.Range) bool {
			slope, _ := a.Step(ends[0], tiled, side[0].Index)
			return len(side) == 1 && slope != 0
		}):
			w.Moving = append(w.Moving, clause)
		default:
			continue
		}
		w.Lows, w.Highs = append(w.Lows, low...), append(w.Highs, high...)
	}
	return w
}

// Given returns cond for the points at which some of its clauses are known to hold.
func (a Analyzer) Given(cond *ir.Expr, known []*ir.Expr) *ir.Expr {
	if len(known) == 0 {
		return cond
	}
	return a.And(slices.DeleteFunc(Conjuncts(cond), func(clause *ir.Expr) bool { return slices.Contains(known, clause) })...)
}

// Expected returns the points of regular ranges as an expression of dims. For an extent that a param
// gives, it takes that of an axis which the reduction e reads along it.
func (a Analyzer) Expected(ranges []ir.Range, e *ir.Expr) *ir.Expr {
	const unknown = 1 << 12
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		if !r.Hi.OfDims() {
			ranges[i].Hi = append(a.ExtentsAlong(e, r.Index), a.Int(unknown))[0]
		}
	}
	return a.Points(ranges)
}
