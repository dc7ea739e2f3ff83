package check

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A statement is one that is being checked.
type statement struct {
	*checker
	*syntax.Stmt
	target *symbol
	// defines is set for the first assignment to an undeclared temp.
	defines bool
	result  ir.Stmt
}

// statement checks decl, and returns nil if it or something that it uses has errors.
func (c *checker) statement(decl *syntax.Stmt) *ir.Stmt {
	defer c.enter(&frame{scopes: []scope{{}}})()
	target := c.symbols[decl.Target.Text]
	defer func() { target.assigned = true }()
	if decl.Value == nil {
		return nil
	}
	s := &statement{checker: c, Stmt: decl, target: target, defines: target.kind == kindTemp && !target.assigned}
	s.result.Pos = c.position(decl.Target.At)
	check := s.indexed
	if len(decl.Subs) == 0 && len(decl.Ranges) == 0 {
		check = s.wholeArrays
	}
	if !check() {
		return nil
	}
	s.result.Target = target.buffer
	return &s.result
}

// destination returns the target as a value, which is invalid if the statement defines it or may not write it.
func (s *statement) destination() value {
	name := s.Target
	switch {
	case s.target.kind != kindBuffer && s.target.kind != kindTemp:
		return s.errorf(name.At, "cannot assign to %s, which is a %s", name.Text, s.target.kind)
	case s.target.buffer != nil && s.target.buffer.Role == plan.In:
		return s.errorf(name.At, "cannot assign to %s: its role is in, so rules only read it; use the role state to do both", name.Text)
	}
	return s.target.value
}

func (s *statement) wholeArrays() bool {
	to := s.destination()
	v, cond := s.value(s.Value), s.condition(s.Cond, s.value)
	if s.defines {
		to = s.defineTemp(v, v.shape)
	}
	if !allValid(to, v, cond) || !s.broadcastsTo(to, v) || !s.broadcastsTo(to, cond) || !s.store(v) {
		return false
	}
	ranges, renaming := s.indexAxes(to.shape, false, s.Target.At)
	for _, r := range ranges {
		s.result.Subs = append(s.result.Subs, s.exprs.Var(r.Index))
	}
	s.result.Ranges, s.result.Value, s.result.Cond = ranges, renaming.rename(s.result.Value), renaming.rename(cond.expr)
	return true
}

func (s *statement) broadcastsTo(to, v value) bool {
	merged, clash := mergeShapes(to.shape, v.shape)
	extra := len(merged) - len(to.shape)
	if clash == "" && slices.Equal(merged[extra:], to.shape) && !slices.ContainsFunc(merged[:extra], func(e *ir.Expr) bool { return !e.IsInt(1) }) {
		return true
	}
	switch {
	case clash != "":
		clash = ": " + clash
	case !to.isArray():
		clash = "; reduce it to a scalar, as in sum(...)"
	}
	s.errorf(v.pos, "shape %s does not broadcast to the shape %s of %s%s", formatShape(v.shape), formatShape(to.shape), s.Target.Text, clash)
	return false
}

func (s *statement) indexed() bool {
	before := len(s.errs)
	indexes, inTarget := s.declareIndexes()
	to := s.destination()
	var subs []*ir.Expr
	if s.defines {
		s.values(s.Subs)
	} else {
		subs, _ = s.subscripts(&s.Target, to, s.Subs)
	}
	v, cond := s.scalar(s.Value), s.condition(s.Cond, s.scalar)
	if s.defines && !s.isWhole(indexes) {
		return false
	}
	ranges, ok := s.ranges(indexes, len(s.errs) > before || !s.defines && !to.valid())
	for i, x := range indexes {
		if i >= inTarget && s.Op.Name == "" {
			ok = false
			s.errorf(x.name.At, "index %s does not occur in the target, so = would store several values in one element; reduce over it, as in sum(... for %s), or accumulate with +=", x.name.Text, x.name.Text)
		}
		ok = s.onHost(x.lo) && s.onHost(x.hi) && ok
	}
	if ok && s.defines {
		var shape []*ir.Expr
		for i, r := range ranges {
			ranges[i].Hi = s.tempExtent(r.Hi)
			shape, subs = append(shape, ranges[i].Hi), append(subs, s.exprs.Var(r.Index))
		}
		to = s.defineTemp(v, shape)
	}
	s.result.Subs, s.result.Ranges, s.result.Cond = subs, ranges, cond.expr
	return allValid(to, v, cond) && s.store(v) && ok && subs != nil
}

// declareIndexes returns the statement's indexes, those in the target first and in its order, and their number.
func (s *statement) declareIndexes() (indexes []*index, inTarget int) {
	var names []*syntax.Name
	for _, sub := range s.Subs {
		freeNames(sub, nil, func(name *syntax.Name) { names = append(names, name) })
	}
	follows := map[string]bool{}
	for _, r := range s.Ranges {
		follows[r.Index.Text] = true
	}
	for _, name := range names {
		switch text := name.Text; {
		case follows[text] || s.frame.lookup(text) != nil || s.symbols[text] != nil || slices.Contains(predeclaredNames, text) || s.stopped:
		case bareIndex.MatchString(text):
			s.declareIndex(syntax.Range{Index: *name})
		default:
			s.errorf(name.At, "unknown name %s: an index that is not a lower-case letter with optional digits needs a for, as in for %s%s", text, text, diag.Suggest(text, s.knownNames()))
			s.declareIndex(syntax.Range{Index: *name, Over: &syntax.Bad{At: name.At}})
		}
	}
	var listed []*index
	for _, r := range s.Ranges {
		listed = append(listed, s.declareIndex(r))
	}
	seen := map[*index]bool{}
	add := func(x *index) {
		if x != nil && !seen[x] {
			seen[x] = true
			indexes = append(indexes, x)
		}
	}
	for _, name := range names {
		add(s.bareIndex(name))
	}
	inTarget = len(indexes)
	for _, x := range listed {
		add(x)
	}
	return indexes, inTarget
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

// onHost checks that a bound of the statement's range is known before its kernel starts.
func (s *statement) onHost(bound value) bool {
	switch e := bound.expr; {
	case e == nil:
	case !e.OnHost():
		s.errorf(bound.pos, "a statement's range must be integer arithmetic on dims, params and pass numbers; for one that depends on a buffer or an index, use an if or a reduction")
	case s.target.kind == kindTemp && !e.OfDims():
		s.errorf(bound.pos, "%s is undeclared, so its ranges may use only dims; declare it under buffers to use params and pass numbers", s.Target.Text)
	default:
		return true
	}
	return false
}

// isWhole checks that the first assignment to an undeclared temp covers it, each subscript being an index from 0.
func (s *statement) isWhole(indexes []*index) bool {
	whole := len(s.Subs) <= len(indexes)
	for axis, sub := range s.Subs {
		x := s.bareIndex(sub)
		whole = whole && x == indexes[axis] && x.step <= 1 && (x.lo.expr == nil || x.lo.expr.IsInt(0))
	}
	if len(s.Subs) > syntax.MaxRank {
		s.errorf(s.Target.At, "%s would have rank %d; the limit is %d", s.Target.Text, len(s.Subs), syntax.MaxRank)
		return false
	}
	if !whole || s.Op.Name != "" {
		s.notWhole()
	}
	return whole && s.Op.Name == ""
}

func (s *statement) notWhole() value {
	s.target.read = true
	return s.errorf(s.Target.At, "%s is undeclared, so its first assignment must be an = to the whole of it, with no if; or declare it under buffers%s",
		s.Target.Text, s.misspeltBuffer(s.Target.Text))
}

// defineTemp gives an undeclared temp the type of v and a shape.
func (s *statement) defineTemp(v value, shape []*ir.Expr) value {
	if s.Op.Name != "" || s.Cond != nil {
		return s.notWhole()
	}
	if v.valid() {
		b := &ir.Buffer{Name: s.Target.Text, Pos: s.result.Pos, Type: v.defaultType(), Shape: shape}
		s.target.value = s.wholeBuffer(s.target, b)
	}
	return s.target.value
}

// store sets the statement's operator and value.
func (s *statement) store(v value) bool {
	t := s.target.buffer.Type.Value()
	if s.Op.Name != "" {
		o := operators[s.Op.Name]
		if !o.takes.has(t) {
			s.errorf(s.Op.At, "%s= takes %s, but %s is %s", o.name, o.takes, s.Target.Text, t)
			return false
		}
		s.result.Op = o.op
	} else if stored := s.target.buffer.Type; v.number != nil && stored.IsFloat() && stored != t {
		// By way of f32 the constant would round twice.
		v = s.convertNumber(v, stored)
	}
	s.result.Value = s.want(v, t, "a value for "+s.Target.Text)
	return s.result.Value != nil
}
