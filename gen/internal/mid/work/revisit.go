package work

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

const (
	// An index slides a window along another if it has at most shortWindow values, or the other has windowRatio times as many.
	shortWindow = 32
	windowRatio = 16
)

// A Revisit compares the points of nested loops with the largest buffer that they read or write.
// Only indexes that walk over data count, and windows do not, so Times is at most 1 for maps, stencils and reductions of rows.
type Revisit struct {
	// Rule and Variable name the statement.
	Rule, Variable string
	// Lengths has those of the loops, outermost first.
	Lengths []float64
	// Times is their product over Elements.
	Elements, Times float64
}

// An access is a load or a store.
type access struct {
	in       *scope
	subs     []*ir.Expr
	elements float64
}

// A body is the inside of a loop that serves a member.
type body struct {
	*scope
	member *flow.Node
}

// revisitOf returns the greatest among the loops of a nest.
func revisitOf(loops []body, accesses []access) (most Revisit) {
	walks, windows, elements := map[*ir.Var]bool{}, map[*ir.Var]bool{}, 1.0
	for _, a := range accesses {
		elements = max(elements, a.elements)
		for _, sub := range a.subs {
			for _, v := range sub.Free {
				walks[v], windows[v] = true, windows[v] || a.in.slides(v, sub)
			}
			// Each point of a gather could have an element of its own.
			if sub.Has&ir.HasLoad != 0 {
				elements = max(elements, a.in.points(freeIn(a.subs)))
			}
		}
	}
	for _, loop := range loops {
		r := Revisit{Rule: loop.member.Rule, Variable: loop.member.Variable, Elements: elements, Times: 1 / elements}
		for s := loop.scope; s.parent != nil; s = s.parent {
			if walks[s.Index] && !windows[s.Index] {
				r.Lengths, r.Times = append(r.Lengths, s.length), r.Times*s.length
			}
		}
		if slices.Reverse(r.Lengths); len(r.Lengths) > 1 && r.Times > most.Times {
			most = r
		}
	}
	return most
}

// slides reports whether v moves sub by little, over values that its other indexes reach too, as k does in x[i+k].
func (s *scope) slides(v *ir.Var, sub *ir.Expr) bool {
	if len(sub.Free) < 2 {
		return false
	}
	length, points := s.binder([]*ir.Var{v}).length, s.points(sub.Free)
	others := points / length
	overlaps := s.values(sub, everywhere).count <= points/2
	return overlaps && length <= others && (length <= shortWindow || length*windowRatio <= others)
}
