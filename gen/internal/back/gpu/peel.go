package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// peeledRow cuts the row at some coordinates of axes.
func (p *nestEmitter) peeledRow(peel schedule.Peel, axes []ir.Range, coords []*ir.Expr) *lower.PeeledRow {
	start := p.Eval(p.At(axes, coords).Apply(peel.Start)).X
	// As an address, it has the form in which accesses will have it.
	return p.PeelRow(p.Flatten([]*ir.Expr{start}, []*ir.Expr{peel.Length}), peel.Length)
}

// inRow returns the instances at points of the row that has the given coordinates.
func inRow(row []*ir.Expr, points ...lower.Point) []instance {
	instances := make([]instance, len(points))
	for i, point := range points {
		instances[i] = instance{coords: append(slices.Clip(row), point.Index), valid: point.Valid}
	}
	return instances
}

// peeledMaps gives each invocation a few runs, each of which lies in one row. The tiles after those have the rows' ends.
func (p *nestEmitter) peeledMaps(m schedule.Map) tiling {
	outer := p.axes[:len(p.axes)-1]
	// slot returns the row of a flat position among so many slots in each, and the slot.
	slot := func(flat, perRow *ir.Expr) (coords []*ir.Expr, row *lower.PeeledRow, n, valid *ir.Expr) {
		extents := ir.Extents(outer)
		number, valid := p.Below("row", p.Quo(flat, perRow), p.Product(extents...))
		coords = p.Unflatten(number, extents)
		return coords, p.peeledRow(m.Peel, outer, coords), p.Rest(flat, perRow), valid
	}
	runs, ends := p.Max(p.Quo(m.Peel.Length, p.Int(target.Vector)), p.Int(1)), p.Int(schedule.PeeledEnds)
	runTiles := p.CeilQuo(p.Mul(p.Points(outer), runs), p.Times(p.size, m.Unroll))
	tiles := p.Add(runTiles, p.CeilQuo(p.Points(outer), p.Quo(p.size, ends)))
	return tiling{tiles, func(tile *ir.Expr) {
		if m.Backward {
			tile = p.Ranged("tile", p.Sub(p.Plus(tiles, -1), tile), p.Int(0), tiles, p.Bool(true))
		}
		p.IfElse(p.Less(tile, runTiles), func() {
			var instances []instance
			for u := range m.Unroll {
				coords, row, run, valid := slot(p.Add(p.Mul(p.Plus(p.Times(tile, m.Unroll), u), p.size), p.invocation), runs)
				instances = append(instances, inRow(coords, row.Run(run, p.And(valid, p.Less(run, row.Runs)))...)...)
			}
			p.emit(p.members, p.axes, instances)
		}, func() {
			tile := p.Ranged("tile", p.Sub(tile, runTiles), p.Int(0), tiles, p.Bool(true))
			coords, row, n, valid := slot(p.Add(p.Mul(tile, p.size), p.invocation), ends)
			end := row.End(n)
			end.Valid = p.And(valid, end.Valid)
			p.emit(p.members, p.axes, inRow(coords, end))
		})
	}}
}

// overlapped returns the jam's other axes, with the last in runs.
func (p *nestEmitter) overlapped(j schedule.Jam) []ir.Range {
	axes := slices.Clone(j.Others(p.axes))
	last := &axes[len(axes)-1]
	last.Hi = p.CeilQuo(last.Hi, p.Int(target.Vector))
	return axes
}

// overlappedRun returns the instances of the flat'th run along the jam's other axes.
func (p *nestEmitter) overlappedRun(j schedule.Jam, flat *ir.Expr) []instance {
	extents := ir.Extents(p.overlapped(j))
	run, valid := p.Below("point", flat, p.Product(extents...))
	coords, last := p.Unflatten(run, extents), len(extents)-1
	return inRow(coords[:last], p.OverlappedRun(coords[last], p.axes[len(p.axes)-1].Hi, valid)...)
}
