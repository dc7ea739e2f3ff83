package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// A reduction with a node of its own runs ahead of the guards around it. So it must not fault, and a guard that
// keeps it from a huge bound must go with it.

// findGuards finds the conditions under which a node evaluates its reductions.
func (b *rewriter) findGuards(n *flow.Node) {
	roots := []*ir.Expr{n.Cond}
	for _, e := range append([]*ir.Expr{n.Value}, n.Subs...) {
		roots = append(roots, b.When(n.Cond, e))
	}
	b.guards = b.Needs(func(e *ir.Expr) bool { return e.Has&ir.HasReduce != 0 }, roots...)
}

// limited returns a reduction whose bounds may be anything with an empty range where its guard fails.
//
//	select(n <= N, sum(x[k] for k in n), 0)    has    sum(x[k] for k in select(n <= N, n, 0))
func (b *rewriter) limited(e *ir.Expr) *ir.Expr {
	ranges := e.Ranges()
	r := &ranges[0]
	if b.guards[e] == nil || b.Bounded(r.Lo) && b.Bounded(r.Hi) {
		return e
	}
	guard := b.Implied(b.guards[e], func(cond *ir.Expr) bool {
		return cond.Has&(ir.HasFault|ir.HasReduce|ir.HasLoop) == 0 && !slices.ContainsFunc(cond.Free, func(v *ir.Var) bool { return !r.Lo.Uses(v) && !r.Hi.Uses(v) })
	})
	if guard.IsBool(true) {
		return e
	}
	r.Hi = b.Select(guard, r.Hi, r.Lo)
	return b.Rebound(e, ranges)
}

// unhindered returns a reduction in a form that its guards and faults do not keep from a better schedule.
func (l *lifter) unhindered(key placeKey, used []ir.Range) *ir.Expr {
	e := key.e
	sameRanges := !slices.ContainsFunc(e.Bounds(), func(bound *ir.Expr) bool { return len(bound.Free) > 0 })
	if key.gainless && !sameRanges {
		return e
	}
	if limited := l.limited(e); limited != e || e.Has&ir.HasFault == 0 || l.FewestDispatches {
		return limited
	}
	quiet, checked, ok := l.withFaultsOutside(e)
	if !ok {
		return e
	}
	// Behind a guard it could be neither shared by many points nor split over workgroups, and tiles carry no faults.
	moves := key.guarded && (!key.gainless || len(used) == 0 || !analysis.Storable(e.Ranges())) && !l.HasAtMost(e.Ranges(), fewPoints)
	_, product := l.ContractionOf(used, quiet)
	if _, paired := l.PairingOf(used, quiet); moves || (product || paired) && !l.HasAtMost(e.Ranges(), unrollPoints) {
		return checked
	}
	return e
}
