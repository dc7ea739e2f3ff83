package gradient

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// images has what replaces some expressions.
type images map[*ir.Expr]*ir.Expr

// with returns the images and one more.
func (m images) with(e, image *ir.Expr) images {
	more := images{}
	maps.Copy(more, m)
	more[e] = image
	return more
}

// A renaming copies expressions without simplifying them, so the forward pass keeps its faults.
// Each statement, reduction and loop of the copy has variables of its own, as later passes require.
type renaming struct {
	*ir.Table
	done images
	// buffer, if set, returns the buffer that stands for another.
	buffer func(*ir.Buffer) *ir.Buffer
	// drops, if set, picks the stopgrads to leave out.
	drops func(stop *ir.Expr) bool
	// Inside a binder, outer takes what uses none of bound.
	outer *renaming
	bound []*ir.Var
}

func (x *expander) renaming(replaced images) *renaming {
	r := &renaming{Table: x.Table, done: images{}}
	maps.Copy(r.done, replaced)
	return r
}

// inside returns the renaming under a binder of vars, and their new variables.
func (r *renaming) inside(vars []*ir.Var) (*renaming, []*ir.Var) {
	inner := &renaming{Table: r.Table, done: images{}, buffer: r.buffer, drops: r.drops, outer: r, bound: vars}
	fresh := make([]*ir.Var, len(vars))
	for i, v := range vars {
		fresh[i] = r.NewVar(v.Name, v.Type)
		inner.done[r.Var(v)] = r.Var(fresh[i])
	}
	return inner, fresh
}

// expr returns the image of e, which may be nil.
func (r *renaming) expr(e *ir.Expr) *ir.Expr {
	if e == nil {
		return nil
	}
	if r.outer != nil && !e.UsesAny(r.bound) {
		return r.outer.expr(e)
	}
	if r.done[e] == nil {
		r.done[e] = r.rebuild(e)
	}
	return r.done[e]
}

func (r *renaming) rebuild(e *ir.Expr) *ir.Expr {
	if e.Op == ir.OpStopGrad && r.drops != nil && r.drops(e) {
		return r.expr(e.Args[0])
	}
	image, inner := *e, r
	if len(e.Bound) > 0 {
		inner, image.Bound = r.inside(e.Bound)
	}
	if image.Args = inner.all(e.Args); e.Op == ir.OpLoad {
		image.Buffer = r.target(e.Buffer)
	}
	return r.Intern(image)
}

func (r *renaming) target(b *ir.Buffer) *ir.Buffer {
	if r.buffer == nil {
		return b
	}
	return r.buffer(b)
}

func (r *renaming) all(exprs []*ir.Expr) []*ir.Expr {
	all := slices.Clone(exprs)
	for i, e := range exprs {
		all[i] = r.expr(e)
	}
	return all
}

// statements returns the images of statements that run at once.
func (r *renaming) statements(group []*ir.Stmt) []*ir.Stmt {
	first := group[0]
	inner, indexes := r.inside(ir.Indexes(first.Ranges))
	ranges := make([]ir.Range, len(indexes))
	for i, over := range first.Ranges {
		ranges[i] = ir.Range{Index: indexes[i], Lo: r.expr(over.Lo), Hi: r.expr(over.Hi)}
	}
	var along *ir.Along
	if first.Along != nil {
		along = &ir.Along{Kind: first.Along.Kind, Index: inner.expr(r.Var(first.Along.Index)).Var}
	}
	copies := make([]*ir.Stmt, len(group))
	for i, stmt := range group {
		copies[i] = &ir.Stmt{
			Pos: stmt.Pos, Target: r.target(stmt.Target), Subs: inner.all(stmt.Subs), Op: stmt.Op,
			Value: inner.expr(stmt.Value), Ranges: ranges, Cond: inner.expr(stmt.Cond), Along: along,
		}
	}
	return copies
}

// nodes returns the images of settled nodes, with the image of each rule.
func (r *renaming) nodes(nodes []*node, rule func(*ir.Rule) *ir.Rule) []*node {
	copies := make([]*node, len(nodes))
	for i, n := range nodes {
		if n.loop == nil {
			copies[i] = &node{rule: rule(n.rule), stmts: r.statements(n.stmts)}
			continue
		}
		loop := *n.loop
		loop.Count, loop.While, loop.Until = r.expr(loop.Count), r.expr(loop.While), r.expr(loop.Until)
		copies[i] = &node{loop: &loop, body: r.nodes(n.body, rule)}
	}
	return copies
}

// held returns e with the slope 0 in the backward pass in hand, which accounts for its slope in another way.
func (x *expander) held(e *ir.Expr) *ir.Expr {
	return x.Intern(ir.Expr{Op: ir.OpStopGrad, Type: e.Type, Args: []*ir.Expr{e}, Bits: 1})
}

// released returns a backward pass in which what it held has its slope again, for a later grad.
func (x *expander) released(backward []*node) []*node {
	r := x.renaming(nil)
	r.drops = func(stop *ir.Expr) bool { return stop.Bits != 0 }
	return r.nodes(backward, func(rule *ir.Rule) *ir.Rule { return rule })
}

// replace returns e with the image of each part that has one. Those use no variable that e binds.
func (x *expander) replace(e *ir.Expr, replaced images) *ir.Expr { return x.renaming(replaced).expr(e) }
