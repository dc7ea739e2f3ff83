package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// statement adds an Assign, with ranges that start at 0.
func (b *builder) statement(stmt *ir.Stmt) {
	home := b.homes[stmt.Target]
	n, t := &Node{Kind: Assign, Out: version(home), Base: b.latest(home), Op: stmt.Op, Origin: b.origin}, newTranslator(b.Spec, b)
	n.Axes, n.Overlong = b.bindAxes(t, stmt.Ranges)
	n.Subs = t.subscripts(stmt.Subs)
	// The order of the target decides which points are neighbours in memory.
	slices.SortStableFunc(n.Axes, func(x, y ir.Range) int { return n.FirstUse(x.Index) - n.FirstUse(y.Index) })
	n.Value, n.Cond = t.expr(stmt.Value), t.expr(stmt.Cond)
	b.addAssign(home, n)
}

// bindAxes returns the ranges of a statement that may have several points, and where one has too many.
func (b *builder) bindAxes(t *translator, ranges []ir.Range) (axes []ir.Range, overlong *ir.Expr) {
	overlong = b.Bool(false)
	for _, source := range ranges {
		lo, hi := b.onHost(source.Lo), b.onHost(source.Hi)
		r := t.bind(source.Index, lo, hi)
		overlong = b.Or(overlong, b.isWide(lo, hi))
		if r.Hi.IsInt(1) {
			t.vars[source.Index] = lo
		} else {
			axes = append(axes, r)
		}
	}
	return axes, overlong
}

// subscripts translates those of a write.
func (t *translator) subscripts(source []*ir.Expr) (subs []*ir.Expr) {
	for _, sub := range source {
		subs = append(subs, t.narrow(t.expr(sub)))
	}
	return subs
}

// addAssign adds an Assign, unless it can store nothing.
func (b *builder) addAssign(home *ir.Buffer, n *Node) {
	if b.HasAtMost(n.Axes, 0) || n.Cond.IsBool(false) {
		return
	}
	// The lowest site is the one reported, so those of a statement are numbered before the next statement's.
	b.Checked(b.Not(n.Overlong), n.Cond, plan.TooManyPoints, n.Origin)
	b.Checked(b.InsideAll(n.Subs, home.Shape), n.Cond, plan.BadWrite, n.Origin)
	b.assign(home, n)
}

// FirstUse returns the first axis of the target whose subscript uses index, or the rank.
func (n *Node) FirstUse(index *ir.Var) int {
	if at := slices.IndexFunc(n.Subs, func(sub *ir.Expr) bool { return sub.Uses(index) }); at >= 0 {
		return at
	}
	return len(n.Subs)
}

// MakeUpdate turns an Assign into an Update, which skips the points outside its buffer and reports them.
func (s *Spec) MakeUpdate(n *Node) {
	inside := s.InsideAll(n.Subs, n.Out.Shape)
	countable := s.Checked(s.Not(n.Overlong), s.Bool(true), plan.TooManyPoints, n.Origin)
	n.Cond = s.And(countable, n.Cond, s.Checked(inside, s.Bool(true), plan.BadWrite, n.Origin))
	axes, coords := s.Axes(ir.Extents(n.Axes))
	n.Rewrite(s.Onto(n.Axes, coords).Apply)
	n.Kind, n.Axes, n.Overlong = Update, axes, nil
}

// Checked returns value where ok holds, and elsewhere a fault that names a rule and a variable.
func (s *Spec) Checked(ok, value *ir.Expr, fault plan.Fault, origin Origin) *ir.Expr {
	if ok.IsBool(true) {
		return value
	}
	site := s.Site(plan.Site{Fault: fault, Rule: origin.Rule, Buffer: origin.Variable})
	return s.Select(ok, value, s.Fault(value.Type, site))
}
