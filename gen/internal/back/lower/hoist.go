package lower

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// evalInvariants runs, in front of a loop, the loops in its body that do not depend on it. Left
// inside they would run again in each pass, and a chain of them would take exponential time.
func (b *Builder) evalInvariants(body ...*ir.Expr) {
	b.walkNeeded(func(e *ir.Expr) bool {
		b.Eval(e)
		return false
	}, body...)
}

// evalCommonLoops runs in front of a branch what one arm needs and the other has too, so that chains of branches do not double the code.
func (b *Builder) evalCommonLoops(then, otherwise *ir.Expr) {
	for _, arms := range [][2]*ir.Expr{{then, otherwise}, {otherwise, then}} {
		other := map[*ir.Expr]bool{}
		ir.Walk(func(e *ir.Expr) bool {
			other[e] = true
			return b.unrun(e)
		}, arms[1])
		b.walkNeeded(func(e *ir.Expr) bool {
			if other[e] {
				b.Eval(e)
			}
			return !other[e]
		}, arms[0])
	}
}

// walkNeeded visits the parts of roots that have a loop yet to run, can be evaluated now, and are behind no guard.
// It skips the operands of a part for which visit is false.
func (b *Builder) walkNeeded(visit func(*ir.Expr) bool, roots ...*ir.Expr) {
	seen := map[*ir.Expr]bool{}
	var walk func(e *ir.Expr)
	walk = func(e *ir.Expr) {
		if seen[e] || !b.unrun(e) {
			return
		}
		if seen[e] = true; e.Op != ir.OpLoop && b.Closed(e) && !visit(e) {
			return
		}
		for _, arg := range analysis.Unguarded(e) {
			walk(arg)
		}
	}
	for _, root := range roots {
		walk(root)
	}
}

// unrun reports whether e has a loop, and no value yet.
func (b *Builder) unrun(e *ir.Expr) bool {
	_, done := b.lookup(e)
	return !done && e.Has&(ir.HasReduce|ir.HasLoop) != 0
}
