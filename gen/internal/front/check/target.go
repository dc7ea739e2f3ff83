package check

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A target is one of the things that a statement assigns.
type target struct {
	*syntax.Index
	// place counts the targets before it, with those that are _.
	place int
	sym   *symbol
	// defines is set for the first assignment to an undeclared temp.
	defines bool
	// indexes has those that occur in the subscripts, in their order.
	indexes []*index
	// to is the array that is assigned, and selection is nil unless that and its subscripts are valid.
	to        value
	selection *selection
	// original is valid if to is a copy of it, which a recurrence needs for another boundary.
	original value
	// axes has the extents of the whole axes that the statement runs over.
	axes  []*ir.Expr
	value value
	// element is the value in the buffer's type.
	element *ir.Expr
}

func (s *statement) newTarget(e *syntax.Index, place int) *target {
	sym := s.symbol(e.Array.Text)
	t := &target{Index: e, place: place, sym: sym, defines: sym.kind == kindTemp && !sym.assigned}
	if t.defines && slices.ContainsFunc(s.targets, func(other *target) bool { return other.sym == sym }) {
		s.errorf(e.Pos(), "%s is undeclared, so its first assignment may name it only once", e.Array.Text)
		t.defines = false
	}
	return t
}

// owner returns the symbol of the buffer that t assigns. It is nil for an argument that is none.
func (t *target) owner() *symbol {
	switch {
	case t.sym.kind != kindArgument:
		return t.sym
	case t.sym.assignable:
		return t.sym.value.array
	}
	return nil
}

// isElement reports whether t has a subscript for each axis.
func (t *target) isElement() bool {
	return len(t.Subs) > 0 && !t.Leading && (t.defines || t.to.valid() && len(t.Subs) == len(t.to.shape))
}

// destination checks what t assigns and its subscripts, unless the statement defines it.
func (s *statement) destination(t *target) {
	if t.defines && s.along != nil {
		t.defines, t.sym.assigned, t.sym.read = false, true, true
		s.errorf(t.Pos(), "the target of an ordered statement must be declared or already assigned: declare %s with a boundary, or assign it first, as in %[1]s = padded(x, zero)", t.Array.Text)
	}
	if t.defines {
		s.values(t.Subs)
		return
	}
	t.to = s.writable(t)
	if s.along != nil && t.to.valid() && !s.keepsBoundary(t.to) {
		t.original, t.to = t.to, s.copyOf(t.to, t.to.expr.Type, s.label(t.Array.Text), s.pos)
	}
	t.selection = s.subscripts(t.Index, t.to, len(s.indexes) == 0)
}

// writable returns the array that t names, which is invalid if the statement may not write it.
func (s *statement) writable(t *target) value {
	name, owner := t.Array, t.owner()
	switch {
	case t.sym.kind == kindArgument && s.frame.function.kind == arrayFunc:
		return s.errorf(name.At, "cannot assign to %s: the arguments of a func are read-only; assign a local, or make this a rule", name.Text)
	case t.sym.kind == kindArgument && !t.sym.value.valid():
		return value{}
	case owner == nil:
		return s.errorf(name.At, "cannot assign to the argument %s, since the call gives it a value and not a buffer, a temp or a sub-array", name.Text)
	case owner.kind != kindBuffer && owner.kind != kindTemp:
		return s.errorf(name.At, "cannot assign to %s, which is a %s", name.Text, owner.kind)
	case owner.buffer != nil && owner.buffer.Role == plan.In:
		return s.errorf(name.At, "cannot assign to %s: its role is in, so rules only read it; use the role state to do both", owner.name.Text)
	}
	return t.sym.value
}

// declareIndexes finds the statement's indexes, and those of each target.
func (s *statement) declareIndexes() {
	follows := map[string]bool{}
	for _, r := range s.Ranges {
		follows[r.Index.Text] = true
	}
	names := make([][]*syntax.Name, len(s.targets))
	for i, t := range s.targets {
		for _, sub := range t.Subs {
			freeNames(sub, nil, func(name *syntax.Name) {
				if names[i] = append(names[i], name); !follows[name.Text] {
					s.declareBareIndex(t, name)
				}
			})
		}
	}
	var listed []*index
	for _, r := range s.Ranges {
		listed = append(listed, s.declareListedIndex(r))
	}
	for i, t := range s.targets {
		for _, name := range names[i] {
			if x := s.bareIndex(name); x != nil && s.spend(name.At, len(s.indexes)+len(t.indexes)) {
				t.indexes = union(t.indexes, []*index{x})
			}
		}
		s.indexes = union(s.indexes, t.indexes)
	}
	s.indexes = union(s.indexes, listed)
}

// declareBareIndex makes an index of a name in t's subscripts, unless it means something else.
func (s *statement) declareBareIndex(t *target, name *syntax.Name) {
	text := name.Text
	switch {
	case s.stopped || s.isKnown(text) && !s.hidesSymbol(t, text):
	case bareIndex.MatchString(text):
		s.declareIndex(syntax.Range{Index: *name})
	default:
		s.errorf(name.At, "unknown name %s: an index that is not a lower-case letter with optional digits needs a for, as in for %s%s", text, text, diag.Suggest(text, s.knownNames()))
		s.declareIndex(syntax.Range{Index: *name, Over: &syntax.Bad{At: name.At}})
	}
}

// hidesSymbol reports whether, in a call, a subscript of t is an index though the spec has that name: it could be nothing else.
func (s *statement) hidesSymbol(t *target, name string) bool {
	sym := s.symbols[name]
	return sym != nil && s.frame.function != nil && s.frame.locals[name] == nil && s.frame.lookup(name) == nil && bareIndex.MatchString(name) &&
		(t.defines || sym.value.isArray() && slices.ContainsFunc(t.Subs, func(sub syntax.Expr) bool { return isName(sub, name) }))
}

func isName(e syntax.Expr, text string) bool {
	name, ok := e.(*syntax.Name)
	return ok && name.Text == text
}

// isWhole checks that the first assignment to an undeclared temp covers it, each subscript being another index from 0.
func (s *statement) isWhole(t *target) bool {
	whole := len(t.Subs) == len(t.indexes) && s.Op.Name == ""
	for axis, sub := range t.Subs {
		x := s.bareIndex(sub)
		whole = whole && x == t.indexes[axis] && x.step <= 1 && (x.lo.expr == nil || x.lo.expr.IsInt(0))
	}
	rank := len(t.Subs)
	if t.Leading {
		rank += len(t.value.shape)
	}
	if rank > syntax.MaxRank {
		s.errorf(t.Pos(), "%s would have rank %d; the limit is %d", t.Array.Text, rank, syntax.MaxRank)
		return false
	}
	if whole && s.Cond == nil {
		return true
	}
	t.sym.read = true
	if s.frame.function != nil && s.frame.locals[t.Array.Text] == t.sym && t.sym.label != "" {
		s.errorf(t.Pos(), "%s is a temp of this call, so its first assignment must be an = to the whole of it, with no if", t.Array.Text)
		return false
	}
	s.errorf(t.Pos(), "%s is undeclared, so its first assignment must be an = to the whole of it, with no if; or declare it under buffers%s",
		t.sym.name.Text, s.misspeltBuffer(t.sym.name.Text))
	return false
}

// define gives an undeclared temp the type of its value, and the shape of its axes and ranges if those are valid.
func (s *statement) define(t *target, ranges map[*index]ir.Range, valid bool) {
	v := t.value
	if !v.valid() || !valid && len(s.indexes) > 0 {
		return
	}
	t.selection = &selection{leading: true}
	if t.Leading || len(t.Subs) == 0 {
		t.selection.kept = v.shape
	}
	shape := slices.Clip(t.selection.kept)
	for _, x := range t.indexes {
		shape = append(shape, s.tempExtent(ranges[x].Hi))
		t.selection.subs = append(t.selection.subs, s.exprs.Var(x.variable))
	}
	if s.frame.function != nil {
		s.noteQuotients(shape[len(t.selection.kept):])
	}
	t.to = s.defineTemp(t.sym, s.callerPos(t.Pos()), v.defaultType(), shape)
	if len(shape) == 0 && v.expr != nil && v.expr.Type == plan.I32 && v.packed == 0 && v.expr.OfDims() && s.isSetOnce(t.Array.Text) {
		t.sym.extent = v.expr
	}
}

// isSetOnce reports whether name is a local of the current call that one statement assigns.
func (c *checker) isSetOnce(name string) bool {
	f := c.frame.function
	return f != nil && c.survey(f).times[name] == 1 && !f.hasParam(name)
}

// inheritBoundary gives a temp that has no boundary the one that padded gave the value first assigned to all of it.
func (s *statement) inheritBoundary(t *target) {
	b, p := t.to.array.buffer, t.value.padding()
	first := !t.to.array.assigned && len(t.Subs) == 0 && len(t.to.prefix()) == 0 && s.Op.Name == "" && s.Cond == nil
	if p != nil && first && b.Role == plan.Temp && b.Boundary == nil && len(b.Shape) > 0 {
		b.Boundary = slices.Repeat([]ir.Boundary{s.boundaryAs(*p, b.Type.Value(), "the boundary of padded")}, len(b.Shape))
	}
}

// freeNames visits the names of values in e that no reduction in it binds.
func freeNames(e syntax.Expr, bound []string, visit func(*syntax.Name)) {
	var operands []syntax.Expr
	switch e := e.(type) {
	case *syntax.Name:
		if !slices.Contains(bound, e.Text) {
			visit(e)
		}
	case *syntax.Unary:
		operands = []syntax.Expr{e.X}
	case *syntax.Binary:
		operands = []syntax.Expr{e.X, e.Y}
	case *syntax.Index:
		operands = e.Subs
	case *syntax.Call:
		operands = e.Args
	case *syntax.Reduce:
		for _, r := range e.Ranges {
			freeNames(r.Over, bound, visit)
			bound = append(bound, r.Index.Text)
		}
		operands = []syntax.Expr{e.Body, e.Cond}
	}
	for _, operand := range operands {
		freeNames(operand, bound, visit)
	}
}
