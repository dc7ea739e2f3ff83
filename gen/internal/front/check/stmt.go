package check

import (
	"go/token"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A statement is an assignment that is being checked.
type statement struct {
	*checker
	*syntax.Stmt
	// pos is where the user's file has the statement, or the call that leads to it.
	pos     token.Pos
	targets []*target
	// indexes has those of the targets first, in their order.
	indexes []*index
	// along is set for a recurrence.
	along *ir.Along
	cond  value
}

// statement checks decl and adds it to the block, unless it or something that it uses has errors.
func (c *checker) statement(decl *syntax.Stmt) {
	inner := *c.frame
	inner.scopes, inner.stmt = []scope{{}}, decl
	defer c.enter(&inner)()
	if decl.Call != nil {
		c.callRule(decl.Call)
		return
	}
	s := &statement{checker: c, Stmt: decl, pos: c.callerPos(decl.Pos())}
	for i, e := range decl.Targets {
		if e.Array.Text != "_" {
			s.targets = append(s.targets, s.newTarget(e, i))
		}
	}
	if decl.Values != nil {
		s.assignment()
	}
	for _, t := range s.targets {
		if owner := t.owner(); owner != nil {
			owner.assigned = true
			owner.read = owner.read || len(decl.Values) == 1 && len(decl.Targets) > 1
			c.block.addWrite(owner, s.pos, decl.Op.Name != "")
		}
		if !t.defines {
			c.block.copies = nil
		}
	}
}

func (s *statement) assignment() {
	before := s.faults
	if s.declareIndexes(); s.along != nil {
		// A recurrence must know of every copy of its targets that it reads.
		s.block.copies = nil
	}
	for _, t := range s.targets {
		s.destination(t)
	}
	hoisted := len(s.block.stmts)
	s.operands()
	ranges, ok := s.indexRanges(s.faults > before)
	for _, t := range s.targets {
		if t.defines {
			s.define(t, ranges, ok)
		}
		if ok = t.selection != nil && allValid(t.value, s.cond) && s.fitShapes(t) && s.store(t) && ok; ok {
			s.inheritBoundary(t)
		}
	}
	switch {
	case !ok || s.faults > before || s.stopped:
	case s.along != nil:
		s.recurrence(ranges, s.block.stmts[hoisted:])
	default:
		s.parallel(ranges)
	}
}

// operands checks the values and the condition.
func (s *statement) operands() {
	values := s.valuesFor(s.Values, len(s.Targets))
	s.cond = s.condition(s.Cond, s.value)
	for _, t := range s.targets {
		t.value = values[t.place]
		if len(s.indexes) > 0 || t.isElement() {
			t.value, s.cond = s.mustBeScalar(t.value), s.mustBeScalar(s.cond)
		}
	}
}

// indexRanges returns the range of each index. If there were errors, one that cannot be inferred raises no more.
func (s *statement) indexRanges(failed bool) (map[*index]ir.Range, bool) {
	whole := true
	for _, t := range s.targets {
		if t.defines && !s.isWhole(t) {
			t.defines, whole = false, false
		}
		failed = failed || !t.defines && !t.to.valid()
	}
	if !whole {
		return nil, false
	}
	list, ok := s.ranges(s.indexes, failed)
	ranges := map[*index]ir.Range{}
	for i, x := range s.indexes {
		ranges[x] = list[i]
		for _, t := range s.targets {
			if s.Op.Name == "" && s.along == nil && !slices.Contains(t.indexes, x) {
				ok = false
				s.errorf(x.name.At, "index %s does not occur in the target, so = would store several values in one element; reduce over it, as in sum(... for %s), or accumulate with +=", x.name.Text, x.name.Text)
			}
			ok = s.onHost(t, x.lo) && s.onHost(t, x.hi) && ok
		}
	}
	return ranges, ok
}

// onHost checks that a bound of the statement's range is known before its kernel starts.
func (s *statement) onHost(t *target, bound value) bool {
	switch e := bound.expr; {
	case e == nil:
	case !e.OnHost():
		s.errorf(bound.pos, "a statement's range must be integer arithmetic on dims, params and pass numbers; for one that depends on a buffer or an index, use an if or a reduction")
	case t.defines && !e.OfDims():
		s.errorf(bound.pos, "%s is undeclared, so the ranges of its first assignment may use only dims; declare it under buffers to use params and pass numbers", t.Array.Text)
	default:
		return true
	}
	return false
}

// fitShapes finds the whole axes that the statement runs over for t, and checks that all broadcasts to them.
func (s *statement) fitShapes(t *target) bool {
	operands := append([]value{t.value, s.cond}, t.selection.operands...)
	if t.axes = t.selection.kept; !t.Leading && len(t.axes) == 0 && (len(s.indexes) > 0 || len(t.Subs) > 0) {
		// A scatter also runs over the axes that ... stands for.
		spanned := operands
		if s.Op.Name == "" {
			spanned = t.selection.operands
		}
		all := s.broadcast(t.Pos(), spanned, s.cond)
		if t.axes = all.shape; !all.valid() {
			return false
		}
	}
	return !slices.ContainsFunc(operands, func(v value) bool { return !s.broadcastsTo(t, v) })
}

func (s *statement) broadcastsTo(t *target, v value) bool {
	merged, clash := s.mergeShapes(t.axes, v.shape)
	extra := len(merged) - len(t.axes)
	if clash == "" && slices.Equal(merged[extra:], t.axes) && !slices.ContainsFunc(merged[:extra], func(e *ir.Expr) bool { return !e.IsInt(1) }) {
		return true
	}
	name := t.Array.Text
	switch {
	case clash != "":
		clash = ": " + clash
	case v.whole == nil && !t.Leading && len(t.Subs) > 0:
		clash = "; give the target the leading axes too, as in " + name + "[..., i]"
	case len(t.axes) == 0:
		clash = "; reduce it to a scalar, as in sum(...)"
	}
	switch {
	case t.Leading:
		name = "the leading axes of " + name
	case len(t.Subs) > 0:
		name = "this part of " + name
	}
	s.errorf(v.pos, "shape %s does not broadcast to the shape %s of %s%s", formatShape(v.shape), formatShape(t.axes), name, clash)
	return false
}

// store gives t's value the type of its buffer.
func (s *statement) store(t *target) bool {
	stored := t.to.array.buffer.Type
	v, as := t.value, stored.Value()
	if o := operators[s.Op.Name]; s.Op.Name != "" && !o.takes.has(as) {
		s.errorf(s.Op.At, "%s= takes %s, but %s is %s", o.name, o.takes, t.Array.Text, as)
		return false
	}
	if s.Op.Name == "" && v.number != nil && stored.IsFloat() && stored != as {
		// By way of f32 the constant would round twice.
		v = s.convertNumber(v, stored)
	}
	t.element = s.want(v, as, "a value for "+t.Array.Text)
	return t.element != nil
}

// lower returns the assignment to t, given the subscripts of its whole axes.
func (s *statement) lower(t *target, kept []*ir.Expr, ranges []ir.Range, renaming *renaming) *ir.Stmt {
	subs := slices.Concat(t.to.prefix(), t.selection.with(kept[:len(t.selection.kept)]))
	return &ir.Stmt{
		Target: t.to.array.buffer, Subs: renaming.renameAll(subs), Op: operators[s.Op.Name].op,
		Value: renaming.rename(t.element), Ranges: ranges, Cond: renaming.rename(s.cond.expr), Along: s.along,
	}
}

// union returns a, and then what only b has.
func union[T comparable](a, b []T) []T {
	all := slices.Clip(a)
	for _, x := range b {
		if !slices.Contains(all, x) {
			all = append(all, x)
		}
	}
	return all
}
