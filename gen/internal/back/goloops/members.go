package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// members is a nest's nodes, with the coordinates known so far in their expressions.
type members []*flow.Node

func (ms members) rewritten(image func(*ir.Expr) *ir.Expr) members {
	copies := make(members, len(ms))
	for i, m := range ms {
		copied := *m
		copied.Rewrite(image)
		copies[i] = &copied
	}
	return copies
}

func (ms members) exprs() []*ir.Expr { return flow.Exprs(ms) }

func (ms members) first(kind flow.Kind) *flow.Node {
	if at := slices.IndexFunc(ms, func(m *flow.Node) bool { return m.Kind == kind }); at >= 0 {
		return ms[at]
	}
	return nil
}

// A sink takes in the results of a member that does not simply store them.
type sink func(lower.Result)

// point does the work of one point of the grid. Members with the same inner axes share their loops.
func (p *phase) point(ms members) {
	rank := len(p.grid)
	ms = p.cacheRows(p.advanceScans(ms))
	var here members
	var groups []members
	for _, m := range ms {
		at := slices.IndexFunc(groups, func(group members) bool { return slices.Equal(group[0].Axes, m.Axes) })
		switch {
		case len(m.Axes) == rank:
			here = append(here, m)
		case at >= 0:
			groups[at] = append(groups[at], m)
		default:
			groups = append(groups, members{m})
		}
	}
	exprs, prepared := p.Conditioned(ms...), p.Prepared
	if len(groups) == 0 {
		prepared = p.Skipping
	}
	prepared(exprs, p.Alone(), func() {
		p.hoist(exprs)
		write := p.evaluate(here)
		for _, group := range groups {
			p.inner(group, group[0].Axes[rank:])
		}
		write()
	})
}

func (p *phase) inner(ms members, axes []ir.Range) {
	if len(axes) == 0 {
		p.evaluate(ms)()
		return
	}
	l := loop{axis: axes[0], run: interval{axes[0].Lo, axes[0].Hi}, exprs: ms.exprs(), whole: len(axes) > 1}
	p.emitLoop(l, func(at []*ir.Expr) { p.inner(ms.rewritten(p.at(axes[0], at[0])), axes[1:]) })
}

// evaluate does all the reads of members at a point, and returns what does the writes.
func (p *phase) evaluate(ms members) (write func()) {
	ms = p.count(ms)
	results := p.Evaluate(ms, lower.Instance{At: func(e *ir.Expr) *ir.Expr { return e }, Valid: p.Bool(true)})
	var always *ir.Expr
	for _, r := range slices.Concat(results...) {
		// A branch on the condition is cheaper than a select on it.
		if r.Cond.IsBool(true) {
			always = p.Lowest(always, p.FaultOf(r))
		} else {
			always = p.Lowest(always, r.CondFault)
			p.note(r.Fault, r.Cond)
		}
	}
	p.note(always, p.Bool(true))
	return func() {
		for i, m := range ms {
			if sink := p.sinks[m.Out]; sink != nil {
				sink(results[i][0])
			} else {
				p.StoreResults(p.Nest, m, results[i]...)
			}
		}
	}
}

// openAccumulator has a member's results collect in registers, and returns what publishes them.
func (p *phase) openAccumulator(m *flow.Node) (a *lower.Accumulator, publish func(part *ir.Expr)) {
	a = p.Accumulator(p.Target.NodeCombiner(m))
	p.sinks[m.Out] = func(r lower.Result) { p.Collect(a, r) }
	return a, func(part *ir.Expr) { p.Publish(m, a, p.Alone(), part) }
}

// openTotals starts a partial result for each Total, and returns what stores them. Settled is as in lower.Builder.MembersSettled.
func (p *phase) openTotals() (settled func() *ir.Expr, finish func(part *ir.Expr)) {
	var stores []func(part *ir.Expr)
	accumulators := map[*ir.Buffer]*lower.Accumulator{}
	for _, m := range p.members {
		if m.Kind == flow.Total {
			a, store := p.openAccumulator(m)
			accumulators[m.Out], stores = a, append(stores, store)
		}
	}
	return p.MembersSettled(p.members, accumulators), func(part *ir.Expr) {
		for _, store := range stores {
			store(part)
		}
	}
}
