package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// maps gives each invocation a few runs of neighbouring points.
func (p *part) maps(m schedule.Map) tiling {
	count, perTile := p.Points(p.axes), p.Times(p.size, m.Vector*m.Unroll)
	tiles := p.CeilQuo(count, perTile)
	return tiling{tiles, func(tile *ir.Expr) {
		if m.Backward {
			tile = p.Ranged("tile", p.Sub(p.Plus(tiles, -1), tile), p.Int(0), tiles, p.Bool(true))
		}
		first := p.Times(tile, m.Unroll)
		if m.Unroll <= 2 {
			p.mapRuns(first, m, false)
			p.mapTail(p.Eq(tile, p.Plus(tiles, -1)), m)
			return
		}
		// Drivers move a load into the branch that uses it, so many are in flight only in code without tests.
		p.IfElse(p.Less(tile, p.Quo(count, perTile)), func() { p.mapRuns(first, m, true) }, func() {
			p.For("run", p.Upto(p.Int(int64(m.Unroll))), func(u *ir.Expr) {
				p.mapRuns(p.Add(first, u), schedule.Map{Vector: m.Vector, Unroll: 1}, false)
			})
			p.mapTail(p.Bool(true), m)
		})
	}}
}

// mapRuns has each invocation visit m.Unroll runs, a workgroup's worth apart, from its first'th on. If whole, all are inside the nest.
func (p *part) mapRuns(first *ir.Expr, m schedule.Map, whole bool) {
	var points []lower.Point
	for u := range m.Unroll {
		run, valid := p.Add(p.Mul(p.Plus(first, u), p.size), p.invocation), p.Bool(true)
		if runs := p.runs(m.Vector); whole && !p.Less(run, runs).IsBool(true) {
			run = p.Ranged("point", run, p.Int(0), runs, valid)
		} else {
			run, valid = p.below(run, m.Vector)
		}
		points = append(points, p.Run(run, valid, m.Vector)...)
	}
	p.emit(p.members, p.axes, p.sites(points, p.axes))
}

// mapTail has the last tile visit the points after the last whole run.
func (p *part) mapTail(isLast *ir.Expr, m schedule.Map) {
	count := p.Points(p.axes)
	left := p.Rest(count, p.Int(int64(m.Vector)))
	p.If(p.And(p.Less(p.Int(0), left), isLast), func() {
		p.For("left", lower.Span{Lo: p.invocation, Hi: left, Step: p.size, Most: m.Vector}, func(i *ir.Expr) {
			point := lower.Point{Index: p.position(p.Add(p.Sub(count, left), i)), Valid: p.Bool(true)}
			p.emit(p.members, p.axes, p.sites([]lower.Point{point}, p.axes))
		})
	})
}
