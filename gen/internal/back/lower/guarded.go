package lower

import (
	"maps"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// Skipping is Prepare for a body that evaluates nothing but exprs. With Skips, a reduction then runs only where its guard holds.
func (b *Builder) Skipping(exprs []*ir.Expr, team Team, body func()) {
	levels := b.ready(exprs)
	guards := b.guardsWorthTesting(slices.Concat(levels...), exprs)
	b.apart(len(guards) > 0, func() {
		b.prepare(levels, team, guards)
		body()
	})
}

// Prepared is Skipping in which the team also runs the guarded reductions that might be long, over no points where their guards fail.
func (b *Builder) Prepared(exprs []*ir.Expr, team Team, body func()) {
	b.Skipping(exprs, team, func() {
		needed := b.Needs(b.unrun, exprs...)
		maps.DeleteFunc(needed, func(e, _ *ir.Expr) bool { return e.Op != ir.OpReduce || e.Has&ir.HasLoop != 0 || !b.Closed(e) })
		b.apart(len(needed) > 0, func() {
			for _, e := range slices.SortedFunc(maps.Keys(needed), func(x, y *ir.Expr) int { return x.ID - y.ID }) {
				wanted := b.test(b.Implied(needed[e], b.testable))
				b.FoldFirst([]*ir.Expr{e}, team, func(count *ir.Expr) *ir.Expr {
					return b.Counted(b.Select(wanted, count, b.Int(0)), math.MaxInt32-1)
				})
			}
			body()
		})
	})
}

// apart emits body in the open block. If it is guarded, the values that it defines hold only under guards, and so are forgotten after it.
func (b *Builder) apart(guarded bool, body func()) {
	if !guarded {
		body()
		return
	}
	for _, stmt := range b.nested(body) {
		b.Emit(stmt)
	}
}

func (b *Builder) testable(cond *ir.Expr) bool { return b.Closed(cond) && !b.Pending(cond) }

// test evaluates a guard, which fails in an idle lane.
func (b *Builder) test(guard *ir.Expr) *ir.Expr { return b.And(b.inRange(guard), b.Eval(guard).X) }

// guardsWorthTesting returns the guard of each of reductions that exprs do not always want.
func (b *Builder) guardsWorthTesting(reductions, exprs []*ir.Expr) map[*ir.Expr]*ir.Expr {
	if !b.Skips || len(reductions) == 0 {
		return nil
	}
	wanted, guards := b.Wanted(exprs...), map[*ir.Expr]*ir.Expr{}
	for _, e := range reductions {
		guards[e] = b.WorthTesting(wanted[e], b.Closed)
	}
	// A reduction that still has a free index might turn out to be one of those, under another guard.
	for open := range wanted {
		if open.Op == ir.OpReduce && !b.Closed(open) {
			reads := analysis.Buffers(open)
			maps.DeleteFunc(guards, func(e, _ *ir.Expr) bool {
				return e.Reduction == open.Reduction && slices.Equal(analysis.Buffers(e), reads)
			})
		}
	}
	maps.DeleteFunc(guards, func(_, guard *ir.Expr) bool { return guard.IsBool(true) })
	return guards
}

// anyGuard evaluates whether the guard of one of reductions may hold.
func (b *Builder) anyGuard(reductions []*ir.Expr, guards map[*ir.Expr]*ir.Expr) *ir.Expr {
	if slices.ContainsFunc(reductions, func(e *ir.Expr) bool { return guards[e] == nil }) {
		return b.Bool(true)
	}
	wanted := b.Bool(false)
	for _, e := range reductions {
		wanted = b.Or(wanted, b.test(b.Implied(guards[e], b.testable)))
	}
	return wanted
}

// CutShort returns how many of their count points reductions must visit, given their analysis.Cutoff. A multiple of vector stays one.
func (b *Builder) CutShort(reductions []*ir.Expr, count *ir.Expr, vector int) *ir.Expr {
	if !b.Skips {
		return count
	}
	reach := b.Int(0)
	for _, e := range reductions {
		cutoff, ok := b.Target.CutoffOf(e)
		if !ok || !b.Closed(cutoff.Bound) || !b.Closed(cutoff.Extra) {
			return count
		}
		reach = b.Max(reach, b.Add(b.Between(b.Bound(cutoff.Bound).X, -1, math.MaxInt32-1), b.Eval(cutoff.Extra).X))
	}
	if !b.MultipleOf(count, vector) {
		vector = 1
	}
	runs := b.Quo(count, b.Int(int64(vector)))
	return b.Times(b.Ranged("reach", b.Min(b.CeilQuo(reach, b.Int(int64(vector))), runs), b.Int(0), b.Plus(runs, 1), b.Bool(true)), vector)
}
