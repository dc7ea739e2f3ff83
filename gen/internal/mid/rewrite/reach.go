package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// A reach says that a statement stores nothing where its index plus offset is outside extent.
type reach struct{ offset, extent *ir.Expr }

// findReach finds the indexes that the target's extents bound.
func (b *rewriter) findReach(n *flow.Node) {
	for axis, sub := range n.Subs {
		if len(sub.Free) != 1 || sub.Has&ir.HasLoad != 0 {
			continue
		}
		index, extent := sub.Free[0], n.Out.Shape[axis]
		if slope, offset := b.Step(sub, n.Axes, index); slope == 1 && offset.OnHost() && !offset.OfDims() {
			b.reach[index] = reach{offset, extent}
		} else if b.AtMost(b.Var(index), sub) {
			b.reach[index] = reach{b.Int(0), extent}
		}
	}
}

// scanToEnds is scan where ranges depend on params or pass numbers. It scans as far as the target reaches.
func (l *lifter) scanToEnds(e *ir.Expr, used []ir.Range) *ir.Expr {
	whole, forth, back := slices.Clone(used), l.Vars(used), l.Vars(used)
	for i, r := range used {
		reach, bounded := l.reach[r.Index]
		if analysis.Storable(used[i : i+1]) {
			continue
		} else if !bounded {
			return nil
		}
		index := l.LoopIndex(r.Index.Name, r.Lo, reach.extent)
		whole[i].Index, whole[i].Hi = index.Var, reach.extent
		forth[i], back[i] = l.Sub(index, reach.offset), l.Add(back[i], reach.offset)
	}
	return l.scanAs(l.At(used, forth).Apply(e), whole, back)
}

// scanAs scans e over ranges that hold more points than are read, and returns the element at coords, or nil.
func (l *lifter) scanAs(e *ir.Expr, ranges []ir.Range, coords []*ir.Expr) *ir.Expr {
	scanned := l.lifter(ranges, false).scan(e, ranges, e.Has&ir.HasFault != 0)
	if scanned == nil {
		return nil
	}
	return l.At(ranges, coords).Apply(scanned)
}

// scanToBound is scan where a bound moves by any steps. It scans to each value that the bound may have.
//
//	sum(x[k] for k in 8*g)    is    sum(x[k] for k in m)    at    m = 8*g
func (l *lifter) scanToBound(e *ir.Expr, used []ir.Range) *ir.Expr {
	// A loop may not end at points that the spec leaves out.
	if e.Has&ir.HasLoop != 0 {
		return nil
	}
	ranges := e.Ranges()
	for i, r := range ranges {
		for _, bound := range []**ir.Expr{&ranges[i].Hi, &ranges[i].Lo} {
			moving := *bound
			moved := slices.DeleteFunc(slices.Clone(used), func(axis ir.Range) bool { return !moving.Uses(axis.Index) })
			if len(moved) < len(moving.Free) || l.HasAtMost(moved, shortScan) || moving.Has != 0 || l.Greatest(l.Length(r.Lo, r.Hi)) <= shortScan {
				continue
			}
			most := l.ceiling(moving, e, r.Index, moved)
			if bound == &ranges[i].Hi && l.NotNegative(r.Lo) {
				moving = l.Max(moving, l.Int(0))
			}
			if most == nil || !l.NotNegative(moving) {
				continue
			}
			end := ir.Range{Lo: l.Int(0), Hi: l.Plus(l.Max(most, l.Int(0)), 1)}
			*bound = l.LoopIndex("end", end.Lo, end.Hi)
			end.Index = (*bound).Var
			whole := l.Rebound(e, ranges)
			rest := slices.DeleteFunc(slices.Clone(used), func(axis ir.Range) bool { return !whole.Uses(axis.Index) })
			if all := append(rest, end); !whole.UsesAny(ir.Indexes(moved)) && !l.TooMany(all) {
				if _, ok := l.prefixOf(whole, all); ok {
					return l.scanAs(whole, all, append(l.Vars(rest), moving))
				}
			}
			ranges[i] = r
		}
	}
	return nil
}

// ceiling returns an expression of dims that bound does not exceed, or nil. It prefers
// the extent of an axis that e reads at index, so that the scan is no larger than its input.
func (b *rewriter) ceiling(bound, e *ir.Expr, index *ir.Var, axes []ir.Range) *ir.Expr {
	if most := b.Greatest(bound); most <= fewPoints {
		return b.Int(int64(most))
	}
	firsts, lasts := make([]*ir.Expr, len(axes)), make([]*ir.Expr, len(axes))
	for i, axis := range axes {
		firsts[i], lasts[i] = axis.Lo, b.Plus(axis.Hi, -1)
	}
	candidates := append(b.ExtentsAlong(e, index), b.At(axes, lasts).Apply(bound), b.At(axes, firsts).Apply(bound))
	if at := slices.IndexFunc(candidates, func(most *ir.Expr) bool { return most.OfDims() && b.AtMost(bound, most) }); at >= 0 {
		return candidates[at]
	}
	return nil
}
