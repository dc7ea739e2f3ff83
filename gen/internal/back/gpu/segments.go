package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// shortAverage is the mean length of segments up to which one invocation each is fastest.
const shortAverage = 12

// averageLength estimates the mean length of the ranges that vary from point to point.
func averageLength(s *flow.Spec, axes []ir.Range, exprs []*ir.Expr) *ir.Expr {
	for _, e := range flow.Reductions(exprs...) {
		if s.Walk(axes, e) != flow.Segments || !flow.Storable(axes) {
			continue
		}
		for _, load := range flow.Loads(e.Body(), e.Cond()) {
			axis := slices.Index(load.Args, s.Var(e.Bound[0]))
			if axis < 0 {
				continue
			}
			// Bounds that are data divide the axis among the points that read it. Of a triangle, or of its own row, a point takes half.
			r := e.Ranges()[0]
			sharing := slices.DeleteFunc(slices.Clone(axes), func(a ir.Range) bool {
				return load.Uses(a.Index) || !r.Lo.Uses(a.Index) && !r.Hi.Uses(a.Index)
			})
			if (r.Lo.Has|r.Hi.Has)&ir.HasLoad != 0 && len(sharing) > 0 {
				return s.Quo(load.Buffer.Shape[axis], s.Max(s.Product(ir.Extents(sharing)...), s.Int(1)))
			}
			return s.Quo(load.Buffer.Shape[axis], s.Int(2))
		}
	}
	return s.Int(4 * lineLanes)
}

// shortSegments gives each point one invocation. Its subgroup then takes the long segments in turn, with all lanes.
func (p *part) shortSegments() tiling {
	needed := p.Needs(func(e *ir.Expr) bool { return e.Has&ir.HasReduce != 0 }, p.conditioned(p.members...)...)
	segments := slices.DeleteFunc(flow.Reductions(p.exprs()...), func(e *ir.Expr) bool {
		guarded := !p.Tame(e) && needed[e] != p.Bool(true)
		return p.Target.Walk(p.axes, e) != flow.Segments || guarded
	})
	p.punch(segments...)
	return tiling{p.CeilQuo(p.Points(p.axes), p.size), func(tile *ir.Expr) {
		flat := p.Add(p.Mul(tile, p.size), p.invocation)
		index, valid := p.below(flat, 1)
		own := site{coords: p.Unflatten(index, ir.Extents(p.axes)), valid: valid}
		for _, e := range segments {
			own.fills = append(own.fills, p.Name("segment", p.segment(e, own, flat)))
		}
		p.emit(p.members, p.axes, []site{own})
	}}
}

// segment reduces e at the invocation's own site, whose position is flat.
func (p *part) segment(e *ir.Expr, own site, flat *ir.Expr) lower.Value {
	alone, long := p.Alone(), p.Bool(false)
	alone.Masked, alone.Unroll = true, shortAverage/2
	mine := p.at(own, e)
	p.FoldFirst([]*ir.Expr{mine}, alone, func(count *ir.Expr) *ir.Expr {
		long = p.And(own.valid, p.Less(p.Int(flow.ShortRange), count))
		return p.Counted(p.Select(p.And(own.valid, p.Not(long)), count, p.Int(0)), flow.ShortRange)
	})
	short := p.Eval(mine)
	lanes := p.Constant("subgroup", p.Host(plan.OpSubgroupSize))
	team := lower.Team{Lane: p.Rest(p.invocation, lanes), Lanes: lanes, Stride: p.Int(1), Vector: 1, Unroll: 4, Subgroup: true, Masked: true}
	value, fault, waiting := p.Cell("segment", short.X), p.Cell("fault", p.OrNoFault(short.Fault)), p.Cell("waiting", long)
	p.For("turn", lower.Span{Lo: p.Int(0), Hi: lanes, Step: p.Int(1), Most: mostInvocations}, func(*ir.Expr) {
		owner := p.Combine(team, ir.OpMin, p.Select(waiting.Value, team.Lane, lanes))
		p.Emit(&kir.Break{If: p.Eq(owner, lanes)})
		theirs := p.at(site{coords: p.Unflatten(p.position(p.Add(p.Sub(flat, team.Lane), owner)), ir.Extents(p.axes))}, e)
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
