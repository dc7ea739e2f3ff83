package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// twins gives each of a workgroup's teams a pair of points along the last axis. Both have the same reductions, which so run once.
func (p *nestEmitter) twins(r schedule.Rows, team lower.Team, teams *ir.Expr) tiling {
	extents := ir.Extents(r.Jam.Others(p.axes))
	last := len(extents) - 1
	extents = append(extents[:last:last], p.Quo(extents[last], p.Int(int64(2*r.Twins))), p.Int(int64(r.Twins)))
	return tiling{p.CeilQuo(p.Quo(p.Points(r.Jam.Others(p.axes)), p.Int(2)), teams), func(tile *ir.Expr) {
		team.Lane = p.Rest(p.invocation, team.Lanes)
		pair, valid := p.Below("pair", p.Add(p.Mul(tile, teams), p.Quo(p.invocation, team.Lanes)), p.Product(extents...))
		coords := p.Unflatten(pair, extents)
		if extents[last].IsInt(1) {
			coords[last] = p.Int(0)
		}
		var instances []instance
		for _, twin := range p.Twins(coords[last], coords[last+1], r.Twins) {
			instances = append(instances, instance{coords: append(slices.Clone(coords[:last]), twin), valid: valid})
		}
		p.together(p.withJam(r.Jam, instances), team)
	}}
}
