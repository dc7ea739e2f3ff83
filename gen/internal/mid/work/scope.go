package work

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A scope is the inside of a loop: an axis, a range of a reduction, or a func's loop. The outermost has no range.
type scope struct {
	*host
	ir.Range
	parent *scope
	depth  int
	// owner is the reduction or the func's loop, and nil for an axis.
	owner *ir.Expr
	// length is the mean number of the index's values, and total that of the times that the inside runs.
	length, total float64
	// guessed says that data decides the length of this loop.
	guessed bool
	inner   map[ir.Range]*scope
	known   map[probed]set
}

func outermost(h *host) *scope {
	return &scope{host: h, length: 1, total: 1, inner: map[ir.Range]*scope{}, known: map[probed]set{}}
}

// enter returns the scope inside ranges, at those points of which cond may hold. Equal loops share one, as they share code.
func (s *scope) enter(ranges []ir.Range, cond, owner *ir.Expr) *scope {
	guards := conjuncts(cond)
	for _, r := range ranges {
		r = s.narrow(r, guards)
		if s.inner[r] == nil {
			in := outermost(s.host)
			in.Range, in.parent, in.depth, in.owner = r, s, s.depth+1, owner
			in.length, in.guessed = s.lengthOf(r, owner)
			in.total = product(s.total, in.length)
			s.inner[r] = in
		}
		s = s.inner[r]
	}
	return s
}

// carries reports whether v is carried round the scope's loop.
func (s *scope) carries(v *ir.Var) bool {
	return s.owner != nil && s.owner.Op == ir.OpLoop && slices.Contains(s.owner.Bound[1:], v)
}

func (s *scope) binds(v *ir.Var) bool { return v == s.Index || s.carries(v) }

// binder returns the innermost scope that gives one of vars its values.
func (s *scope) binder(vars []*ir.Var) *scope {
	for s.parent != nil && !slices.ContainsFunc(vars, s.binds) {
		s = s.parent
	}
	return s
}

// points returns the number of points of the loops that decide vars.
func (s *scope) points(vars []*ir.Var) float64 {
	points := 1.0
	for s = s.binder(vars); s.parent != nil; s = s.parent.binder(vars) {
		points = product(points, s.length)
		if slices.ContainsFunc(vars, s.carries) {
			vars = slices.Concat(vars, s.owner.Free)
		} else if len(s.Lo.Free)+len(s.Hi.Free) > 0 {
			vars = slices.Concat(vars, s.Lo.Free, s.Hi.Free)
		}
	}
	return points
}

// lengthOf returns the mean length of a range directly inside s.
func (s *scope) lengthOf(r ir.Range, owner *ir.Expr) (length float64, guessed bool) {
	if lo, hi := s.values(r.Lo, everywhere), s.values(r.Hi, everywhere); lo.known() && hi.known() {
		return max(hi.lo-lo.lo, 0), false
	}
	for at := range probe(probes) {
		lo, hi := s.values(r.Lo, at), s.values(r.Hi, at)
		if !lo.known() || !hi.known() {
			return s.guessLength(r, owner)
		}
		length += max(hi.lo-lo.lo, 0) / probes
	}
	return length, false
}

// guessLength is lengthOf for a range that data decides.
func (s *scope) guessLength(r ir.Range, owner *ir.Expr) (length float64, guessed bool) {
	for _, matrix := range s.spec.Sparse {
		if r.Lo.Buffer == matrix.Ptr {
			return s.elements(matrix.Values) / max(s.elements(matrix.Ptr)-1, 1), false
		}
	}
	room := s.room(r.Index, owner)
	// Ranges that start at offsets in the data mostly divide an axis among them.
	if r.Lo.Op == ir.OpLoad && len(r.Lo.Free) > 0 {
		room /= max(s.elements(r.Lo.Buffer)-1, 1)
	} else if r.Lo.Has&ir.HasLoad != 0 {
		room /= max(s.points(r.Lo.Free), 1)
	}
	switch length = min(room, s.values(r.Hi, everywhere).hi-s.values(r.Lo, everywhere).lo); {
	case length < infinity:
		return max(length, 0), true
	case owner != nil && owner.Op == ir.OpLoop:
		return unknownPasses, true
	}
	return unknownTerms, true
}

// room returns the least extent along which index runs under owner, or infinity.
func (s *scope) room(index *ir.Var, owner *ir.Expr) float64 {
	room, atom := infinity, s.spec.Var(index)
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op != ir.OpLoad {
			return e == owner || e.Uses(index)
		}
		for axis, sub := range e.Args {
			if slope, _, ok := s.spec.Poly(sub).Linear(atom); ok && len(slope) > 0 {
				room = min(room, s.eval(e.Buffer.Shape[axis]))
			}
		}
		return true
	}, owner)
	return room
}

// conjuncts returns the comparisons of indexes that cond joins with &&. Cond may be nil.
func conjuncts(cond *ir.Expr) (comparisons []*ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		if (e.Op == ir.OpLt || e.Op == ir.OpLe || e.Op == ir.OpEq) && e.Args[0].Type == plan.I32 {
			comparisons = append(comparisons, e)
		}
		return e.Op == ir.OpLogicalAnd
	}, cond)
	return comparisons
}

// narrow returns the part of a range directly inside s that guards allow: "for j in N if j < i" counts as "for j in i".
func (s *scope) narrow(r ir.Range, guards []*ir.Expr) ir.Range {
	if (r.Lo.Has|r.Hi.Has)&ir.HasLoad != 0 {
		return r
	}
	table := s.spec.Table
	for _, guard := range guards {
		limit, upper := s.solve(guard, r.Index)
		if limit == nil {
			continue
		}
		from, to := limit, table.Apply(ir.OpAdd, limit, table.Int(1))
		if guard.Op == ir.OpLt {
			from, to = to, from
		}
		if upper || guard.Op == ir.OpEq {
			r.Hi = table.Apply(ir.OpMin, r.Hi, to)
		}
		if !upper || guard.Op == ir.OpEq {
			r.Lo = table.Apply(ir.OpMax, r.Lo, from)
		}
	}
	return r
}

// solve returns the value, known in s, with which a guard compares index, or nil. Upper says that index is on the left.
func (s *scope) solve(guard *ir.Expr, index *ir.Var) (limit *ir.Expr, upper bool) {
	if !guard.Uses(index) {
		return nil, false
	}
	slope, rest, linear := s.spec.Poly(guard.Args[0]).Sub(s.spec.Poly(guard.Args[1])).Linear(s.spec.Var(index))
	sign, constant := slope.Const()
	if !linear || !constant || sign*sign != 1 {
		return nil, false
	}
	limit = s.spec.FromPoly(rest.Scale(-sign))
	for _, v := range limit.Free {
		if s.binder([]*ir.Var{v}).parent == nil {
			return nil, false
		}
	}
	if !s.values(limit, 0).known() {
		return nil, false
	}
	return limit, sign > 0
}
