package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// Scans turns each reduction whose range grows or shrinks along an axis into a read of a Scan, which takes linear time.
func Scans(p *flow.Program) { placeReductions(p, true) }

// scan returns e as a read of a Scan node, or nil if it is no prefix or suffix. If guarded, only the elements that are read may fault.
func (l *lifter) scan(e *ir.Expr, used []ir.Range, guarded bool) *ir.Expr {
	if !analysis.Storable(used) {
		return l.scanToEnds(e, used)
	}
	p, ok := l.prefixOf(e, used)
	if !ok {
		return l.scanToBound(e, used)
	}
	e = p.whole
	combiner, at := l.CombinerOf(e), l.Subst(e.Bound, []*ir.Expr{p.point})
	term := l.Select(l.And(p.adds, at.Apply(e.Cond())), at.Apply(e.Body()), combiner.Identity)
	var traps []trap
	if guarded {
		if term, traps, ok = l.hoistFaults(term); !ok {
			return nil
		}
	}
	running := l.running(e.Reduction, p.axes, term, p.subs)
	if !l.AtMost(p.head.Hi, p.head.Lo) {
		k := l.LoopIndex("k", p.head.Lo, p.head.Hi)
		p.head.Index, at = k.Var, l.Subst(e.Bound, []*ir.Expr{k})
		head := l.Whole(l.Reduce(e.Reduction, at.Apply(e.Body()), at.Apply(e.Cond()), p.head))
		running = l.Join(combiner, l.expr(head, guarded), running)
	}
	result := running.Components()[e.Bits]
	for _, trap := range traps {
		result = l.Select(l.running(ir.BitOr, p.axes, trap.when, p.subs), l.Fault(result.Type, trap.site), result)
	}
	return result
}

// running adds the Scan of value over axes, in one chunk, and returns its element at subs.
func (l *lifter) running(reduction ir.Reduction, axes []ir.Range, value *ir.Expr, subs []*ir.Expr) *ir.Expr {
	value = l.lifter(axes, false).expr(value, false)
	n := l.Define(flow.Temp(l.origin.Variable+".scan", value.Type, ir.Extents(axes)), axes, value, l.origin.For(flow.ForScan))
	last := len(n.Axes) - 1
	n.Kind, n.Reduction = flow.Scan, reduction
	n.Chunks = flow.Chunks{Count: l.Int(1), Size: l.Points(n.Axes[last:]), Seed: l.NodeCombiner(n).Identity}
	hasColumns := last > 0 && len(n.Axes) == len(axes) && !l.HasAtMost(n.Axes[last-1:last], shortScan)
	if hasColumns && l.UntiledPattern(n.Axes[:last], l.Reduce(reduction, n.Value, l.Bool(true), n.Axes[last])) == analysis.Columns {
		n.Chunks.Across, n.Out.Shape, n.Subs, subs = true, swapLast(n.Out.Shape), swapLast(n.Subs), swapLast(subs)
	}
	n.AddOthers()
	return l.share(n, subs)
}

func swapLast(exprs []*ir.Expr) []*ir.Expr {
	swapped := slices.Clone(exprs)
	slices.Reverse(swapped[len(swapped)-2:])
	return swapped
}
