package rewrite

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// DropChecks removes the faults that a statement's own tests of its indexes rule out.
//
//	y[i] = x[i-1] if i > 0    faults only if    0 < i && !(0 <= i-1)
func DropChecks(p *flow.Program) { eachAssign(p, (*rewriter).dropChecks) }

func (b *rewriter) dropChecks(n *flow.Node) {
	if n.Value.Has&ir.HasFault == 0 {
		return
	}
	_, traps, _ := b.hoistFaults(b.When(n.Cond, n.Value))
	possible := map[int]bool{}
	for _, trap := range traps {
		possible[trap.site] = possible[trap.site] || b.Satisfiable(trap.when, n.Axes)
	}
	n.Value = b.Rewriter(func(e *ir.Expr) bool { return e.Has&ir.HasFault == 0 }, func(e *ir.Expr) *ir.Expr {
		if may, judged := possible[int(e.Bits)]; e.Op == ir.OpFault && judged && !may {
			return b.Zero(e.Type)
		}
		return e
	}).Rewrite(n.Value)
}
