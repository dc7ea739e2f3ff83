package lower

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// Settled returns a Span.Until for a loop that only feeds accumulators, or nil unless a term can settle each of them.
func (b *Builder) Settled(accumulators []*Accumulator) func() *ir.Expr {
	if len(accumulators) == 0 || slices.ContainsFunc(accumulators, func(a *Accumulator) bool { return a == nil || !analysis.Searches(a.combiner) }) {
		return nil
	}
	return func() *ir.Expr {
		all := b.Bool(true)
		for _, a := range accumulators {
			found := b.Contents(a.value)
			if a.combiner.Op() == ir.OpAnd {
				found = b.Not(found)
			}
			all = b.And(all, found)
		}
		return all
	}
}

// MembersSettled is Settled for a loop over the points of members, given the accumulators by their values.
func (b *Builder) MembersSettled(members []*flow.Node, accumulators map[*ir.Buffer]*Accumulator) func() *ir.Expr {
	var all []*Accumulator
	for _, member := range members {
		if (member.Value.Has|member.Cond.Has)&ir.HasFault != 0 {
			return nil
		}
		all = append(all, accumulators[member.Out])
	}
	return b.Settled(all)
}

// settled is Settled for a fold over count points. A fault counts wherever it lies in the range, so the loop goes on if there is one.
func (f *fold) settled(count *ir.Expr) func() *ir.Expr {
	settled := f.Settled(f.accumulators)
	if settled == nil {
		return nil
	}
	faultless := f.faultless(count)
	if faultless.IsBool(false) {
		return nil
	}
	return func() *ir.Expr { return f.And(settled(), faultless) }
}

// faultless evaluates a condition under which no point of the fold faults, without visiting them. A bounds check
// on a subscript that moves by one with each point holds at all of them if it does at the first and the last.
func (f *fold) faultless(count *ir.Expr) *ir.Expr {
	var tests []*ir.Expr
	for r, e := range f.reductions {
		index, known := e.Bound[0], f.bodies[r].Op != ir.OpFault && f.conds[r].Op != ir.OpFault
		ir.Walk(func(e *ir.Expr) bool {
			for i, arg := range e.Args {
				known = known && (arg.Op != ir.OpFault || i == 2 && analysis.IsCheck(e))
			}
			if analysis.IsCheck(e) {
				for _, test := range analysis.Conjuncts(e.Args[0]) {
					known = known && (!test.Uses(index) || len(f.covered) == 1 && f.changesOnce(test, index))
					for _, end := range []*ir.Expr{f.lo, f.Plus(f.Add(f.lo, count), -1)} {
						tests = append(tests, f.Subst([]*ir.Var{index}, []*ir.Expr{end}).Apply(test))
					}
				}
			}
			return known && e.Has&ir.HasFault != 0
		}, f.bodies[r], f.conds[r])
		if !known {
			return f.Bool(false)
		}
	}
	if slices.ContainsFunc(tests, func(test *ir.Expr) bool { return !f.testable(test) }) {
		return f.Bool(false)
	}
	return f.Eval(f.And(tests...)).X
}

// changesOnce reports whether a test compares two numbers that each move by at most one with an index.
func (b *Builder) changesOnce(test *ir.Expr, index *ir.Var) bool {
	return (test.Op == ir.OpLt || test.Op == ir.OpLe) && !slices.ContainsFunc(test.Args, func(side *ir.Expr) bool {
		if !side.Uses(index) {
			return false
		}
		slope, _ := b.Affine(side, index)
		return side.Type != plan.I32 || slope*slope != 1
	})
}
