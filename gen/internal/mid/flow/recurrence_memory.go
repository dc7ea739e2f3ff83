package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// inMemory adds an InOrder.
func (r *recurrence) inMemory() {
	t, row := r.fresh(), Row{Op: InOrder, Axis: r.step, Reversed: r.reversed()}
	tapOf := func(i int) func([]*ir.Expr) *ir.Expr {
		return func(subs []*ir.Expr) *ir.Expr {
			at := slices.IndexFunc(row.Taps, func(tap Tap) bool { return tap.Result == i && slices.Equal(tap.Subs, subs) })
			if at < 0 {
				home := r.home(i)
				at, row.Taps = len(row.Taps), append(row.Taps, Tap{Var: r.NewVar(home.Name, home.Type.Value()), Result: i, Subs: subs})
			}
			return r.Var(row.Taps[at].Var)
		}
	}
	// A subscript may read another target, so operands go first.
	reads := slices.Concat(r.reads...)
	slices.SortFunc(reads, func(x, y *ir.Expr) int { return x.ID - y.ID })
	for _, read := range reads {
		i := slices.IndexFunc(r.stmts, func(stmt *ir.Stmt) bool { return stmt.Target == read.Buffer })
		t.done[read] = r.throughTap(t, i, read, tapOf(i))
	}
	n := &Node{Kind: Along, Origin: r.origin}
	n.Cond = r.And(r.Checked(r.Not(r.overlong), r.Bool(true), plan.TooManyPoints, r.origin), t.expr(r.stmts[0].Cond))
	var values []*ir.Expr
	var results, bases []*ir.Buffer
	for i, stmt := range r.stmts {
		home, subs := r.home(i), t.subscripts(stmt.Subs)
		var old *ir.Expr
		if stmt.Op != ir.OpInvalid {
			old = tapOf(i)(subs)
		}
		values, n.Subs = append(values, r.stored(t, i, old)), append(n.Subs, subs...)
		n.Cond = r.And(n.Cond, r.Checked(r.InsideAll(subs, home.Shape), r.Bool(true), plan.BadWrite, r.originOf(i)))
		results, bases = append(results, version(home)), append(bases, r.latest(home))
	}
	axes, coords := r.Axes(ir.Extents(r.axes))
	row.Domain, row.OtherBases = axes, bases[1:]
	n.Out, n.Others, n.Base, n.Axes, n.Value, n.Row = results[0], results[1:], bases[0], axes, r.Tuple(values...), row
	n.Rewrite(r.Onto(r.axes, coords).Apply)
	r.block.Add(n)
	for i, result := range results {
		r.current[r.home(i)] = result
	}
}
