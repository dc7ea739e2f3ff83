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
	running := l.byOwnTerm(p)
	if running == nil {
		running = l.running(e.Reduction, p.axes, term, p.subs)
	}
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

// byOwnTerm returns an exclusive sum of integers along rows as the inclusive one less the point's own term, or else nil.
// The scan then reads each element at its own point, aligned and in one load with the other statements there.
//
//	count(x[k] > 0 for k in i)    is    count(x[k] > 0 for k in i+1) - i32(x[i] > 0)
func (l *lifter) byOwnTerm(p prefix) *ir.Expr {
	e, own := p.whole, l.Var(p.axes[len(p.axes)-1].Index)
	if e.Reduction != ir.Sum || !e.Type.IsInteger() || !p.head.Lo.IsInt(0) || p.point != l.Plus(own, -1) || p.subs[len(p.subs)-1] != own {
		return nil
	}
	// The last point's term is beyond the spec's range, and must do no harm.
	term := l.Subst(e.Bound, []*ir.Expr{own}).Apply(l.Masked(e))
	if term.Has&ir.HasFault != 0 || analysis.HasLoops(term) || l.runsAcross(p.axes, ir.Sum, term) {
		return nil
	}
	return l.Sub(l.running(ir.Sum, p.axes, term, p.subs), term)
}

// runsAcross reports whether the neighbours in memory of a scan's terms lie along the axis before the last.
func (l *lifter) runsAcross(axes []ir.Range, reduction ir.Reduction, term *ir.Expr) bool {
	last := len(axes) - 1
	return last > 0 && !l.HasAtMost(axes[last-1:last], shortScan) &&
		l.UntiledPattern(axes[:last], l.Reduce(reduction, term, l.Bool(true), axes[last])) == analysis.Columns
}

// running adds the Scan of value over axes, in one chunk, and returns its element at subs.
func (l *lifter) running(reduction ir.Reduction, axes []ir.Range, value *ir.Expr, subs []*ir.Expr) *ir.Expr {
	value = l.lifter(axes, false).expr(value, false)
	n := l.Define(flow.Temp(l.origin.Variable+".scan", value.Type, ir.Extents(axes)), axes, value, l.origin.For(flow.ForScan))
	last := len(n.Axes) - 1
	n.Kind, n.Reduction = flow.Scan, reduction
	n.Chunks = flow.Chunks{Count: l.Int(1), Size: l.Points(n.Axes[last:]), Seed: l.NodeCombiner(n).Identity}
	if len(n.Axes) == len(axes) && l.runsAcross(n.Axes, reduction, n.Value) {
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
