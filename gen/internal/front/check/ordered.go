package check

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// order returns the call and its kind if a range is "ordered(...)" or "reversed(...)".
func (c *checker) order(r syntax.Range) (*syntax.Call, ir.AlongKind) {
	if call, ok := r.Over.(*syntax.Call); ok && c.funcs[call.Func.Text] == nil {
		for _, kind := range []ir.AlongKind{ir.Ordered, ir.Reversed} {
			if call.Func.Text == kind.String() {
				return call, kind
			}
		}
	}
	return nil, 0
}

// declareOrderedIndex declares an index whose range is the arguments of call.
func (c *checker) declareOrderedIndex(name syntax.Name, call *syntax.Call) *index {
	lo, hi := typed(c.exprs.Int(0)), value{}
	switch len(call.Args) {
	case 1:
		hi = c.bound(call.Args[0])
	case 2:
		lo, hi = c.bound(call.Args[0]), c.bound(call.Args[1])
	default:
		c.errorf(call.Pos(), "an ordered range takes 1 or 2 arguments, as in %s(N) or %[1]s(lo, hi), not %d", call.Func.Text, len(call.Args))
	}
	x := c.declareIndex(syntax.Range{Index: name})
	x.given, x.lo, x.hi = true, lo, hi
	return x
}

// declareListedIndex declares an index that follows the statement's for.
func (s *statement) declareListedIndex(r syntax.Range) *index {
	call, kind := s.order(r)
	if call == nil {
		return s.declareIndex(r)
	}
	x := s.declareOrderedIndex(r.Index, call)
	if s.along != nil {
		s.errorf(call.Pos(), "a statement may have only one ordered index, and %s is ordered already; loop over the other in a program", s.along.Index.Name)
	}
	s.along = &ir.Along{Kind: kind, Index: x.variable}
	return x
}

// recurrence adds an ordered statement, if its rows are independent. hoisted has the statements of its calls.
func (s *statement) recurrence(ranges map[*index]ir.Range, hoisted []*ir.Stmt) {
	if len(s.targets) == 0 {
		return
	}
	axes := s.targets[0].axes
	over, renaming := s.indexAxes(axes, false, s.pos)
	// An axis of extent 1 is read at 0, so it is written at 0 too.
	over = slices.DeleteFunc(over, func(r ir.Range) bool { return r.Hi.IsInt(1) })
	for _, x := range s.indexes {
		over = append(over, ranges[x])
	}
	for _, t := range s.targets {
		if twin, at := s.paddedTwin(t, hoisted); at >= 0 {
			renaming.buffers[t.to.array.buffer] = twin.array.buffer
			t.original, t.to, hoisted = t.to, twin, slices.Delete(slices.Clone(hoisted), at, at+1)
		}
	}
	var stmts []*ir.Stmt
	writes := map[*ir.Buffer]*ir.Stmt{}
	for _, t := range s.targets {
		stmt := s.lower(t, s.axisSubscripts(t.axes), over, renaming)
		switch {
		case !slices.Equal(t.axes, axes):
			s.errorf(t.Pos(), "the targets of an ordered statement must have the same leading axes, not %s and %s", formatShape(axes), formatShape(t.axes))
			return
		case writes[stmt.Target] != nil:
			s.errorf(t.Pos(), "the targets of an ordered statement must be different buffers, and %s is assigned twice", stmt.Target.Name)
			return
		case !s.rowsAreDisjoint(t, stmt):
			return
		}
		stmts, writes[stmt.Target] = append(stmts, stmt), stmt
	}
	for _, t := range s.targets {
		if t.original.valid() && !s.readsOnlyTwin(t, stmts, hoisted) {
			return
		}
	}
	if !s.readsOwnRows(stmts, hoisted, writes) {
		return
	}
	s.emit(s.pos, stmts...)
	for _, t := range s.targets {
		if t.original.valid() {
			s.emit(s.pos, s.assignWhole(s.pos, t.original, t.to.expr))
		}
	}
}

// paddedTwin returns the copy by which the statement reads padded(target, ...), and its place among hoisted, or -1.
// The recurrence then runs in that copy.
func (s *statement) paddedTwin(t *target, hoisted []*ir.Stmt) (twin value, at int) {
	if t.original.valid() || len(t.to.prefix()) > 0 || t.to.array.buffer.Boundary != nil {
		return value{}, -1
	}
	at = slices.IndexFunc(hoisted, func(stmt *ir.Stmt) bool {
		twin = s.owners[stmt.Target].value
		return stmt.Target.Boundary != nil && s.block.copies[copyKey{t.to.expr, shapeKey(t.to.shape), stmt.Target.Boundary[0]}].array == twin.array
	})
	return twin, at
}

// readsOnlyTwin checks that a recurrence which runs in a copy does not also use the original, which keeps its old values.
func (s *statement) readsOnlyTwin(t *target, stmts, hoisted []*ir.Stmt) bool {
	original := t.original.array.buffer
	for _, stmt := range slices.Concat(stmts, hoisted) {
		if stmt.Target == original || len(s.loads(func(b *ir.Buffer) bool { return b == original }, operandsOf(stmt)...)) > 0 {
			s.errorf(t.Pos(), "an ordered statement must use its target %s with one boundary and by its own subscripts throughout", original.Name)
			return false
		}
	}
	return true
}

// rowsAreDisjoint checks that each parallel index decides a subscript of the target by itself.
func (s *statement) rowsAreDisjoint(t *target, stmt *ir.Stmt) bool {
	for _, r := range stmt.Ranges {
		if r.Index != s.along.Index && !slices.ContainsFunc(stmt.Subs, func(sub *ir.Expr) bool { return s.separates(sub, r.Index) }) {
			s.errorf(t.Pos(), "in an ordered statement, the values of index %s run in parallel, so each needs elements of its own: give %s a subscript that is %[1]s, or %[1]s scaled and shifted, or reduce over it",
				r.Index.Name, t.Array.Text)
			return false
		}
	}
	return true
}

// separates reports whether sub differs for each value of an index, and depends on no other.
func (c *checker) separates(sub *ir.Expr, index *ir.Var) bool {
	if sub.Type != plan.I32 || !slices.Equal(sub.Free, []*ir.Var{index}) {
		return false
	}
	slope, rest, linear := c.exprs.Poly(c.canonical(sub).expr).Linear(c.exprs.Var(index))
	step, fixed := slope.Const()
	return linear && fixed && step != 0 && len(c.exprs.FromPoly(rest).Free) == 0
}

// readsOwnRows checks every read of the targets.
func (s *statement) readsOwnRows(stmts, hoisted []*ir.Stmt, writes map[*ir.Buffer]*ir.Stmt) bool {
	isTarget, before := func(b *ir.Buffer) bool { return writes[b] != nil }, s.faults
	for _, stmt := range hoisted {
		for _, load := range s.loads(isTarget, operandsOf(stmt)...) {
			s.errorf(s.site(load, s.pos), "an ordered statement cannot pass its target %s to a call that takes whole arrays; to use the values from before it, assign the call to a temp first", load.Buffer.Name)
		}
	}
	for _, stmt := range stmts {
		for _, load := range s.loads(isTarget, stmt.Subs...) {
			s.errorf(s.site(load, s.pos), "the subscripts of an ordered statement's target cannot read the target %s", load.Buffer.Name)
		}
		for _, load := range s.loads(isTarget, stmt.Value, stmt.Cond) {
			if own := writes[load.Buffer].Subs; !s.isShifted(own, load.Args) {
				s.errorf(s.site(load, s.pos), "an ordered statement may read its target only at its own subscripts, %s, but for a constant offset on %s; %s is not that",
					s.exprs.Load(load.Buffer, own...), s.along.Index.Name, load)
			}
		}
	}
	return s.faults == before
}

// isShifted reports whether read is what written becomes when a constant is added to the ordered index.
func (s *statement) isShifted(written, read []*ir.Expr) bool {
	index, shifted := s.exprs.Var(s.along.Index), s.newRenaming(s.pos)
	if offset := s.offset(written, read); offset != 0 {
		shifted.values[index.Var] = s.exprs.Apply(ir.OpAdd, index, s.exprs.Int(offset))
	}
	return slices.EqualFunc(written, read, func(w, r *ir.Expr) bool {
		return s.canonical(shifted.rename(w)).expr == s.canonical(r).expr
	})
}

// offset returns the only constant by which read could be shifted from written.
func (s *statement) offset(written, read []*ir.Expr) int64 {
	for axis, w := range written {
		if w.Type != plan.I32 || read[axis].Type != plan.I32 {
			continue
		}
		at := s.exprs.Poly(s.canonical(w).expr)
		slope, _, _ := at.Linear(s.exprs.Var(s.along.Index))
		if gap := s.exprs.Poly(s.canonical(read[axis]).expr).Sub(at); len(slope) > 0 && len(gap) > 0 {
			return gap[0].Coef / slope[0].Coef
		}
	}
	return 0
}
