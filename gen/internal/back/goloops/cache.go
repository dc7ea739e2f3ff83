package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// A rowValue is a costly expression of one index, and the loops over that index that want it.
type rowValue struct {
	axis ir.Range
	// copies has the expression as each loop spells it, and indexes the index that each uses.
	copies, indexes []*ir.Expr
}

// cacheRows computes once, into scratch, the costly values that several loops at a point would each compute:
//
//	y[j] = exp(x[j]) / sum(exp(x[k]) for k)    becomes    e[j] = exp(x[j]); y[j] = e[j] / sum(e[k] for k)
func (p *phase) cacheRows(ms members) members {
	return p.cache(ms, p.repeated)
}

// cacheOperands computes once for a call what the reduction of every point would compute alike:
//
//	y[i] = sum(w[i, k] * (x[k] * gain[k]) for k)    becomes    t[k] = x[k] * gain[k]; y[i] = sum(w[i, k] * t[k] for k)
func (p *phase) cacheOperands(ms members) members { return p.cache(ms, p.common) }

// cache fills an array in scratch for each value that next finds, and has the members read it.
func (p *phase) cache(ms members, next func(members) *rowValue) members {
	for value := next(ms); value != nil; value = next(ms) {
		e, axis := value.copies[0], value.axis
		row := p.scratch("cached", e.Type, p.Points([]ir.Range{axis}))
		p.emitLoop(loop{axis: axis, run: interval{axis.Lo, axis.Hi}, exprs: []*ir.Expr{e}}, func(at []*ir.Expr) {
			p.Put(row, at[0], p.EvalAll([]*ir.Expr{p.at(axis, at[0])(e)})[0].X)
		})
		load := p.hold(row.Name, e.Type, value.indexes[:1], func(subs []*ir.Expr) *ir.Expr { return p.Get(row, subs[0]) })
		images := map[*ir.Expr]*ir.Expr{}
		for i, copied := range value.copies {
			images[copied] = p.WithArgs(load, value.indexes[i:i+1])
		}
		ms = ms.rewritten(p.Replacer(images).Rewrite)
	}
	return ms
}

func isCostly(e *ir.Expr) bool { return e.Op.Class() == ir.Transcendental }

// cacheable reports whether e can be evaluated now at every index of axis, wanted or not.
func (p *phase) cacheable(e *ir.Expr, axis ir.Range) bool {
	return e.Op != ir.OpLoop && e.Op != ir.OpTuple && e.Has&ir.HasFault == 0 && p.Speculatable(e) && p.closedBut(e, axis.Index)
}

// common returns an outermost value in a reduction that is the same at all points and is dearer than one load, or nil.
func (p *phase) common(ms members) (found *rowValue) {
	for _, reduction := range analysis.Reductions(ms.exprs()...) {
		if len(reduction.Bound) > 1 || !analysis.Storable(reduction.Ranges()) || !reduction.UsesAny(ir.Indexes(p.grid)) {
			continue
		}
		axis := reduction.Ranges()[0]
		ir.Walk(func(e *ir.Expr) bool {
			if found != nil || !e.Uses(axis.Index) {
				return false
			}
			idle := func(load *ir.Expr) bool { return !load.Uses(axis.Index) }
			if p.cacheable(e, axis) && (isCostly(e) || len(slices.DeleteFunc(analysis.Loads(e), idle)) > 1) {
				found = &rowValue{axis, []*ir.Expr{e}, []*ir.Expr{p.Var(axis.Index)}}
			}
			return len(e.Bound) == 0
		}, reduction.Body(), reduction.Cond())
	}
	return found
}

// repeated returns an outermost costly value that two loops want, or nil.
func (p *phase) repeated(ms members) *rowValue {
	var values []*rowValue
	collect := func(axis ir.Range, exprs ...*ir.Expr) {
		ir.Walk(func(e *ir.Expr) bool {
			if !e.Uses(axis.Index) {
				return false
			}
			if !isCostly(e) || !p.cacheable(e, axis) {
				return len(e.Bound) == 0
			}
			at := slices.IndexFunc(values, func(v *rowValue) bool {
				return v.axis.Hi == axis.Hi && v.copies[0].Op == e.Op && p.at(axis, p.Var(v.axis.Index))(e) == v.copies[0]
			})
			if at < 0 {
				at, values = len(values), append(values, &rowValue{axis: axis})
			}
			values[at].copies, values[at].indexes = append(values[at].copies, e), append(values[at].indexes, p.Var(axis.Index))
			return true
		}, exprs...)
	}
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce && len(e.Bound) == 1 && analysis.Storable(e.Ranges()) && p.Closed(e) && p.Pending(e) {
			collect(e.Ranges()[0], e.Body(), e.Cond())
		}
		return e.Has&ir.HasReduce != 0 && len(e.Free) > 0
	}, ms.exprs()...)
	for _, m := range ms {
		if inner := m.Axes[len(p.grid):]; len(values) > 0 && len(inner) == 1 && analysis.Storable(inner) {
			collect(inner[0], m.Exprs()...)
		}
	}
	if at := slices.IndexFunc(values, func(v *rowValue) bool { return len(v.copies) > 1 }); at >= 0 {
		return values[at]
	}
	return nil
}
