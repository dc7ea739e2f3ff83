package work

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// Recomputed is a value that a kernel evaluates more than once for each of its elements.
type Recomputed struct {
	// Variable is the one that the value is, or if Part is set, the one in whose statement it is a reduction or a loop.
	Variable string
	Part     bool
	// Times is the evaluations of each element, and Cost that of one, in additions.
	Times, Cost float64
	// Share is the part of the kernel's arithmetic, by cost, that goes to them.
	Share float64
}

// A repeat sums the evaluations of a variable, or of a nameless reduction or loop.
type repeat struct {
	Recomputed
	// value is the variable's buffer, or nil.
	value                         *ir.Buffer
	evaluations, distinct, effort float64
}

// noteRepeat records that e has been evaluated a number of times, for an effort in all.
func (l *launch) noteRepeat(e *ir.Expr, in *scope, times, effort float64) {
	r := repeat{evaluations: times, effort: effort}
	switch alias := l.dispatch.Aliases[e]; {
	case alias != nil:
		r.Variable, r.value = alias.Buffer.Name, alias.Buffer
	case len(e.Bound) > 0:
		r.Variable, r.Part = l.member.Variable, true
	default:
		return
	}
	r.distinct = in.points(e.Free)
	at := slices.IndexFunc(l.repeats, func(old repeat) bool { return r.value != nil && old.value == r.value })
	if at < 0 {
		l.repeats = append(l.repeats, r)
		return
	}
	old := &l.repeats[at]
	old.evaluations, old.effort = old.evaluations+times, old.effort+effort
	old.distinct = min(old.distinct+r.distinct, l.elements(r.value))
}

// recomputed returns the repeats with more evaluations than elements, operands before their users.
func (l *launch) recomputed() (found []Recomputed) {
	for _, r := range l.repeats {
		if r.effort > 0 && r.distinct > 0 && r.evaluations > r.distinct {
			r.Times, r.Cost, r.Share = r.evaluations/r.distinct, r.effort/r.evaluations, r.effort/l.effort
			found = append(found, r.Recomputed)
		}
	}
	return found
}
