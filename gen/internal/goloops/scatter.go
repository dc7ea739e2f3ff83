package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/flow"
	"github.com/kiln/kiln/gen/internal/fuse"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/kir"
	"github.com/kiln/kiln/gen/internal/lower"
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
)

// A scatterChoice is a mode, and 1 or 0 for whether it is the one to run at the given dims.
type scatterChoice struct {
	mode   scatterMode
	chosen plan.Expr
}

// scatterChoices returns the ways to run a nest, of which exactly one is chosen.
func scatterChoices(t *lower.Target, nest *fuse.Nest) []scatterChoice {
	host := func(e *ir.Expr) plan.Expr { return lower.HostExpr(t.Spec, t.Dispatch.Around, e) }
	yes := plan.Const(1)
	fallback, small := disjoint, yes
	for _, m := range nest.Members {
		switch {
		case m.Kind != flow.Update || isCounter(m) || m.Op == ir.OpInvalid && t.Injective(m.Subs, m.Axes):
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
	return m.Op != ir.OpInvalid && !slices.ContainsFunc(m.Subs, func(sub *ir.Expr) bool { return !sub.OnHost() })
}

// openScatters gives each accumulating update its sink, and returns what merges the call's results into their targets.
func (p *phase) openScatters() (merge func()) {
	var merges []func()
	type key struct {
		target *kir.Memory
		op     ir.Op
	}
	copies := map[key]*kir.Memory{}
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
				own := p.scratch("own "+m.Out.Name, m.Out.Type, size)
				p.For("i", p.Upto(size), func(i *ir.Expr) { p.put(own, i, identity) })
				merges = append(merges, func() { p.For("i", p.Upto(size), func(i *ir.Expr) { publish(i, p.get(own, i)) }) })
				into, copies[key{target, m.Op}] = own, own
			}
		}
		p.sinks[m.Out] = func(r result) {
			w := p.write(m, r)
			p.If(w.If, func() { p.put(into, w.Index, p.Apply(m.Op, p.get(into, w.Index), w.Value)) })
		}
	}
	return func() {
		for _, merge := range merges {
			merge()
		}
	}
}
