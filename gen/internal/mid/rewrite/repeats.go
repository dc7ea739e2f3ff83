package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// FoldRepeats turns the indexes that a target does not use into a reduction. Counters keep
// theirs: integer atomics are exact in any order, and need no second dispatch.
func FoldRepeats(p *flow.Program) { eachAssign(p, (*rewriter).foldRepeats) }

func (b *rewriter) foldRepeats(n *flow.Node) {
	at := slices.IndexFunc(n.Axes, func(r ir.Range) bool { return n.FirstUse(r.Index) == len(n.Subs) })
	if at < 0 || n.Op == ir.OpInvalid {
		return
	}
	if counter := n.Out.Type == plan.I32 || n.Out.Type == plan.U32; counter && at == 0 && b.Flattens(n.Axes, n.Value, n.Cond) {
		return
	}
	repeats, reduction := n.Axes[at:], ir.ReductionOf(n.Op)
	if n.Op == ir.OpSub {
		reduction = ir.Sum
	}
	n.Axes, n.Value = n.Axes[:at], b.Reduce(reduction, n.Value, n.Cond, repeats...)
	if b.InsideAll(n.Subs, n.Out.Shape).IsBool(true) {
		n.Cond = b.Bool(true)
	} else {
		n.Cond = b.Reduce(ir.BitOr, n.Cond, b.Bool(true), repeats...)
	}
}
