package gradient

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// lag returns how many steps before a read of a recurrence's target the element is written; it is negative for after.
// It fails unless each step has an element of its own, and the boundary leads to none that has been written.
func (x *expander) lag(stmt *ir.Stmt, read []*ir.Expr) (lag int64, ok bool) {
	for axis, sub := range stmt.Subs {
		if !sub.Uses(stmt.Along.Index) {
			continue
		}
		if sub.Type != plan.I32 || read[axis].Type != plan.I32 {
			return 0, false
		}
		slope, _ := x.Builder.Affine(sub, stmt.Along.Index)
		gap, constant := x.Poly(sub).Sub(x.Poly(read[axis])).Const()
		if slope == 0 || !constant || gap%slope != 0 || len(sub.Free) > 1 {
			return 0, false
		}
		if lag, ok = gap/slope, true; stmt.Along.Kind == ir.Reversed {
			lag = -lag
		}
		edge := edgeOf(stmt.Target, axis)
		if edge > ir.EdgeConstant && gap != 0 && (gap*gap > 1 || lag < 0 && edge != ir.EdgeClamp || !stmt.Cond.IsBool(true)) {
			return 0, false
		}
	}
	return lag, ok
}

// isFold reports whether all steps of a recurrence write the same elements of a target.
func isFold(stmt *ir.Stmt) bool {
	return !slices.ContainsFunc(stmt.Subs, func(sub *ir.Expr) bool { return sub.Uses(stmt.Along.Index) })
}

// hasLags reports whether lag succeeds for the write and all reads of a target of n.
func (x *expander) hasLags(n *node, stmt *ir.Stmt) bool {
	_, ok := x.lag(stmt, stmt.Subs)
	return ok && !slices.ContainsFunc(n.loads(), func(load *ir.Expr) bool {
		if load.Buffer != stmt.Target {
			return false
		}
		_, ok := x.lag(stmt, load.Args)
		return !ok
	})
}

func orderedRange(stmt *ir.Stmt) ir.Range {
	return stmt.Ranges[slices.Index(ir.Indexes(stmt.Ranges), stmt.Along.Index)]
}

// A tap is a read of what an earlier step of a recurrence has stored.
type tap struct {
	// stmt is the one that stores it, at the ordered index plus offset.
	stmt   *ir.Stmt
	offset int
}

// recurrence adds to the adjoint of each stored element what flows back from later steps, which is a recurrence in
// the other direction. It returns the statements as a parallel assignment to which those elements are constants.
//
//	y[t] = f(y[t-1], x[t])    adds    y.grad[t] += f'(y[t], x[t+1]) * y.grad[t+1] for t in reversed(T)
func (t *step) recurrence() []*ir.Stmt {
	taps, toVars, toValues := t.taps()
	first, ordered := t.stmts[0], orderedRange(t.stmts[0])
	index, fed := t.Var(ordered.Index), map[*ir.Stmt]*ir.Expr{}
	floats, _ := divide(t.stmts, func(stmt *ir.Stmt) bool { return stmt.Value.Type.IsFloat() })
	for _, stmt := range floats {
		adjoint, stored := t.Load(t.open(stmt.Target), stmt.Subs...), stmt.Value
		if stmt.Op != ir.OpInvalid {
			stored = t.Apply(stmt.Op, t.Table.Load(t.before(stmt.Target), stmt.Subs...), stored)
		}
		slopes := t.slopes(t.replace(stored, toVars), func(e *ir.Expr) bool { return taps[e] != nil })
		for _, v := range byAge(slopes) {
			tap := taps[v]
			reader := t.Table.Apply(ir.OpSub, index, t.Int(int64(tap.offset)))
			term := t.Select(t.replace(stmt.Cond, toVars), t.Mul(slopes[v], adjoint), t.Zero(adjoint.Type))
			term = t.replace(t.replace(term, toValues), images{index: reader})
			fed[tap.stmt] = t.plus(fed[tap.stmt], t.where([]*ir.Expr{t.within(reader, ordered)}, term))
		}
	}
	along := &ir.Along{Kind: ir.Ordered + ir.Reversed - first.Along.Kind, Index: ordered.Index}
	cond := t.Bool(true)
	var back []*ir.Stmt
	for _, stmt := range floats {
		if fed[stmt] != nil {
			back = append(back, &ir.Stmt{Pos: t.pos, Target: t.adjoint(stmt.Target), Subs: stmt.Subs, Op: ir.OpAdd, Value: fed[stmt], Ranges: first.Ranges, Along: along})
			if !first.Cond.IsBool(true) {
				cond = t.And(cond, t.allInside(stmt.Subs, stmt.Target.Shape))
			}
		}
	}
	for _, stmt := range back {
		stmt.Cond = cond
	}
	if len(back) > 0 {
		t.emit(back...)
	}
	var parallel []*ir.Stmt
	for _, stmt := range floats {
		own := *stmt
		own.Value, own.Cond = t.replace(t.replace(stmt.Value, toVars), toValues), t.replace(t.replace(stmt.Cond, toVars), toValues)
		parallel = append(parallel, &own)
	}
	return parallel
}

// taps returns a variable for each read of a stored element, and the images that lead to those and from them to their values.
func (t *step) taps() (taps map[*ir.Expr]*tap, toVars, toValues images) {
	taps, toVars, toValues = map[*ir.Expr]*tap{}, images{}, images{}
	ordered, loads := orderedRange(t.stmts[0]), analysis.Loads((&node{stmts: t.stmts}).operands()...)
	for _, stmt := range t.stmts {
		for _, load := range loads {
			if t.originals[load.Buffer] != stmt.Target {
				continue
			}
			lag, _ := t.lag(stmt, load.Args)
			if lag <= 0 {
				continue
			}
			if stmt.Along.Kind == ir.Ordered {
				lag = -lag
			}
			stored := t.within(t.Plus(t.Var(ordered.Index), int(lag)), ordered)
			latest := t.Table.Load(t.stored(stmt.Target), load.Args...)
			if latest.Type.IsFloat() {
				latest = t.held(latest)
			}
			v := t.Var(t.NewVar("tap", load.Type))
			taps[v], toVars[load], toValues[v] = &tap{stmt: stmt, offset: int(lag)}, v, t.Select(stored, latest, load)
		}
	}
	return taps, toVars, toValues
}

// stored returns a buffer that holds what the recurrence left in b. A later grad by b must not take the backward pass
// for a reader of that value, so then the recurrence also runs on copies of its targets.
func (t *step) stored(b *ir.Buffer) *ir.Buffer {
	n := t.entry.node
	if !t.askedLater[b] {
		return t.valueAfter(n, b)
	}
	if t.reruns == nil {
		t.reruns = map[*ir.Buffer]*ir.Buffer{}
		for _, stmt := range n.stmts {
			t.reruns[stmt.Target] = t.twin(stmt.Target, "rerun")
			start := t.copyInto(t.reruns[stmt.Target], t.before(stmt.Target))
			n.before = append(n.before, leaf(n.rule, start))
		}
		r := t.renaming(nil)
		r.buffer = func(b *ir.Buffer) *ir.Buffer { return cmp.Or(t.reruns[b], b) }
		n.before = append(n.before, leaf(n.rule, r.statements(n.stmts)...))
	}
	return t.reruns[b]
}

func (x *expander) allInside(subs, shape []*ir.Expr) *ir.Expr {
	all := x.Bool(true)
	for axis, sub := range subs {
		all = x.And(all, x.inside(sub, shape[axis]))
	}
	return all
}
