package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A reduction with a node of its own runs ahead of the guards around it. So it must not fault, and a guard that
// keeps it from a huge bound must go with it.

// findGuards finds the conditions under which a statement evaluates its reductions.
func (b *builder) findGuards(a assignment) {
	roots := []*ir.Expr{a.cond}
	for _, e := range append([]*ir.Expr{a.value}, a.subs...) {
		roots = append(roots, b.Select(a.cond, e, b.Zero(e.Type)))
	}
	b.guards = b.Needs(func(e *ir.Expr) bool { return e.Has&ir.HasReduce != 0 }, roots...)
}

// limited returns a reduction whose bounds may be anything with an empty range where its guard fails.
//
//	select(n <= N, sum(x[k] for k in n), 0)    has    sum(x[k] for k in select(n <= N, n, 0))
func (b *builder) limited(e *ir.Expr) *ir.Expr {
	ranges := e.Ranges()
	r := &ranges[0]
	if b.guards[e] == nil || b.Tame(r.Lo) && b.Tame(r.Hi) {
		return e
	}
	guard := b.Implied(b.guards[e], func(cond *ir.Expr) bool {
		return cond.Has&(ir.HasFault|ir.HasReduce|ir.HasLoop) == 0 && !slices.ContainsFunc(cond.Free, func(v *ir.Var) bool { return !r.Lo.Uses(v) && !r.Hi.Uses(v) })
	})
	if guard.IsBool(true) {
		return e
	}
	r.Hi = b.Select(guard, r.Hi, r.Lo)
	return b.rebound(e, ranges)
}

// unfaulted returns a reduction that may fault as reductions that cannot, or nil.
//
//	sum(x[key[k]] for k)    is    select(any(key[k] is outside x for k), fault, sum(x[key[k]] or 0 for k))
func (s *Spec) unfaulted(e *ir.Expr) *ir.Expr {
	if e.Has&ir.HasLoop != 0 || slices.ContainsFunc(e.Args[2:], func(bound *ir.Expr) bool { return bound.Has&ir.HasFault != 0 }) {
		return nil
	}
	_, traps, ok := s.defuse(s.Select(e.Cond(), e.Body(), s.Zero(e.Body().Type)))
	body, _, bodyOK := s.defuse(e.Body())
	cond, _, condOK := s.defuse(e.Cond())
	if !ok || !bodyOK || !condOK {
		return nil
	}
	result := s.Reduce(e.Reduction, body, cond, e.Ranges()...)
	for _, trap := range traps {
		result = s.Select(s.Reduce(ir.BitOr, trap.when, s.Bool(true), e.Ranges()...), s.Fault(e.Type, trap.site), result)
	}
	return result
}
