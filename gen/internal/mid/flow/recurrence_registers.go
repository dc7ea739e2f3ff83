package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// inRegisters adds a Recurrence, if a step needs the ones before, and an assignment to each target.
func (r *recurrence) inRegisters(lags map[*ir.Expr]int) {
	t, always := r.fresh(), r.stmts[0].Cond.IsBool(true)
	var taps []Tap
	var seeds []*ir.Expr
	olds := make([]*ir.Expr, len(r.stmts))
	for i, stmt := range r.stmts {
		first, longest := len(taps), 0
		for _, read := range r.reads[i] {
			longest = max(longest, lags[read])
		}
		if r.isFold(i) {
			longest = 1
		}
		// Where every step writes, only the first ones can read outside, so the seeds take the boundary.
		seeded := always && r.home(i).Boundary != nil
		for lag := 1; lag <= longest; lag++ {
			taps, seeds = append(taps, Tap{Var: r.NewVar(stmt.Target.Name, stmt.Target.Type.Value()), Result: i, Lag: lag}), append(seeds, r.seed(i, lag, seeded))
		}
		for _, read := range r.reads[i] {
			if lag := lags[read]; lag > 0 && seeded {
				t.done[read] = r.Var(taps[first+lag-1].Var)
			} else if lag > 0 {
				t.done[read] = r.throughTap(r.fresh(), i, read, func([]*ir.Expr) *ir.Expr { return r.Var(taps[first+lag-1].Var) })
			}
		}
		if olds[i] = r.Load(r.latest(r.home(i)), r.subs[i]...); r.isFold(i) {
			olds[i] = r.Var(taps[first].Var)
		}
	}
	cond, values, conds := t.expr(r.stmts[0].Cond), make([]*ir.Expr, len(r.stmts)), make([]*ir.Expr, len(r.stmts))
	for i := range r.stmts {
		values[i], conds[i] = r.stored(t, i, olds[i]), cond
		if taps != nil && !always {
			// A step that is skipped hands on the old value, and storing that changes nothing.
			conds[i] = r.InsideAll(r.subs[i], r.home(i).Shape)
			values[i] = r.Select(cond, r.Checked(conds[i], values[i], plan.BadWrite, r.originOf(i)), olds[i])
		}
		if r.isFold(i) {
			last := r.Sub(r.Plus(r.axes[r.step].Hi, -1), r.atStep(0))
			conds[i] = r.And(conds[i], r.Eq(r.Var(r.axes[r.step].Index), last))
		}
	}
	if taps != nil {
		values = r.addRecurrence(taps, seeds, values)
	}
	for i := range r.stmts {
		home := r.home(i)
		r.addAssign(home, &Node{
			Kind: Assign, Out: version(home), Base: r.latest(home), Axes: slices.Clone(r.axes), Subs: r.subs[i],
			Value: values[i], Cond: conds[i], Overlong: r.overlong, Origin: r.originOf(i),
		})
	}
}

// seed returns what the i'th target holds where a step so long before the first would have written.
func (r *recurrence) seed(i, lag int, bounded bool) *ir.Expr {
	stmt, at := r.stmts[i], r.At(r.axes[r.step:r.step+1], []*ir.Expr{r.atStep(-lag)})
	if !bounded {
		return r.Load(r.latest(r.home(i)), at.All(r.subs[i])...)
	}
	t := r.fresh()
	t.vars[stmt.Along.Index] = at.Apply(t.vars[stmt.Along.Index])
	return t.load(r.Table.Load(stmt.Target, stmt.Subs...))
}

// addRecurrence returns the elements of a new node's results.
func (r *recurrence) addRecurrence(taps []Tap, seeds, values []*ir.Expr) []*ir.Expr {
	for i, axis := range r.axes {
		// The result may be stored, and an extent is never negative.
		if !slices.Contains(r.home(0).Shape, axis.Hi) {
			r.axes[i].Hi = r.Points(r.axes[i : i+1])
		}
	}
	axes, coords := r.Axes(ir.Extents(r.axes))
	at := r.Onto(r.axes, coords)
	row := Row{Op: Recurrence, Domain: axes, Axis: r.step, Reversed: r.reversed(), Taps: taps}
	n := r.NewAlong(r.origin.Variable, ir.Extents(axes), row, at.Apply(r.Tuple(values...)), r.origin)
	n.Chunks = Chunks{Count: r.Int(1), Size: row.Along().Hi, Seed: at.Apply(r.Tuple(seeds...))}
	for i, result := range n.Results() {
		result.Name = r.home(i).Name
	}
	r.block.Add(n)
	return r.LoadAll(n.Results(), r.Vars(r.axes)).Components()
}
