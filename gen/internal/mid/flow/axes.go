package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
)

// Axes returns the shared axes for a shape, and the subscripts of its elements. An extent of 1 gets no axis.
func (s *Spec) Axes(shape []*ir.Expr) (axes []ir.Range, subs []*ir.Expr) {
	return s.sharedRanges(false, shape)
}

// InnerRanges is Axes for the ranges of a reduction.
func (s *Spec) InnerRanges(shape []*ir.Expr) (ranges []ir.Range, coords []*ir.Expr) {
	return s.sharedRanges(true, shape)
}

func (s *Spec) sharedRanges(inner bool, shape []*ir.Expr) (axes []ir.Range, subs []*ir.Expr) {
	for _, extent := range shape {
		if extent.IsInt(1) {
			subs = append(subs, s.Int(0))
			continue
		}
		key := axisKey{inner, len(axes), extent}
		if s.axes[key] == nil {
			index := s.LoopIndex(ir.IndexName(inner, len(axes)), s.Int(0), extent).Var
			s.axes[key], s.unnamed[index] = index, true
		}
		axes = append(axes, ir.Range{Index: s.axes[key], Lo: s.Int(0), Hi: extent})
		subs = append(subs, s.Var(s.axes[key]))
	}
	return axes, subs
}

// Onto returns the substitution of shared indexes for those of ranges. Each takes the first name that it stands for.
func (s *Spec) Onto(ranges []ir.Range, shared []*ir.Expr) *simplify.Subst {
	for i, r := range ranges {
		if v := shared[i].Var; s.unnamed[v] && !s.unnamed[r.Index] {
			v.Name, s.unnamed[v] = r.Index.Name, false
		}
	}
	return s.At(ranges, shared)
}

// ReduceOver is ReduceLike with shared indexes where it can have them, so that equal reductions are one expression.
func (s *Spec) ReduceOver(e, body, cond *ir.Expr, ranges []ir.Range) *ir.Expr {
	if !analysis.Regular(ranges) {
		return s.ReduceLike(e, body, cond, ranges...)
	}
	shared, coords := s.InnerRanges(ir.Extents(ranges))
	if len(shared) == 0 || body.UsesAny(ir.Indexes(shared)) || cond.UsesAny(ir.Indexes(shared)) {
		return s.ReduceLike(e, body, cond, ranges...)
	}
	at := s.Onto(ranges, coords)
	return s.ReduceLike(e, at.Apply(body), at.Apply(cond), shared...)
}

// Rebound returns a reduction over other bounds. Its indexes are new, since what is known of the old ones no longer holds.
func (s *Spec) Rebound(e *ir.Expr, ranges []ir.Range) *ir.Expr {
	ranges, indexes := slices.Clone(ranges), s.Vars(ranges)
	for i, r := range ranges {
		at := s.Subst(e.Bound, indexes)
		lo, hi := at.Apply(r.Lo), at.Apply(r.Hi)
		indexes[i] = s.LoopIndex(r.Index.Name, lo, hi)
		ranges[i] = ir.Range{Index: indexes[i].Var, Lo: lo, Hi: hi}
	}
	at := s.Subst(e.Bound, indexes)
	return s.ReduceLike(e, at.Apply(e.Body()), at.Apply(e.Cond()), ranges...)
}
