package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A trap is a site, and the condition under which an expression faults there.
type trap struct {
	site int
	when *ir.Expr
}

// defuse returns e without its faults, and when each would have happened. It fails for a fault inside a reduction or loop.
//
//	select(k < N, x[k], fault)    is    select(k < N, x[k], 0)    with a trap when    !(k < N)
func (s *Spec) defuse(e *ir.Expr) (quiet *ir.Expr, traps []trap, ok bool) {
	var faults []*ir.Expr
	zeros, ok := map[*ir.Expr]*ir.Expr{}, true
	ir.Walk(func(e *ir.Expr) bool {
		if e.Has&ir.HasFault == 0 {
			return false
		}
		if ok = ok && len(e.Bound) == 0; e.Op == ir.OpFault {
			faults, zeros[e] = append(faults, e), s.Zero(e.Type)
		}
		return true
	}, e)
	if !ok {
		return nil, nil, false
	}
	// Callers test each trap ahead of those before it, and the lowest site is the one to report.
	slices.SortStableFunc(faults, func(x, y *ir.Expr) int { return int(y.Bits) - int(x.Bits) })
	silence := s.Replacer(zeros).Rewrite
	reached := s.Needs(func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 }, e)
	for _, fault := range faults {
		traps = append(traps, trap{int(fault.Bits), silence(reached[fault])})
	}
	return silence(e), traps, true
}

// unfaulted returns a reduction without its faults, and the same value with them outside it. It fails as defuse does.
//
//	sum(x[key[k]] for k)    is    select(any(key[k] is outside x for k), fault, sum(x[key[k]] or 0 for k))
func (s *Spec) unfaulted(e *ir.Expr) (quiet, checked *ir.Expr, ok bool) {
	if e.Has&ir.HasLoop != 0 || slices.ContainsFunc(e.Args[2:], func(bound *ir.Expr) bool { return bound.Has&ir.HasFault != 0 }) {
		return nil, nil, false
	}
	_, traps, ok := s.defuse(s.Select(e.Cond(), e.Body(), s.Zero(e.Body().Type)))
	body, _, bodyOK := s.defuse(e.Body())
	cond, _, condOK := s.defuse(e.Cond())
	if !ok || !bodyOK || !condOK {
		return nil, nil, false
	}
	quiet = s.Reduce(e.Reduction, body, cond, e.Ranges()...)
	checked = quiet
	for _, trap := range traps {
		checked = s.Select(s.somewhere(trap.when, e.Ranges()), s.Fault(e.Type, trap.site), checked)
	}
	return quiet, checked, true
}

// somewhere returns whether cond holds at a point of ranges. It loops only over those that matter.
func (s *Spec) somewhere(cond *ir.Expr, ranges []ir.Range) *ir.Expr {
	var looped []ir.Range
	others := s.Bool(true)
	for _, r := range ranges {
		if cond.Uses(r.Index) || !Regular(ranges) {
			looped = append(looped, r)
		} else {
			others = s.And(others, s.Less(r.Lo, r.Hi))
		}
	}
	if len(looped) > 0 {
		cond = s.Reduce(ir.BitOr, cond, s.Bool(true), looped...)
	}
	return s.And(others, cond)
}
