package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// shortSegments gives each point one invocation. Its subgroup then takes the long segments in turn, with all lanes.
func (p *nestEmitter) shortSegments(short schedule.Short) tiling {
	needed := p.Needs(func(e *ir.Expr) bool { return e.Has&ir.HasReduce != 0 }, p.Conditioned(p.members...)...)
	segments := slices.DeleteFunc(analysis.Reductions(p.exprs()...), func(e *ir.Expr) bool {
		guarded := !p.Speculatable(e) && needed[e] != p.Bool(true)
		return p.Target.UntiledPattern(p.axes, e) != analysis.Segments || guarded
	})
	p.setAside(segments...)
	return tiling{p.CeilQuo(p.Points(p.axes), p.size), func(tile *ir.Expr) {
		flat := p.Add(p.Mul(tile, p.size), p.invocation)
		index, valid := p.below(flat, 1)
		own := instance{coords: p.Unflatten(index, ir.Extents(p.axes)), valid: valid}
		for _, e := range segments {
			own.fills = append(own.fills, p.Name("segment", p.segment(e, own, flat, short)))
		}
		p.emit(p.members, p.axes, []instance{own})
	}}
}

// segment reduces e at the invocation's own instance, whose position is flat.
func (p *nestEmitter) segment(e *ir.Expr, own instance, flat *ir.Expr, limits schedule.Short) lower.Value {
	alone, long := p.Alone(), p.Bool(false)
	alone.Masked, alone.Unroll = true, limits.Unroll
	mine := p.at(own, e)
	p.FoldFirst([]*ir.Expr{mine}, alone, func(count *ir.Expr) *ir.Expr {
		long = p.And(own.valid, p.Less(p.Int(int64(limits.Longest)), count))
		return p.Counted(p.Select(p.And(own.valid, p.Not(long)), count, p.Int(0)), limits.Longest)
	})
	short := p.Eval(mine)
	lanes := p.Constant("subgroup", p.Host(plan.OpSubgroupSize))
	team := lower.Team{Lane: p.Rest(p.invocation, lanes), Lanes: lanes, Stride: p.Int(1), Vector: 1, Unroll: limits.SubgroupUnroll, Subgroup: true, Masked: true}
	value, fault, waiting := p.Cell("segment", short.X), p.Cell("fault", p.OrNoFault(short.Fault)), p.Cell("waiting", long)
	p.For("turn", lower.Span{Lo: p.Int(0), Hi: lanes, Step: p.Int(1), Most: target.MostInvocations}, func(*ir.Expr) {
		owner := p.Combine(team, ir.Min, p.Select(waiting.Value, team.Lane, lanes))
		p.Emit(&kir.Break{If: p.Eq(owner, lanes)})
		theirs := p.at(instance{coords: p.Unflatten(p.position(p.Add(p.Sub(flat, team.Lane), owner)), ir.Extents(p.axes))}, e)
		p.Fold([]*ir.Expr{theirs}, team)
		whole, served := p.Eval(theirs), p.Eq(team.Lane, owner)
		value.Value, waiting.Value = p.Select(served, whole.X, value.Value), p.And(waiting.Value, p.Not(served))
		if whole.Fault != nil {
			fault.Value = p.Select(served, whole.Fault, fault.Value)
		}
	})
	if p.Drop(value, fault, waiting); short.Fault == nil {
		return lower.Value{X: value.Value}
	}
	return lower.Value{X: value.Value, Fault: fault.Value}
}
