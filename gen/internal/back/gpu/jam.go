package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// maxJam is the extent up to which a team takes all of an axis.
const maxJam = 16

// A jam is a short axis whose points one team takes together, because their reductions load the same elements:
// the few vectors that meet one matrix, or the three components of a force.
type jam struct {
	// axis is -1, and points 1, if there is none.
	axis, points int
	others       []ir.Range
}

func (p *part) jam() jam {
	s, reductions := p.Target.Spec, flow.Reductions(p.exprs()...)
	for axis, r := range slices.Backward(p.axes) {
		others := slices.Delete(slices.Clone(p.axes), axis, axis+1)
		points, fixed := s.Fixed(p.axes[axis : axis+1])
		if !fixed || points < 2 || points > maxJam || p.nest.HasInner() || p.resident > 0 ||
			s.Within(others, lineLanes) || flow.Size(p.exprs()...)*points > unrollSize {
			continue
		}
		shares := slices.ContainsFunc(reductions, func(e *ir.Expr) bool {
			bounds := slices.ContainsFunc(e.Args[2:], func(bound *ir.Expr) bool { return bound.Uses(r.Index) })
			return !bounds && e.Uses(r.Index) && slices.ContainsFunc(flow.Loads(e.Args[:2]...), func(load *ir.Expr) bool {
				return load.UsesAny(e.Bound) && !load.Uses(r.Index)
			})
		})
		if shares {
			return jam{axis, points, others}
		}
	}
	return jam{-1, 1, p.axes}
}

// jammed returns the sites of the flat'th run of width points along the jam's other axes, for each point of its own.
func (p *part) jammed(j jam, flat *ir.Expr, width int) []site {
	run, valid := p.Below("point", flat, p.Quo(p.Product(ir.Extents(j.others)...), p.Int(int64(width))))
	var sites []site
	for point := range j.points {
		for _, s := range p.sites(p.Run(run, valid, width), j.others) {
			if j.axis >= 0 {
				s.coords = slices.Insert(s.coords, j.axis, p.Int(int64(point)))
			}
			sites = append(sites, s)
		}
	}
	return sites
}

// together has a team run the reductions of all its sites in one loop. Its first lane writes the results.
func (p *part) together(sites []site, team lower.Team) {
	var exprs []*ir.Expr
	atEach := p.conditioned(p.members...)
	for i, s := range sites {
		exprs = append(exprs, p.At(p.axes, s.coords).All(atEach)...)
		sites[i].valid = p.And(s.valid, p.Eq(team.Lane, p.Int(0)))
	}
	p.Prepared(exprs, team, func() { p.emit(p.members, p.axes, sites) })
}
