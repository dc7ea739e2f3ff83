package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// A scatterMode is how a phase keeps points that hit one element from racing.
type scatterMode uint8

const (
	// disjoint needs nothing: the points hit different elements, or one that stays in a register.
	disjoint scatterMode = iota
	// private accumulates in a copy of the target, and merges it atomically at the end of the call.
	private
	// atomic suits points that cost far more than the atomic operation does.
	atomic
	// serial runs on one goroutine, which beats several that contend.
	serial
)

func (m scatterMode) note() string {
	return [...]string{private: " Each call scatters into a copy of its own.", serial: " Its scatter runs on one goroutine."}[m]
}

const (
	// A private copy has at most maxPrivate elements, and is worth merging for pointsPerPrivate points each.
	maxPrivate       = 1 << 16
	pointsPerPrivate = 32
	// maxCounters is the number of counters that registers can hold.
	maxCounters = 4
)

// A scatterChoice is a mode, and 1 or 0 for whether it is the one to run at the given dims.
type scatterChoice struct {
	mode   scatterMode
	chosen plan.Expr
}

// scatterChoices returns the ways to run a nest, of which exactly one is chosen.
func scatterChoices(t *lower.Target, nest *fuse.Nest) []scatterChoice {
	host := func(e *ir.Expr) plan.Expr { return layout.HostExpr(t.Spec, t.Dispatch.Around, e) }
	yes := plan.Const(1)
	fallback, small := disjoint, yes
	for _, m := range nest.Members {
		switch {
		case m.Kind != flow.Update || isCounter(m) || m.Op == ir.OpInvalid && t.Injective(m.Subs, m.Out.Shape, m.Axes):
		case m.Op == ir.OpInvalid || len(nest.Axes) == 0:
			return []scatterChoice{{serial, yes}}
		default:
			size, points := host(t.Product(m.Out.Shape...)), host(t.Points(m.Axes))
			limit := hostOp(plan.OpMin, hostOp(plan.OpDiv, points, plan.Const(pointsPerPrivate)), plan.Const(maxPrivate))
			fallback, small = serial, hostOp(plan.OpMul, small, hostOp(plan.OpLess, size, limit))
		}
	}
	if fallback == disjoint {
		return []scatterChoice{{disjoint, yes}}
	}
	if hasLoops(nest.Exprs()...) {
		fallback = atomic
	}
	choices := []scatterChoice{{private, small}, {fallback, hostOp(plan.OpEqual, small, plan.Const(0))}}
	return slices.DeleteFunc(choices, func(c scatterChoice) bool { return isConst(c.chosen, 0) })
}

// isCounter reports whether an update accumulates into one element.
func isCounter(m *flow.Node) bool {
	return m.Kind == flow.Update && m.Op != ir.OpInvalid && !slices.ContainsFunc(m.Subs, func(sub *ir.Expr) bool { return !sub.OnHost() })
}

// openScatters gives each accumulating update its sink, and returns what merges the call's results into their targets.
func (p *phase) openScatters() (merge func()) {
	var merges []func()
	type key struct {
		target *kir.Memory
		op     ir.Op
	}
	copies := map[key]*kir.Memory{}
	p.branches = len(slices.DeleteFunc(slices.Clone(p.members), func(m *flow.Node) bool { return !isCounter(m) })) > maxCounters
	for _, m := range p.members {
		if m.Kind != flow.Update || m.Op == ir.OpInvalid {
			continue
		}
		target, identity := p.Memory(m.Out, true), p.Identity(m.Op, m.Out.Type)
		publish := func(index, value *ir.Expr) {
			p.Atomic(m.Op, target, lower.Write{Index: index, Value: value, If: p.Apply(ir.OpNe, value, identity)})
		}
		into := target
		switch {
		case isCounter(m) && p.branches:
			own, first := p.scratch("own "+m.Out.Name, m.Out.Type, p.Int(1)), p.Int(0)
			p.put(own, first, identity)
			p.sinks[m.Out] = func(r result) { p.combine(m.Op, own, lower.Write{Index: first, Value: r.value, If: r.cond}) }
			merges = append(merges, func() { publish(p.Address(m.Out, m.Subs), p.get(own, first)) })
			continue
		case isCounter(m):
			a := p.Accumulator(m.Op, heldAs(m.Op, m.Out.Type), false)
			p.sinks[m.Out] = func(r result) { p.take(a, m.Op, lower.Point{Valid: r.cond}, r.value) }
			merges = append(merges, func() {
				value, _ := p.Finish(a, p.Alone())
				publish(p.Address(m.Out, m.Subs), p.Convert(m.Out.Type, value))
			})
			continue
		case p.scatter.mode == atomic:
			p.sinks[m.Out] = func(r result) { p.Atomic(m.Op, target, p.write(m, r)) }
			continue
		case p.scatter.mode == private:
			if into = copies[key{target, m.Op}]; into == nil {
				size := p.Product(p.ResolveAll(m.Out.Shape)...)
				own := p.scratch("own "+m.Out.Name, heldAs(m.Op, m.Out.Type), size)
				p.For("i", p.Upto(size), func(i *ir.Expr) { p.put(own, i, p.Identity(m.Op, own.Type)) })
				merges = append(merges, func() {
					p.For("i", p.Upto(size), func(i *ir.Expr) { publish(i, p.Convert(m.Out.Type, p.get(own, i))) })
				})
				into, copies[key{target, m.Op}] = own, own
			}
		}
		p.sinks[m.Out] = func(r result) { p.combine(m.Op, into, p.write(m, r)) }
	}
	return func() {
		for _, merge := range merges {
			merge()
		}
	}
}

// combine takes a write into memory that the goroutine has to itself.
func (p *phase) combine(op ir.Op, memory *kir.Memory, w lower.Write) {
	p.If(w.If, func() {
		if op == ir.OpAdd && memory.Residual != nil {
			p.Emit(&kir.Atomic{Op: op, To: memory, Index: w.Index, Value: w.Value, Exclusive: true})
			return
		}
		p.put(memory, w.Index, p.Apply(op, p.get(memory, w.Index), p.Convert(memory.Type, w.Value)))
	})
}

// count runs the counters that are behind branches, and returns the other members. A select on
// a counter's condition moves into its branch, so that the condition need not be kept:
//
//	flags = select(hit, flags | 4, flags); n += 1 if hit    becomes    if hit { flags |= 4; n++ }
func (p *phase) count(ms members) members {
	if !p.branches {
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
		if !isCounter(m) || !plain(m.Cond) || !plain(m.Value) {
			return false
		}
		moved := selects[m.Cond]
		delete(selects, m.Cond)
		cells := mapAll(moved, func(e *ir.Expr) *lower.Cell { return p.Cell("chosen", p.Eval(e.Args[2]).X) })
		p.If(p.Eval(m.Cond).X, func() {
			for i, e := range moved {
				cells[i].Value = p.Eval(e.Args[1]).X
			}
			p.sinks[m.Out](result{cond: p.Bool(true), value: p.Eval(m.Value).X})
		})
		for i, e := range moved {
			p.Define(e, lower.Value{X: cells[i].Value})
		}
		p.Drop(cells...)
		return true
	})
}
