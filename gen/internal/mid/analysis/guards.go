package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Unguarded returns the operands of e that no condition can skip.
func Unguarded(e *ir.Expr) []*ir.Expr {
	var operands []*ir.Expr
	for i, arg := range e.Args {
		if !e.Guards(i) {
			operands = append(operands, arg)
		}
	}
	return operands
}

// Always returns the parts of roots with one of the traits that are evaluated whenever the roots are.
// What is inside a reduction or a loop is not, since that may have no passes.
func Always(traits ir.Traits, roots ...*ir.Expr) map[*ir.Expr]bool {
	always := map[*ir.Expr]bool{}
	for work := slices.Clone(roots); len(work) > 0; {
		e := work[len(work)-1]
		work = work[:len(work)-1]
		if always[e] || e.Has&traits == 0 {
			continue
		}
		always[e] = true
		if len(e.Bound) == 0 {
			work = append(work, Unguarded(e)...)
		}
	}
	return always
}

// Speculatable reports whether every loop in e is as long as some data, so that running it needlessly does no harm.
func (a Analyzer) Speculatable(e *ir.Expr) bool {
	harmless := e.Has&ir.HasLoop == 0
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce {
			for _, bound := range e.Bounds() {
				harmless = harmless && a.Bounded(bound)
			}
		}
		return harmless && e.Has&ir.HasReduce != 0
	}, e)
	return harmless
}

// Enters returns whether evaluating e evaluates its i'th operand.
func (a Analyzer) Enters(e *ir.Expr, i int) *ir.Expr {
	switch cond, holds := e.Guard(i); {
	case cond == nil:
		return a.Bool(true)
	case holds:
		return cond
	default:
		return a.Not(cond)
	}
}

// Needs returns the condition under which roots evaluate each of their parts that matters, as all its users must.
// It leaves out the parts that a reduction or loop uses.
func (a Analyzer) Needs(matters func(*ir.Expr) bool, roots ...*ir.Expr) map[*ir.Expr]*ir.Expr {
	var parts, bodies []*ir.Expr
	needed := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(e *ir.Expr) bool {
		if !matters(e) {
			return false
		}
		if parts, needed[e] = append(parts, e), a.Bool(slices.Contains(roots, e)); len(e.Bound) > 0 {
			bodies = append(bodies, e.Args...)
		}
		return len(e.Bound) == 0
	}, roots...)
	// Users are newer than their operands, so each condition is whole before it is passed on.
	slices.SortFunc(parts, func(x, y *ir.Expr) int { return y.ID - x.ID })
	for _, e := range parts {
		for i, arg := range e.Args {
			if needed[arg] != nil && len(e.Bound) == 0 {
				needed[arg] = a.Or(needed[arg], a.And(needed[e], a.Enters(e, i)))
			}
		}
	}
	ir.Walk(func(e *ir.Expr) bool { delete(needed, e); return matters(e) }, bodies...)
	return needed
}

// Implied returns a condition that holds wherever cond does, and is made only of its usable parts.
func (a Analyzer) Implied(cond *ir.Expr, usable func(*ir.Expr) bool) *ir.Expr {
	done := map[*ir.Expr]*ir.Expr{}
	var weaken func(e *ir.Expr) *ir.Expr
	weaken = func(e *ir.Expr) *ir.Expr {
		switch {
		case done[e] != nil:
		case usable(e):
			done[e] = e
		case e.Op == ir.OpLogicalAnd || e.Op == ir.OpLogicalOr:
			done[e] = a.Apply(e.Op, weaken(e.Args[0]), weaken(e.Args[1]))
		default:
			done[e] = a.Bool(true)
		}
		return done[e]
	}
	return weaken(cond)
}

// Somewhere returns whether cond holds at a point of ranges. It loops only over those that matter.
func (a Analyzer) Somewhere(cond *ir.Expr, ranges []ir.Range) *ir.Expr {
	var looped []ir.Range
	others := a.Bool(true)
	for _, r := range ranges {
		if cond.Uses(r.Index) || !Regular(ranges) {
			looped = append(looped, r)
		} else {
			others = a.And(others, a.Less(r.Lo, r.Hi))
		}
	}
	if len(looped) > 0 {
		cond = a.Reduce(ir.BitOr, cond, a.Bool(true), looped...)
	}
	return a.And(others, cond)
}

// Conjuncts returns the operands of a tree of &&, in the order in which they are tested.
func Conjuncts(cond *ir.Expr) (conjuncts []*ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op != ir.OpLogicalAnd {
			conjuncts = append(conjuncts, e)
		}
		return e.Op == ir.OpLogicalAnd
	}, cond)
	return conjuncts
}

// Requires reports whether cond is false wherever test is, and has no fault there.
func Requires(cond, test *ir.Expr) bool {
	own := Conjuncts(cond)
	for _, wanted := range Conjuncts(test) {
		at := slices.Index(own, wanted)
		if at < 0 || slices.ContainsFunc(own[:at+1], func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 }) {
			return false
		}
	}
	return true
}

// Wanted returns, for each part of roots that has a reduction, a condition that holds wherever they evaluate it.
// Unlike Needs it looks inside reductions and loops, so a condition may use their indexes.
func (a Analyzer) Wanted(roots ...*ir.Expr) map[*ir.Expr]*ir.Expr {
	var parts []*ir.Expr
	wanted := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(e *ir.Expr) bool {
		if e.Has&ir.HasReduce != 0 {
			parts, wanted[e] = append(parts, e), a.Bool(false)
		}
		return e.Has&ir.HasReduce != 0
	}, roots...)
	for _, root := range roots {
		wanted[root] = a.Bool(true)
	}
	slices.SortFunc(parts, func(x, y *ir.Expr) int { return y.ID - x.ID })
	for _, e := range parts {
		for i, arg := range e.Args {
			if arg.Has&ir.HasReduce != 0 {
				wanted[arg] = a.Or(wanted[arg], a.And(wanted[e], a.Enters(e, i)))
			}
		}
	}
	return wanted
}

// WorthTesting is Implied without the checks for faults, which nearly always hold.
func (a Analyzer) WorthTesting(cond *ir.Expr, usable func(*ir.Expr) bool) *ir.Expr {
	return a.Implied(cond, func(e *ir.Expr) bool {
		return e.Op != ir.OpLogicalAnd && e.Op != ir.OpLogicalOr && !IsCheck(e) && usable(e)
	})
}

// IsCheck reports whether e is a value that faults unless its first operand holds.
func IsCheck(e *ir.Expr) bool { return e.Op == ir.OpSelect && e.Args[2].Op == ir.OpFault }

// A Cutoff says that a reduction takes no point whose index is Bound + Extra or more. Extra is at most 1.
type Cutoff struct{ Bound, Extra *ir.Expr }

// CutoffOf finds a comparison with data, a param or a pass number in the condition of a reduction over one regular range.
//
//	sum(x[k] for k in N if k <= pos)    has the Bound pos and the Extra 1
func (a Analyzer) CutoffOf(e *ir.Expr) (Cutoff, bool) {
	if len(e.Bound) > 1 || !Regular(e.Ranges()) || e.Cond().Has&ir.HasFault != 0 {
		return Cutoff{}, false
	}
	for _, test := range Conjuncts(e.Cond()) {
		if test.Op != ir.OpLt && test.Op != ir.OpLe || test.Args[0].Type != plan.I32 {
			continue
		}
		position, bound := test.Args[0], test.Args[1]
		slope, offset := a.Affine(position, e.Bound[0])
		if slope != 1 || !a.Exact(position) || !a.NotNegative(offset) || HasLoops(test) || bound.Uses(e.Bound[0]) || bound.Has&(ir.HasLoad|ir.HasParam|ir.HasPass) == 0 {
			continue
		}
		if test.Op == ir.OpLe {
			offset = a.Plus(offset, -1)
		}
		return Cutoff{bound, a.Sub(a.Int(0), offset)}, true
	}
	return Cutoff{}, false
}

// Searches reports whether one term can settle what c combines, as with any and all.
func Searches(c *ir.Combiner) bool {
	return c.Identity.Type == plan.Bool && (c.Op() == ir.OpOr || c.Op() == ir.OpAnd)
}
