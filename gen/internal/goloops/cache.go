package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/flow"
	"github.com/kiln/kiln/gen/internal/ir"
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
	for value := p.repeated(ms); value != nil; value = p.repeated(ms) {
		e, axis := value.copies[0], value.axis
		row := p.scratch(e.Op.String()+"s", e.Type, p.Points([]ir.Range{axis}))
		p.sweep(loop{axis: axis, run: interval{axis.Lo, axis.Hi}, exprs: []*ir.Expr{e}}, func(at []*ir.Expr) {
			p.put(row, at[0], p.EvalAll([]*ir.Expr{p.at(axis, at[0])(e)})[0].X)
		})
		load := p.hold(row.Name, e.Type, value.indexes[:1], func(subs []*ir.Expr) *ir.Expr { return p.get(row, subs[0]) })
		images := map[*ir.Expr]*ir.Expr{}
		for i, copied := range value.copies {
			images[copied] = p.WithArgs(load, value.indexes[i:i+1])
		}
		ms = ms.rewritten(p.Replacer(images).Rewrite)
	}
	return ms
}

// repeated returns an outermost costly value that two loops want, or nil.
func (p *phase) repeated(ms members) *rowValue {
	var values []*rowValue
	collect := func(axis ir.Range, exprs ...*ir.Expr) {
		ir.Walk(func(e *ir.Expr) bool {
			if !e.Uses(axis.Index) {
				return false
			}
			if costly := e.Op >= ir.OpExp && e.Op <= ir.OpSigmoid; !costly || e.Has&ir.HasFault != 0 || !p.Tame(e) || !p.closedBut(e, axis.Index) {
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
		if e.Op == ir.OpReduce && len(e.Bound) == 1 && flow.Storable(e.Ranges()) && p.Closed(e) && p.Pending(e) {
			collect(e.Ranges()[0], e.Body(), e.Cond())
		}
		return e.Has&ir.HasReduce != 0 && len(e.Free) > 0
	}, ms.exprs()...)
	for _, m := range ms {
		if inner := m.Axes[len(p.grid):]; len(values) > 0 && len(inner) == 1 && flow.Storable(inner) {
			collect(inner[0], m.Exprs()...)
		}
	}
	if at := slices.IndexFunc(values, func(v *rowValue) bool { return len(v.copies) > 1 }); at >= 0 {
		return values[at]
	}
	return nil
}
