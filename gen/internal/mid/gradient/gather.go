package gradient

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// contribute adds uses to the adjoints of their leaves. Each element gathers what the points that read it contribute,
// which needs no atomics and repeats bit for bit. Only the subscripts that depend on data are left to a scatter.
func (t *step) contribute(uses []use) {
	t.share(uses)
	for len(uses) > 0 {
		b := t.original(uses[0].leaf)
		var own []use
		own, uses = divide(uses, func(u use) bool { return t.original(u.leaf) == b })
		t.accumulate(b, own)
	}
}

// share names each adjoint that several buffers get, as a product and its bias do, so that it is stored at most once.
func (t *step) share(uses []use) {
	for i, u := range uses {
		same := func(other use) bool {
			return other.adjoint == u.adjoint && slices.Equal(other.guard, u.guard) && slices.Equal(other.ranges, u.points) && len(other.entries) == 0
		}
		plain := len(u.guard) == 0 && (u.adjoint.Op == ir.OpLoad || u.adjoint.Op == ir.OpConst)
		if plain || !same(u) || !slices.ContainsFunc(uses[i+1:], func(other use) bool { return same(other) && other.leaf.Buffer != u.leaf.Buffer }) {
			continue
		}
		named := t.named("share", u)
		for j, other := range uses {
			if same(other) {
				uses[j] = use{named.domain, other.leaf, named.adjoint}
			}
		}
	}
}

// named returns u with its guard and its adjoint in a temp, if they fit one.
func (t *step) named(word string, u use) use {
	stored := t.name(word, t.where(u.guard, t.unlessSkipped(u.seed, u.adjoint)), u.domain)
	u.guard, u.seed, u.adjoint = nil, stored, stored
	return u
}

func (t *step) accumulate(b *ir.Buffer, uses []use) {
	elements := t.over(b.Shape)
	var terms []product
	var parts []*ir.Stmt
	for _, u := range uses {
		for _, stmt := range t.invert(t.flux(u), b.Shape, elements) {
			if stmt.Value = t.throughWraps(stmt.Value); slices.Equal(stmt.Subs, t.Vars(elements)) {
				term := product{stmt.Value, t.constant(stmt.Value, 1)}
				if len(uses) > 1 {
					term = t.factor(stmt.Value, nil, isData)
				}
				terms = append(terms, product{t.where([]*ir.Expr{t.throughWraps(stmt.Cond)}, term.term), term.coefficient})
			} else {
				parts = append(parts, stmt)
			}
		}
	}
	if whole := t.collect(terms); whole != nil {
		stmt := t.assign(t.adjoint(b), elements, whole)
		constant := !t.isLive(b) && whole.Op == ir.OpConst
		if t.isLive(b) {
			stmt.Op = ir.OpAdd
		}
		if t.live[b] = nil; constant {
			t.live[b] = whole
		}
		t.emit(stmt)
	}
	for _, stmt := range parts {
		stmt.Target = t.open(b)
		t.emit(stmt)
	}
}

// flux stores a large contribution at the statement's own points, if other points gather it. Each would else compute it again.
func (t *step) flux(u use) use {
	shifted := slices.ContainsFunc(u.leaf.Args, func(sub *ir.Expr) bool { return sub.Op != ir.OpVar && len(sub.Free) > 0 && sub.Has&ir.HasLoad == 0 })
	if !shifted || len(u.entries) > 0 || analysis.Size(u.adjoint) <= 2*smallTerm || !slices.Equal(u.ranges, u.points) {
		return u
	}
	return t.named("flux", u)
}

// invert returns the statements, still without a target, that add a use to an adjoint with a shape.
func (x *expander) invert(u use, shape []*ir.Expr, elements []ir.Range) (stmts []*ir.Stmt) {
	start := system{expander: x, use: u, subs: slices.Clone(u.leaf.Args), at: make([]*ir.Expr, len(shape))}
	edges := start.spelledEdges(shape)
	start = start.withoutDivisions()
	systems := []system{start}
	for _, axis := range start.easiestFirst() {
		var next []system
		for _, s := range systems {
			next = append(next, s.gather(axis, edges[axis], elements[axis])...)
		}
		if systems = next; !x.spend(len(systems)) {
			return nil
		}
	}
	for _, s := range systems {
		if stmt := s.statement(edges, elements); stmt != nil {
			stmts = append(stmts, stmt)
		}
	}
	return stmts
}

// gather returns the systems in which an axis has an index of its own. It leaves the axis to a scatter if it cannot.
func (s system) gather(axis int, edge ir.Edge, element ir.Range) []system {
	sub, p := s.subs[axis], s.Var(element.Index)
	if sub.OnHost() {
		return []system{s}
	}
	pieces, ok := []system{s.equating(axis, edge, element)}, true
	if using(s.ranges)(sub) {
		if pieces, ok = s.reaching(axis, edge, p, element.Hi); !ok {
			return []system{s}
		}
	}
	for i := range pieces {
		pieces[i].at = slices.Clone(pieces[i].at)
		pieces[i].at[axis] = p
	}
	return pieces
}

// equating returns s at only the points that read an element of an axis. It eliminates no index.
func (s system) equating(axis int, edge ir.Edge, element ir.Range) system {
	sub := s.subs[axis]
	s.domain = s.under(s.Eq(s.Convert(sub.Type, s.Var(element.Index)), s.fold(edge, sub, element.Hi)))
	s.at = slices.Clone(s.at)
	s.at[axis] = s.Var(element.Index)
	return s
}

// statement returns the one for a system, or nil if it has no points. The indexes of the subscripts that are left become its own.
func (s system) statement(edges []ir.Edge, elements []ir.Range) *ir.Stmt {
	s = s.withWinners()
	stmt := &ir.Stmt{Pos: s.pos, Op: ir.OpAdd}
	var scattered []ir.Range
	for axis := range s.subs {
		if s.at[axis] != nil {
			continue
		}
		if opened, ranges, ok := s.opening(axis); ok {
			s, scattered = opened, append(scattered, ranges...)
		} else {
			s = s.equating(axis, edges[axis], elements[axis])
		}
	}
	inside := s.Bool(true)
	for axis, sub := range s.at {
		if sub == nil {
			sub = s.fold(edges[axis], s.subs[axis], elements[axis].Hi)
			inside = s.And(inside, s.inside(sub, elements[axis].Hi))
		} else {
			stmt.Ranges = append(stmt.Ranges, elements[axis])
		}
		stmt.Subs = append(stmt.Subs, sub)
	}
	cond, value := s.contribution()
	stmt.Ranges, stmt.Cond, stmt.Value = slices.Concat(scattered, stmt.Ranges), s.And(cond, inside), value
	if stmt.Cond.IsBool(false) {
		return nil
	}
	return stmt
}

// withWinners eliminates each index that the guard gives one value.
func (s system) withWinners() system {
	for i := 0; i < len(s.guard); i++ {
		if cond := s.guard[i]; cond.Op == ir.OpEq {
			index, value := cond.Args[0].Var, cond.Args[1]
			at := slices.Index(ir.Indexes(s.ranges), index)
			if at >= 0 && !value.Uses(index) && s.canEliminate(s.ranges[at], value) {
				s.guard = slices.Delete(slices.Clone(s.guard), i, i+1)
				s, i = s.eliminate(s.ranges[at], value), i-1
			}
		}
	}
	return s
}

// opening takes the indexes of an axis's subscript out of the sum, and returns ranges for them that the host knows.
func (s system) opening(axis int) (opened system, ranges []ir.Range, ok bool) {
	for {
		at := slices.IndexFunc(s.ranges, func(r ir.Range) bool { return s.subs[axis].Uses(r.Index) })
		if at < 0 {
			return s, ranges, true
		}
		r := s.ranges[at]
		length := r.Hi
		if !r.Lo.IsInt(0) || !r.Hi.OnHost() {
			length = extentAlong(s.subs[axis], r.Index)
		}
		if length == nil || r.IsStored() {
			return s, nil, false
		}
		own := s.index(r.Index.Name, length)
		s, ranges = s.eliminate(r, s.Var(own.Index)), append(ranges, own)
	}
}

// extentAlong returns an extent that an index cannot leave without a fault in e, or nil.
func extentAlong(e *ir.Expr, index *ir.Var) (extent *ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		for axis, sub := range e.Args {
			if e.Op == ir.OpLoad && sub.Var == index && edgeOf(e.Buffer, axis) == ir.EdgeFault {
				extent = e.Buffer.Shape[axis]
			}
		}
		return !e.Op.IsLazy() && len(e.Bound) == 0
	}, e)
	return extent
}
