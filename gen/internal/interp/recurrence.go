package interp

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// recurrence returns a function that runs stmts as one parallel assignment for each value of their ordered index.
func (m *machine) recurrence(rule string, stmts []*ir.Stmt) func() {
	along, ranges := stmts[0].Along, stmts[0].Ranges
	var assigns, commits []func()
	for _, s := range stmts {
		assign, commit := m.assignment(rule, s, along.Index, true)
		assigns, commits = append(assigns, assign), append(commits, commit)
	}
	step, forget := slices.Concat(assigns, commits), rereadsAnElement(stmts)
	ordered := ranges[slices.Index(ir.Indexes(ranges), along.Index)]
	span := newCompiler(m, rule, stmts[0].Target.Name).span(ordered)
	return func() {
		m.epoch++
		lo, hi := span.bounds()
		for k := lo; k < hi && m.running(); k++ {
			if along.Kind == ir.Reversed {
				span.set(lo + hi - 1 - k)
			} else {
				span.set(k)
			}
			if forget {
				m.epoch++
			}
			for _, action := range step {
				action()
			}
		}
	}
}

// rereadsAnElement reports whether a recurrence loads a target at subscripts without its index. Only then can a step
// make a remembered value stale; to forget at each step would make a sum or a scan in the recurrence quadratic.
func rereadsAnElement(stmts []*ir.Stmt) (found bool) {
	var roots []*ir.Expr
	targets := map[*ir.Buffer]bool{}
	for _, s := range stmts {
		roots, targets[s.Target] = append(roots, operands(s)...), true
	}
	ir.Walk(func(e *ir.Expr) bool {
		found = found || targets[e.Buffer] && !e.Uses(stmts[0].Along.Index)
		return !found
	}, roots...)
	return found
}
