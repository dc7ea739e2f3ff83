package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// Step writes sub as slope*index + offset, where the offset uses none of ranges.
func (a Analyzer) Step(sub *ir.Expr, ranges []ir.Range, index *ir.Var) (slope int64, offset *ir.Expr) {
	slope, offset = a.Affine(sub, index)
	if offset == nil || offset.UsesAny(ir.Indexes(ranges)) {
		return 0, nil
	}
	return slope, offset
}

// Injective reports whether no two points of ranges have the same subscripts into shape.
func (a Analyzer) Injective(subs, shape []*ir.Expr, ranges []ir.Range) bool {
	return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return !a.Determines(subs, shape, ranges, r) })
}

// Determines reports whether the points of ranges that have the same subscripts into shape agree on the index of r.
func (a Analyzer) Determines(subs, shape []*ir.Expr, ranges []ir.Range, r ir.Range) bool {
	for axis, sub := range subs {
		// An even slope comes back to the same value once it has wrapped.
		slope, _ := a.Step(sub, ranges, r.Index)
		if slope != 0 && (int64(a.Greatest(r.Hi)) <= 1<<32/(slope&-slope) || a.Inside(sub, shape[axis]).IsBool(true)) {
			return true
		}
	}
	return false
}

// Disjoint reports whether subs, at any point, name no element that writes name at a point of axes: on some
// axis they lie on one side of all those, or between their steps, or they lie on another diagonal.
func (a Analyzer) Disjoint(subs []*ir.Expr, writes []*ir.Expr, axes []ir.Range) bool {
	elsewhere := make([]*ir.Expr, len(axes))
	for i, axis := range axes {
		elsewhere[i] = a.LoopIndex("other", axis.Lo, axis.Hi)
	}
	written := a.At(axes, elsewhere).All(writes)
	differ := func(x, y *ir.Expr) bool { return (x.Has|y.Has)&ir.HasLoad == 0 && a.Differ(x, y) }
	for axis, sub := range subs {
		if differ(sub, written[axis]) {
			return true
		}
		for other := range axis {
			for _, r := range axes {
				// This sum of two subscripts is the same all along r.
				p, _ := a.Step(writes[axis], axes, r.Index)
				q, _ := a.Step(writes[other], axes, r.Index)
				diagonal := func(at []*ir.Expr) *ir.Expr { return a.Sub(a.Times(at[axis], int(q)), a.Times(at[other], int(p))) }
				if p != 0 && q != 0 && differ(diagonal(subs), diagonal(written)) {
					return true
				}
			}
		}
	}
	return false
}

// Stride returns how far sub moves with each step of index; an unknown distance counts as far.
func (a Analyzer) Stride(sub *ir.Expr, index *ir.Var) int64 {
	slope, _, _ := a.Poly(sub).Linear(a.Var(index))
	v, constant := slope.Const()
	if !constant {
		return ShortRange + 1
	}
	return max(v, -v)
}

// Fastest returns the last subscript of a load that is not a constant: the one along which elements are neighbours.
func Fastest(load *ir.Expr) *ir.Expr {
	for _, sub := range slices.Backward(load.Args) {
		if len(sub.Free) > 0 {
			return sub
		}
	}
	return load
}

// ExtentsAlong returns the extent of each axis that the reduction e reads at its index, or at an offset from it.
func (a Analyzer) ExtentsAlong(e *ir.Expr, index *ir.Var) (extents []*ir.Expr) {
	for _, load := range Loads(e.Body(), e.Cond()) {
		for axis, sub := range load.Args {
			if extent := load.Buffer.Shape[axis]; len(sub.Free) == 1 && a.Stride(sub, index) == 1 && extent.OfDims() {
				extents = append(extents, extent)
			}
		}
	}
	return extents
}

// Neighbour writes a subscript into an extent as an index plus an offset, under the edge OpClamp, OpWrap, OpMirror or none.
// It also knows the edges as people write them by hand: min(i+1, n-1), max(i-1, 0) and (i+n-1) % n.
func (a Analyzer) Neighbour(sub *ir.Expr, index *ir.Var, extent *ir.Expr) (offset int, edge ir.Op, ok bool) {
	last, distance := a.Plus(extent, -1), func(from *ir.Expr) (int, bool) {
		d, ok := a.Poly(from).Sub(a.Poly(a.Var(index))).Const()
		return int(d), ok
	}
	switch sub.Op {
	case ir.OpClamp, ir.OpWrap, ir.OpMirror:
		offset, ok = distance(sub.Args[0])
		return offset, sub.Op, ok && sub.Args[1] == extent
	case ir.OpMod, ir.OpRem, ir.OpRest:
		if offset, ok = distance(sub.Args[0]); !ok || offset > a.Greatest(extent)/2 {
			offset, ok = distance(a.Sub(sub.Args[0], extent))
		}
		// An extent that has the index inside is at least 1.
		natural := a.NotNegative(sub.Args[0]) || a.Inside(a.Var(index), extent).IsBool(true) && a.AtMost(last, sub.Args[0])
		return offset, ir.OpWrap, ok && sub.Args[1] == extent && (sub.Op == ir.OpMod || natural)
	case ir.OpMin, ir.OpMax:
		moving, bound := sub.Args[0], sub.Args[1]
		if bound.Uses(index) {
			moving, bound = bound, moving
		}
		offset, edge, ok = a.Neighbour(moving, index, extent)
		clamps := sub.Op == ir.OpMin && bound == last && a.NotNegative(moving) || sub.Op == ir.OpMax && bound.IsInt(0) && a.AtMost(moving, last)
		return offset, ir.OpClamp, ok && clamps && (edge == ir.OpInvalid || edge == ir.OpClamp)
	}
	offset, ok = distance(sub)
	return offset, ir.OpInvalid, ok
}
