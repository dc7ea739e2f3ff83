package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// shortScan is the length up to which each element may as well reduce its own prefix.
const shortScan = 32

// A prefix is a reduction whose range grows by one point with each step along an axis.
//
//	sum(x[k] for k in i)    is the running sum of    select(0 <= i-1, x[i-1], 0)
type prefix struct {
	// whole is the reduction, over the one range that grows.
	whole *ir.Expr
	// axes ends with the axis of growth. For a suffix, its index counts from the far end.
	axes []ir.Range
	// subs are the coordinates at which the reduction reads the scan.
	subs []*ir.Expr
	// point is the value of the reduction's index that each step adds, if adds holds.
	point, adds *ir.Expr
	// head has the points that come before the first step.
	head ir.Range
}

// prefixOf finds the axis among used along which one of e's ranges grows or shrinks.
func (b *rewriter) prefixOf(e *ir.Expr, used []ir.Range) (p prefix, ok bool) {
	for i, axis := range used {
		if e.Body().Uses(axis.Index) || b.HasAtMost(used[i:i+1], shortScan) {
			continue
		}
		for _, r := range e.Ranges() {
			if whole := b.along(e, r, axis.Index); whole != nil {
				if p, ok = b.growth(whole, used, i); ok {
					return p, true
				}
			}
		}
	}
	return p, false
}

// along returns e as a reduction over r alone, in which nothing but one bound depends on axis, or nil.
//
//	sum(x[k] for k in N if k <= i)    becomes    sum(x[k] for k in i+1 if k < N)
func (b *rewriter) along(e *ir.Expr, r ir.Range, axis *ir.Var) *ir.Expr {
	k, body := b.Var(r.Index), e.Body()
	moves := func(e *ir.Expr) bool { return e.Uses(axis) }
	if r.Lo.UsesAny(e.Bound) || r.Hi.UsesAny(e.Bound) {
		return nil
	}
	lows, highs, conds := operands(ir.OpMax, r.Lo), operands(ir.OpMin, r.Hi), operands(ir.OpLogicalAnd, e.Cond())
	if at := slices.IndexFunc(conds, moves); at >= 0 && e.Cond().Has&ir.HasFault == 0 {
		low, high := b.Isolate(conds[at], k)
		if len(low)+len(high) > 0 && !slices.Concat(low, high)[0].UsesAny(e.Bound) {
			lows, highs, conds = append(lows, low...), append(highs, high...), slices.Delete(conds, at, at+1)
		}
	}
	lo, hi := lows[max(slices.IndexFunc(lows, moves), 0)], highs[max(slices.IndexFunc(highs, moves), 0)]
	// What is known of the old index would prove the other limits.
	index := b.LoopIndex(r.Index.Name, lo, hi)
	at, cond := b.Subst([]*ir.Var{r.Index}, []*ir.Expr{index}), b.Bool(true)
	for _, low := range lows {
		if low != lo {
			cond = b.And(cond, b.Apply(ir.OpLe, low, index))
		}
	}
	for _, high := range highs {
		if high != hi {
			cond = b.And(cond, b.Apply(ir.OpLt, index, high))
		}
	}
	if rest := slices.DeleteFunc(e.Ranges(), func(other ir.Range) bool { return other == r }); len(rest) > 0 {
		body, conds = b.Whole(b.Reduce(e.Reduction, body, b.And(conds...), rest...)), nil
	}
	if body, cond = at.Apply(body), b.And(cond, at.Apply(b.And(conds...))); moves(body) || moves(cond) {
		return nil
	}
	return b.ReduceLike(e, body, cond, ir.Range{Index: index.Var, Lo: lo, Hi: hi})
}

// operands returns the leaves of a tree of op.
func operands(op ir.Op, e *ir.Expr) []*ir.Expr {
	// A graph can stand for a huge tree.
	const most = 16
	leaves := []*ir.Expr{e}
	for len(leaves) < most {
		at := slices.IndexFunc(leaves, func(e *ir.Expr) bool { return e.Op == op })
		if at < 0 {
			break
		}
		leaves = slices.Replace(leaves, at, at+1, leaves[at].Args...)
	}
	return leaves
}

// growth describes e as a prefix along used[i], if one of its bounds moves by one point a step.
func (b *rewriter) growth(e *ir.Expr, used []ir.Range, i int) (p prefix, ok bool) {
	r, axis := e.Ranges()[0], used[i]
	fixed, moving, direction := r.Lo, r.Hi, int64(1)
	if fixed.Uses(axis.Index) {
		fixed, moving, direction = r.Hi, r.Lo, -1
	}
	slope, offset := b.Step(moving, used, axis.Index)
	if slope*slope != 1 || fixed.Uses(axis.Index) || (fixed.Has|offset.Has)&(ir.HasFault|ir.HasReduce|ir.HasLoop) != 0 {
		return p, false
	}
	position := b.Var(axis.Index)
	if slope != direction {
		position = b.Sub(b.Plus(axis.Hi, -1), position)
	}
	p.whole, p.axes = e, append(slices.Delete(slices.Clone(used), i, i+1), axis)
	p.subs = append(b.Vars(p.axes[:len(used)-1]), position)
	moving = b.At(used[i:i+1], []*ir.Expr{position}).Apply(moving)
	first := b.At(used[i:i+1], []*ir.Expr{b.Int(0)}).Apply(moving)
	if direction > 0 {
		p.point, p.head = b.Plus(moving, -1), ir.Range{Lo: fixed, Hi: b.Plus(first, -1)}
		p.adds = b.Apply(ir.OpLe, fixed, p.point)
	} else {
		p.point, p.head = moving, ir.Range{Lo: b.Plus(first, 1), Hi: fixed}
		p.adds = b.Apply(ir.OpLt, p.point, fixed)
	}
	return p, true
}
