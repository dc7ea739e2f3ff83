package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// openScatters gives each accumulating update its sink, and returns what merges the call's results into their targets.
func (p *phase) openScatters() (merge func()) {
	var merges []func()
	type key struct {
		target *kir.Memory
		op     ir.Op
	}
	privates := map[key]*lower.Private{}
	for _, m := range p.members {
		if m.Kind != flow.Update || !m.Accumulates() {
			continue
		}
		into := p.Memory(m.Out, true)
		switch {
		case m.IsCounter() && p.Branches:
			own, first := p.scratch("own "+m.Out.Name, m.Out.Type, p.Int(1)), p.Int(0)
			p.Put(own, first, p.Identity(m.Op, m.Out.Type))
			p.sinks[m.Out] = func(r lower.Result) { p.combine(m.Op, own, lower.Write{Index: first, Value: r.Value, If: r.Cond}) }
			merges = append(merges, func() {
				p.Contribute(m, lower.Write{Index: p.Address(m.Out, m.Subs), Value: p.Get(own, first), If: p.Bool(true)})
			})
		case m.IsCounter():
			_, publish := p.openAccumulator(m)
			merges = append(merges, func() { publish(nil) })
		case p.Scatter == schedule.Atomic:
			p.sinks[m.Out] = func(r lower.Result) { p.Atomic(m.Op, into, p.WriteOf(m, r)) }
		case p.Scatter == schedule.PrivateCopy:
			own := privates[key{into, m.Op}]
			if own == nil {
				own = p.openPrivate(m)
				privates[key{into, m.Op}], merges = own, append(merges, func() { p.Merge(own, 1) })
			}
			p.sinks[m.Out] = func(r lower.Result) { p.combine(m.Op, own.Memory, p.WriteOf(m, r)) }
		default:
			p.sinks[m.Out] = func(r lower.Result) { p.combine(m.Op, into, p.WriteOf(m, r)) }
		}
	}
	return func() {
		for _, merge := range merges {
			merge()
		}
	}
}

func (p *phase) openPrivate(m *flow.Node) *lower.Private {
	own := &lower.Private{
		Member: m, Copies: p.Int(1), Memory: p.scratch("own "+m.Out.Name, p.HeldAs(p.Target.NodeCombiner(m)), p.Elements(m)),
		Each: func(count *ir.Expr, body func(*ir.Expr)) { p.For("i", p.Upto(count), body) },
	}
	p.Clear(own)
	return own
}

// combine takes a write into memory that the goroutine has to itself.
func (p *phase) combine(op ir.Op, memory *kir.Memory, w lower.Write) {
	p.If(w.If, func() {
		if op == ir.OpAdd && memory.Residual != nil {
			p.Emit(&kir.Atomic{Op: op, To: memory, Index: w.Index, Value: w.Value, Exclusive: true})
			return
		}
		p.Put(memory, w.Index, p.Apply(op, p.Get(memory, w.Index), p.Convert(memory.Type, w.Value)))
	})
}

// count runs the counters that are behind branches, and returns the other members. A select on
// a counter's condition moves into its branch, so that the condition need not be kept:
//
//	flags = select(hit, flags | 4, flags); n += 1 if hit    becomes    if hit { flags |= 4; n++ }
func (p *phase) count(ms members) members {
	if !p.Branches {
		return ms
	}
	plain := func(e *ir.Expr) bool { return e.Has&(ir.HasFault|ir.HasReduce|ir.HasLoop) == 0 }
	selects := map[*ir.Expr][]*ir.Expr{}
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpSelect && plain(e) {
			selects[e.Args[0]] = append(selects[e.Args[0]], e)
		}
		return len(e.Bound) == 0
	}, ms.exprs()...)
	return slices.DeleteFunc(slices.Clone(ms), func(m *flow.Node) bool {
		if !m.IsCounter() || !plain(m.Cond) || !plain(m.Value) {
			return false
		}
		moved := selects[m.Cond]
		delete(selects, m.Cond)
		cells := mapAll(moved, func(e *ir.Expr) *lower.Cell { return p.Cell("chosen", p.Eval(e.Args[2]).X) })
		p.If(p.Eval(m.Cond).X, func() {
			for i, e := range moved {
				cells[i].Value = p.Eval(e.Args[1]).X
			}
			p.sinks[m.Out](lower.Result{Cond: p.Bool(true), Value: p.Eval(m.Value).X})
		})
		for i, e := range moved {
			p.Define(e, lower.Value{X: cells[i].Value})
		}
		p.Drop(cells...)
		return true
	})
}
