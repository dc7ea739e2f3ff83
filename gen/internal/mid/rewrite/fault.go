package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A trap is a site, and the condition under which an expression faults there.
type trap struct {
	site int
	when *ir.Expr
}

// hoistFaults returns e without its faults, and when each would have happened. It fails for a fault inside a reduction or loop.
//
//	select(k < N, x[k], fault)    is    select(k < N, x[k], 0)    with a trap when    !(k < N)
func (b *rewriter) hoistFaults(e *ir.Expr) (quiet *ir.Expr, traps []trap, ok bool) {
	var faults []*ir.Expr
	zeros, ok := map[*ir.Expr]*ir.Expr{}, true
	ir.Walk(func(e *ir.Expr) bool {
		if e.Has&ir.HasFault == 0 {
			return false
		}
		if ok = ok && len(e.Bound) == 0; e.Op == ir.OpFault {
			faults, zeros[e] = append(faults, e), b.Zero(e.Type)
		}
		return true
	}, e)
	if !ok {
		return nil, nil, false
	}
	// Callers test each trap ahead of those before it, and the lowest site is the one to report.
	slices.SortStableFunc(faults, func(x, y *ir.Expr) int { return int(y.Bits) - int(x.Bits) })
	silence := b.Replacer(zeros).Rewrite
	reached := b.Needs(func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 }, e)
	for _, fault := range faults {
		traps = append(traps, trap{int(fault.Bits), silence(reached[fault])})
	}
	return silence(e), traps, true
}

// withFaultsOutside returns a reduction without its faults, and the same value with them outside it. It fails as hoistFaults does.
//
//	sum(x[key[k]] for k)    is    select(any(key[k] is outside x for k), fault, sum(x[key[k]] or 0 for k))
func (b *rewriter) withFaultsOutside(e *ir.Expr) (quiet, checked *ir.Expr, ok bool) {
	if e.Has&ir.HasLoop != 0 || slices.ContainsFunc(e.Bounds(), func(bound *ir.Expr) bool { return bound.Has&ir.HasFault != 0 }) {
		return nil, nil, false
	}
	_, traps, ok := b.hoistFaults(b.When(e.Cond(), e.Body()))
	body, _, bodyOK := b.hoistFaults(e.Body())
	cond, _, condOK := b.hoistFaults(e.Cond())
	if !ok || !bodyOK || !condOK {
		return nil, nil, false
	}
	quiet = b.ReduceLike(e, body, cond, e.Ranges()...)
	checked = quiet
	for _, trap := range traps {
		checked = b.Select(b.Somewhere(trap.when, e.Ranges()), b.Fault(e.Type, trap.site), checked)
	}
	return quiet, checked, true
}
