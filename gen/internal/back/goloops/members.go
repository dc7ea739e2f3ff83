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

func (ms members) exprs() []*ir.Expr {
	var exprs []*ir.Expr
	for _, m := range ms {
		exprs = append(exprs, m.Exprs()...)
	}
	return exprs
}

func (ms members) first(kind flow.Kind) *flow.Node {
	if at := slices.IndexFunc(ms, func(m *flow.Node) bool { return m.Kind == kind }); at >= 0 {
		return ms[at]
	}
	return nil
}

// A result is what a member gives at one point.
type result struct {
	cond, value *ir.Expr
	subs        []*ir.Expr
}

// A sink takes in the results of a member that does not simply store them.
type sink func(result)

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
	p.hoist(ms.exprs())
	if len(groups) == 0 {
		p.evaluate(here)()
		return
	}
	p.Prepared(ms.exprs(), p.Alone(), func() {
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
	p.sweep(l, func(at []*ir.Expr) { p.inner(ms.rewritten(p.at(axes[0], at[0])), axes[1:]) })
}

// evaluate does all the reads of members at a point, and returns what does the writes.
func (p *phase) evaluate(ms members) (write func()) {
	p.Prepare(ms.exprs(), p.Alone())
	ms = p.count(ms)
	results := make([]result, len(ms))
	var always *ir.Expr
	for i, m := range ms {
		cond, value := p.Eval(m.Cond), p.Eval(m.Value)
		results[i] = result{cond: cond.X, value: value.X}
		for _, sub := range p.EvalAll(m.Subs) {
			results[i].subs, value.Fault = append(results[i].subs, sub.X), p.Lowest(value.Fault, sub.Fault)
		}
		if always = p.Lowest(always, cond.Fault); cond.X.IsBool(true) {
			always = p.Lowest(always, value.Fault)
		} else {
			p.note(value.Fault, cond.X)
		}
	}
	p.note(always, p.Bool(true))
	return func() {
		for i, m := range ms {
			if sink := p.sinks[m.Out]; sink != nil {
				sink(results[i])
			} else if !p.nest.Internal[m.Out] {
				p.Store(p.Memory(m.Out, true), []lower.Write{p.write(m, results[i])})
			}
		}
	}
}

func (p *phase) write(m *flow.Node, r result) lower.Write {
	return lower.Write{Index: p.Address(m.Out, r.subs), Value: r.value, If: r.cond}
}

// openTotals starts a partial result for each Total, and returns what stores them.
func (p *phase) openTotals() (finish func(part *ir.Expr)) {
	var stores []func(part *ir.Expr)
	for _, m := range p.members {
		if m.Kind != flow.Total {
			continue
		}
		a := p.Accumulator(m.Op, heldAs(m.Op, m.Value.Type), m.Winners != nil)
		p.sinks[m.Out] = func(r result) {
			point := lower.Point{Valid: r.cond}
			if m.Winners != nil {
				point.Index = r.subs[0]
			}
			p.take(a, m.Op, point, r.value)
		}
		stores = append(stores, func(part *ir.Expr) {
			value, at := p.Finish(a, p.Alone())
			if p.put(p.Memory(m.Out, true), part, p.Convert(m.Value.Type, value)); at != nil {
				p.put(p.Memory(m.Winners, true), part, at)
			}
		})
	}
	return func(part *ir.Expr) {
		for _, store := range stores {
			store(part)
		}
	}
}
