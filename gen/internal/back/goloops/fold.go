package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// maxStreams is the number of runs of memory that a loop can keep pointers to in registers.
	maxStreams = 8
	// maxWide bounds the size of a body times the number of its copies in one pass.
	maxWide = 160
)

// fold runs reductions that have the same ranges in one loop. It leaves to package lower those
// that can fault, and an argmin or argmax whose indexes do not start at 0.
func (p *phase) fold(reductions []*ir.Expr) bool {
	if slices.ContainsFunc(reductions, func(e *ir.Expr) bool {
		return e.Has&ir.HasFault != 0 || e.Reduction.IsArg() && !e.Ranges()[0].Lo.IsInt(0)
	}) {
		return false
	}
	axis := reductions[0].Ranges()[0]
	axis.Lo, axis.Hi = p.Bound(axis.Lo).X, p.Bound(axis.Hi).X
	var exprs []*ir.Expr // the condition and the body of each
	var accumulators []*lower.Accumulator
	for _, e := range reductions {
		body, cond := e.Body(), e.Cond()
		if rest := e.Ranges()[1:]; len(rest) > 0 {
			body, cond = p.Reduce(e.Reduction, body, cond, rest...), p.Bool(true)
		}
		// Reductions with equal bounds may still have different indexes.
		same := p.at(e.Ranges()[0], p.Var(axis.Index))
		exprs = append(exprs, p.Guarded(p.Bool(true), same(cond), same(body))...)
		op := e.Reduction.Combiner()
		accumulators = append(accumulators, p.Accumulator(op, heldAs(op, body.Type), e.Reduction.IsArg()))
	}
	l := loop{axis: axis, exprs: exprs}
	if flow.Regular([]ir.Range{axis}) && !slices.ContainsFunc(reductions, func(e *ir.Expr) bool { return !isFloatSum(e) }) {
		// Each addition waits for the one before, unless several terms are summed first.
		l.ways = min(p.ways(axis, axis.Index, exprs), 4)
	}
	var flush func()
	if p.needsBlocks(reductions) {
		p.hoist(exprs)
		flush = func() {
			for _, a := range accumulators {
				p.Flush(a)
			}
		}
	}
	p.blocked(interval{axis.Lo, axis.Hi}, flush, func(run interval) {
		l.run = run
		p.sweep(l, func(indexes []*ir.Expr) { p.accumulate(reductions, accumulators, l, indexes) })
	})
	for i, e := range reductions {
		value, at := p.Finish(accumulators[i], p.Alone())
		if at != nil {
			value = at
		}
		p.Define(e, lower.Value{X: p.Convert(e.Type, value)})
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
		op, point, term := e.Reduction.Combiner(), lower.Point{Index: indexes[0], Valid: values[2*i].X}, values[2*i+1].X
		if len(indexes) > 1 {
			var terms []*ir.Expr
			for at := 2 * i; at < len(values); at += len(l.exprs) {
				terms = append(terms, p.Select(values[at].X, values[at+1].X, p.Identity(op, e.Type)))
			}
			point.Valid, term = p.Bool(true), p.Builder.Builder.Combine(op, terms)
		}
		p.take(accumulators[i], op, point, term)
	}
}

// take adds one term to an accumulator.
func (p *phase) take(a *lower.Accumulator, op ir.Op, point lower.Point, term *ir.Expr) {
	p.Accumulate(a, []lower.Point{point}, []*ir.Expr{p.Convert(heldAs(op, term.Type), term)})
}

func isFloatSum(e *ir.Expr) bool { return e.Reduction == ir.Sum && e.Type.IsFloat() }

func (p *phase) needsBlocks(reductions []*ir.Expr) bool {
	return slices.ContainsFunc(reductions, func(e *ir.Expr) bool {
		return isFloatSum(e) && e.Type == plan.F64 && !p.Target.Within(e.Ranges(), sumBlock)
	})
}

// ways returns how many points of axis one pass can take before it runs out of registers.
func (p *phase) ways(axis ir.Range, innermost *ir.Var, exprs []*ir.Expr) int {
	size, streams := 0, 0
	ir.Walk(func(e *ir.Expr) bool {
		if !e.Uses(axis.Index) {
			return false
		}
		if size++; len(e.Bound) > 0 {
			size += maxWide
		} else if e.Op == ir.OpLoad && e.Uses(innermost) {
			streams++
		}
		return true
	}, exprs...)
	ways := maxStreams
	for ways > 1 && (ways*streams > maxStreams || ways*size > maxWide || p.Target.Within([]ir.Range{axis}, 2*ways)) {
		ways /= 2
	}
	return ways
}
