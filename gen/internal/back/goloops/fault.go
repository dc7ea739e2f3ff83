package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// openFaults starts the lowest site at which the call has faulted, and returns what reports it. It is kept in scratch:
// an atomic call in a loop would spill the loop's registers, and a variable would be updated in every pass.
func (p *phase) openFaults() (report func()) {
	if !slices.ContainsFunc(p.members.exprs(), func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 }) {
		return func() {}
	}
	p.fault = p.scratch("fault", plan.U32, p.Int(1))
	p.Put(p.fault, p.Int(0), p.Const(plan.U32, plan.Unset))
	return func() { p.Report(p.Get(p.fault, p.Int(0)), p.Bool(true)) }
}

// note remembers a value's fault, if it has one where valid holds.
func (p *phase) note(fault, valid *ir.Expr) {
	if fault != nil {
		p.If(p.And(valid, p.faulted(fault, 3)), func() { p.Put(p.fault, p.Int(0), p.Min(p.Get(p.fault, p.Int(0)), fault)) })
	}
}

// faulted returns whether there is a fault. To some depth it tests the guards themselves, which saves computing the site.
func (p *phase) faulted(fault *ir.Expr, depth int) *ir.Expr {
	none := p.Const(plan.U32, plan.Unset)
	switch {
	case depth > 0 && fault.Op == ir.OpMin:
		return p.Or(p.faulted(fault.Args[0], depth-1), p.faulted(fault.Args[1], depth-1))
	case fault.Op == ir.OpSelect && fault.Args[1] == none && fault.Args[2].Op == ir.OpConst:
		return p.Not(fault.Args[0])
	}
	return p.Apply(ir.OpNe, fault, none)
}
