package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// fold runs reductions that have the same ranges in one loop. It leaves to package lower those that can fault.
func (p *phase) fold(reductions []*ir.Expr, wanted *ir.Expr) bool {
	if slices.ContainsFunc(reductions, func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 }) {
		return false
	}
	axis := reductions[0].Ranges()[0]
	axis.Lo, axis.Hi = p.Bound(axis.Lo).X, p.Bound(axis.Hi).X
	var exprs []*ir.Expr // the condition and the body of each
	var accumulators []*lower.Accumulator
	for _, e := range reductions {
		body, cond := p.Peel(e, 1)
		// Reductions with equal bounds may still have different indexes.
		same := p.at(e.Ranges()[0], p.Var(axis.Index))
		exprs = append(exprs, p.Guarded(p.Bool(true), same(cond), same(body))...)
		accumulators = append(accumulators, p.Accumulator(p.CombinerOf(e)))
	}
	l := loop{axis: axis, exprs: exprs, until: p.Settled(accumulators)}
	if analysis.Regular([]ir.Range{axis}) && !slices.ContainsFunc(reductions, func(e *ir.Expr) bool { return !isFloatSum(e) }) {
		// Each addition waits for the one before, unless several terms are summed first.
		l.ways = min(schedule.Ways(p.Target.Analyzer, axis, axis.Index, exprs), 4)
	}
	var flush func()
	if p.needsBlocks(reductions) {
		p.hoist(exprs)
		flush = p.Flusher(accumulators)
	}
	p.If(wanted, func() {
		p.blocked(interval{axis.Lo, p.CutShort(reductions, axis.Hi, 1)}, flush, func(run interval) {
			l.run = run
			p.emitLoop(l, func(indexes []*ir.Expr) { p.accumulate(reductions, accumulators, l, indexes) })
		})
	})
	for i, e := range reductions {
		p.DefineReduction(e, lower.Value{X: p.Finish(accumulators[i], p.Alone())})
	}
	return true
}

// accumulate takes the points at indexes into each reduction.
func (p *phase) accumulate(reductions []*ir.Expr, accumulators []*lower.Accumulator, l loop, indexes []*ir.Expr) {
	var exprs []*ir.Expr
	for _, index := range indexes {
		exprs = append(exprs, p.At([]ir.Range{l.axis}, []*ir.Expr{index}).All(l.exprs)...)
	}
	values := p.EvalAll(exprs)
	for i, e := range reductions {
		term := lower.Term{Value: values[2*i+1].X, Valid: values[2*i].X}
		if len(indexes) > 1 {
			var terms []*ir.Expr
			for at := 2 * i; at < len(values); at += len(l.exprs) {
				terms = append(terms, p.Select(values[at].X, values[at+1].X, p.CombinerOf(e).Identity))
			}
			term = lower.Term{Value: p.JoinAll(p.CombinerOf(e), terms), Valid: p.Bool(true)}
		}
		p.Accumulate(accumulators[i], term)
	}
}

func isFloatSum(e *ir.Expr) bool { return e.Reduction == ir.Sum && e.Type.IsFloat() }

func (p *phase) needsBlocks(reductions []*ir.Expr) bool {
	return slices.ContainsFunc(reductions, func(e *ir.Expr) bool {
		return isFloatSum(e) && e.Type == plan.F64 && !p.Target.HasAtMost(e.Ranges(), sumBlock)
	})
}
