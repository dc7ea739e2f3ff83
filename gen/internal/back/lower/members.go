package lower

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
)

// A Result is what a member of a nest gives at one point.
type Result struct {
	Cond, Value *ir.Expr
	Subs        []*ir.Expr
	// CondFault is the condition's own fault, and Fault counts only where the condition holds. Either may be nil.
	CondFault, Fault *ir.Expr
}

// An Instance is a point at which members are evaluated, if Valid holds. At puts its coordinates into an expression.
type Instance struct {
	At    func(*ir.Expr) *ir.Expr
	Valid *ir.Expr
}

// Evaluate returns each member's result at each instance. All loads come before any store, so they are in flight together.
func (b *Builder) Evaluate(members []*flow.Node, instances ...Instance) [][]Result {
	var exprs []*ir.Expr
	for _, instance := range instances {
		for _, member := range members {
			operands := []*ir.Expr{instance.At(member.Value)}
			for _, sub := range member.Subs {
				operands = append(operands, instance.At(sub))
			}
			exprs = append(exprs, b.Guarded(instance.Valid, instance.At(member.Cond), operands...)...)
		}
	}
	values, results := b.EvalAll(exprs), make([][]Result, len(members))
	for range instances {
		for m, member := range members {
			r := Result{Cond: values[0].X, Value: values[1].X, CondFault: values[0].Fault, Fault: values[1].Fault}
			for _, sub := range values[2 : 2+len(member.Subs)] {
				r.Subs, r.Fault = append(r.Subs, sub.X), b.Lowest(r.Fault, sub.Fault)
			}
			results[m], values = append(results[m], r), values[2+len(member.Subs):]
		}
	}
	return results
}

// Conditioned returns what members evaluate, each under its condition as Guarded has it.
func (b *Builder) Conditioned(members ...*flow.Node) (exprs []*ir.Expr) {
	for _, member := range members {
		exprs = append(exprs, b.Guarded(b.Bool(true), member.Cond, member.Exprs()[1:]...)...)
	}
	return exprs
}

// FaultOf returns the lowest site at which a result faulted, or nil if it cannot.
func (b *Builder) FaultOf(r Result) *ir.Expr {
	return b.Lowest(r.CondFault, b.FaultIf(r.Cond, r.Fault, nil))
}

// WriteOf returns a scalar result as a write to its member's target.
func (b *Builder) WriteOf(member *flow.Node, r Result) Write {
	return Write{b.Address(member.Out, r.Subs), r.Value, r.Cond}
}

// StoreResults stores the results of a member of nest that does not accumulate.
func (b *Builder) StoreResults(nest *fuse.Nest, member *flow.Node, results ...Result) {
	for i, value := range member.Results() {
		if nest.Internal[value] {
			continue
		}
		writes := make([]Write, len(results))
		for n, r := range results {
			writes[n] = Write{b.Address(value, r.Subs), r.Value.Components()[i], r.Cond}
		}
		b.store(b.Memory(value, true), writes, b.ownsElements(nest, member))
	}
}

// ownsElements reports whether no two points of a member store to one element. The member may be a copy with some coordinates put in.
func (b *Builder) ownsElements(nest *fuse.Nest, member *flow.Node) bool {
	return member.Kind == flow.Define || member.Kind == flow.Update && slices.ContainsFunc(nest.Members, func(m *flow.Node) bool {
		return m.Out == member.Out && b.Target.Injective(m.Subs, m.Out.Shape, m.Axes)
	})
}

// Collect takes results into their member's accumulator.
func (b *Builder) Collect(a *Accumulator, results ...Result) {
	terms := make([]Term, len(results))
	for i, r := range results {
		terms[i] = Term{r.Value, r.Cond}
	}
	b.Accumulate(a, terms...)
}

// Publish has a team's first lane hand on what the team has collected for a member: to a counter, or as the part'th result of a Total.
func (b *Builder) Publish(member *flow.Node, a *Accumulator, team Team, part *ir.Expr) {
	value, leads := b.Finish(a, team), b.Eq(team.Lane, b.Int(0))
	if member.Kind == flow.Update {
		b.Contribute(member, Write{b.Address(member.Out, member.Subs), value, leads})
		return
	}
	at := b.Address(member.Out, append([]*ir.Expr{part}, member.Subs...))
	for i, component := range value.Components() {
		b.Store(b.Memory(member.Results()[i], true), []Write{{at, component, leads}})
	}
}

// Contribute combines a partial result into an Update's target atomically, unless it would change nothing.
func (b *Builder) Contribute(member *flow.Node, w Write) {
	w.If = b.And(w.If, b.Apply(ir.OpNe, w.Value, b.Identity(member.Op, w.Value.Type)))
	b.Atomic(member.Op, b.Memory(member.Out, true), w)
}

// A Private is copies of an Update's target that one workgroup or goroutine has to itself. Element e of copy c is at e*Copies + c.
type Private struct {
	Member *flow.Node
	Memory *kir.Memory
	Copies *ir.Expr
	// Each emits a loop in which the owner visits the indexes below count.
	Each func(count *ir.Expr, body func(index *ir.Expr))
}

// Elements returns the number of elements in a member's target.
func (b *Builder) Elements(member *flow.Node) *ir.Expr {
	return b.Product(b.ResolveAll(member.Out.Shape)...)
}

// Clear sets private copies to the identity.
func (b *Builder) Clear(p *Private) {
	p.Each(b.Mul(b.Elements(p.Member), p.Copies), func(index *ir.Expr) { b.ClearElement(p, index) })
}

// ClearElement is Clear for one index of their memory.
func (b *Builder) ClearElement(p *Private, index *ir.Expr) {
	identity := b.Identity(p.Member.Op, p.Memory.Type)
	if b.Put(p.Memory, index, identity); p.Memory.Residual != nil {
		b.Put(p.Memory.Residual, index, identity)
	}
}

// Merge combines the first count private copies into their target.
func (b *Builder) Merge(p *Private, count int) {
	p.Each(b.Elements(p.Member), func(index *ir.Expr) {
		copies := make([]*ir.Expr, count)
		for c := range copies {
			// Neighbours start at different copies, which are in different banks.
			copies[c] = b.Get(p.Memory, b.Add(b.Mul(index, p.Copies), b.Rest(b.Plus(index, c), b.Int(int64(count)))))
		}
		value := b.JoinAll(b.Combiner(ir.ReductionOf(p.Member.Op), copies[0]), copies)
		b.Contribute(p.Member, Write{index, b.Convert(p.Member.Out.Type, value), b.Bool(true)})
	})
}
