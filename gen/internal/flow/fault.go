package flow

import (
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
	silence := s.Replacer(zeros).Rewrite
	for _, fault := range faults {
		traps = append(traps, trap{int(fault.Bits), s.reaches(e, silence, map[*ir.Expr]*ir.Expr{fault: s.Bool(true)})})
	}
	return silence(e), traps, true
}

// reaches returns whether evaluating e evaluates the fault that known starts with.
func (s *Spec) reaches(e *ir.Expr, silence func(*ir.Expr) *ir.Expr, known map[*ir.Expr]*ir.Expr) *ir.Expr {
	if e.Has&ir.HasFault == 0 {
		return s.Bool(false)
	}
	if known[e] == nil {
		some := s.Bool(false)
		for i, arg := range e.Args {
			some = s.Or(some, s.And(silence(s.Enters(e, i)), s.reaches(arg, silence, known)))
		}
		known[e] = some
	}
	return known[e]
}
