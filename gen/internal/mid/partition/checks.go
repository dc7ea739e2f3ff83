package partition

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// withFaults returns a value behind the checks that parts make at the points of the reduction e, which has one range.
// It returns nil if a program without faults would need a loop to show that.
//
//	sum(select(k < N, x[k], fault) for k in n)    is    select(N < n, fault, sum(x[k] for k in n))
func withFaults(a analysis.Analyzer, value, e *ir.Expr, parts []*ir.Expr) *ir.Expr {
	h := &checkHoister{Analyzer: a, outer: e, traps: map[int]*ir.Expr{}, seen: map[[2]*ir.Expr]bool{}}
	if slices.ContainsFunc(e.Args[1:], hasFault) || slices.ContainsFunc(parts, func(part *ir.Expr) bool { return !h.visit(part, e.Cond()) }) {
		return nil
	}
	// The lowest site is tested first.
	for _, site := range slices.Backward(slices.Sorted(maps.Keys(h.traps))) {
		value = a.Select(h.traps[site], a.Fault(value.Type, site), value)
	}
	return value
}

func hasFault(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 }

type checkHoister struct {
	analysis.Analyzer
	outer *ir.Expr
	// traps has the condition under which each site faults at some point.
	traps map[int]*ir.Expr
	seen  map[[2]*ir.Expr]bool
}

// maxHoisted bounds the paths to checks that are followed.
const maxHoisted = 256

// visit adds the traps of e, which is evaluated where reached holds, and reports whether it could.
func (h *checkHoister) visit(e, reached *ir.Expr) bool {
	if !hasFault(e) || h.seen[[2]*ir.Expr{e, reached}] {
		return true
	}
	if h.seen[[2]*ir.Expr{e, reached}] = true; len(h.seen) > maxHoisted || e.Op == ir.OpLoop || hasFault(reached) {
		return false
	}
	if e.Op == ir.OpFault {
		return h.trap(int(e.Bits), reached)
	} else if analysis.IsCheck(e) {
		for _, test := range analysis.Conjuncts(e.Args[0]) {
			if !h.trap(int(e.Args[2].Bits), h.And(reached, h.Not(test))) {
				return false
			}
		}
		return h.visit(e.Args[1], h.And(reached, e.Args[0]))
	}
	if e.Op == ir.OpReduce {
		for _, r := range e.Ranges() {
			reached = h.And(reached, h.Less(r.Lo, r.Hi))
		}
	}
	for i, arg := range e.Args {
		if !h.visit(arg, h.And(reached, h.Enters(e, i))) {
			return false
		}
	}
	return true
}

// trap notes that a site faults if a condition holds at some point of the range.
func (h *checkHoister) trap(site int, when *ir.Expr) bool {
	r := h.outer.Ranges()[0]
	limits, others := h.LimitsOf(r, analysis.Conjuncts(when))
	lo, hi := h.Ends(limits)
	fixed := slices.DeleteFunc(slices.Clone(others), func(test *ir.Expr) bool { return test.Uses(r.Index) })
	somewhere := h.And(append(fixed, h.Apply(ir.OpLt, lo, hi))...)
	if len(fixed) < len(others) {
		// Under a mask of data it takes a loop after all. That runs only once a test that is the same at all points has failed.
		if len(fixed) == 0 {
			return false
		}
		somewhere = h.And(somewhere, h.Somewhere(when, h.outer.Ranges()))
	}
	if h.traps[site] != nil {
		somewhere = h.Or(h.traps[site], somewhere)
	}
	h.traps[site] = somewhere
	return !hasFault(somewhere) && !analysis.HasLoops(when) && !slices.ContainsFunc(somewhere.Free, func(v *ir.Var) bool { return !h.outer.Uses(v) })
}
