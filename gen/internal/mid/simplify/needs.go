package simplify

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// Enters returns whether evaluating e evaluates its i'th operand.
func (b *Builder) Enters(e *ir.Expr, i int) *ir.Expr {
	switch {
	case i == 0 || !e.Op.IsLazy():
		return b.Bool(true)
	case i == 1 && e.Op != ir.OpLogicalOr:
		return e.Args[0]
	}
	return b.Not(e.Args[0])
}

// Needs returns the condition under which roots evaluate each of their parts that matters, as all its users must.
// It leaves out the parts that a reduction or loop uses.
func (b *Builder) Needs(matters func(*ir.Expr) bool, roots ...*ir.Expr) map[*ir.Expr]*ir.Expr {
	var parts, bodies []*ir.Expr
	needed := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(e *ir.Expr) bool {
		if !matters(e) {
			return false
		}
		if parts, needed[e] = append(parts, e), b.Bool(slices.Contains(roots, e)); len(e.Bound) > 0 {
			bodies = append(bodies, e.Args...)
		}
		return len(e.Bound) == 0
	}, roots...)
	// Users are newer than their operands, so each condition is whole before it is passed on.
	slices.SortFunc(parts, func(x, y *ir.Expr) int { return y.ID - x.ID })
	for _, e := range parts {
		for i, arg := range e.Args {
			if needed[arg] != nil && len(e.Bound) == 0 {
				needed[arg] = b.Or(needed[arg], b.And(needed[e], b.Enters(e, i)))
			}
		}
	}
	ir.Walk(func(e *ir.Expr) bool { delete(needed, e); return matters(e) }, bodies...)
	return needed
}

// Implied returns a condition that holds wherever cond does, and is made only of its usable parts.
func (b *Builder) Implied(cond *ir.Expr, usable func(*ir.Expr) bool) *ir.Expr {
	done := map[*ir.Expr]*ir.Expr{}
	var weaken func(e *ir.Expr) *ir.Expr
	weaken = func(e *ir.Expr) *ir.Expr {
		switch {
		case done[e] != nil:
		case usable(e):
			done[e] = e
		case e.Op == ir.OpLogicalAnd || e.Op == ir.OpLogicalOr:
			done[e] = b.Apply(e.Op, weaken(e.Args[0]), weaken(e.Args[1]))
		default:
			done[e] = b.Bool(true)
		}
		return done[e]
	}
	return weaken(cond)
}
