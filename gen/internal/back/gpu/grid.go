package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A grid cuts ranges into tiles along two groups of them, and takes the others one point at a time.
type grid struct {
	batch, rows, cols []ir.Range
	height, width     int
}

func (p *nestEmitter) gridTiles(g grid) (down, across, all *ir.Expr) {
	down, across = p.CeilQuo(p.Points(g.rows), p.Int(int64(g.height))), p.CeilQuo(p.Points(g.cols), p.Int(int64(g.width)))
	return down, across, p.Product(p.Points(g.batch), down, across)
}

// locate returns a tile's batch coordinates, and its first row and column.
func (p *nestEmitter) locate(g grid, tile, down, across *ir.Expr) (batch []*ir.Expr, row, col *ir.Expr) {
	extents := ir.Extents(g.batch)
	at := p.Unflatten(tile, []*ir.Expr{p.Product(extents...), down, across})
	batch = p.Unflatten(p.Ranged("batch", at[0], p.Int(0), p.Product(extents...), p.Bool(true)), extents)
	return batch, p.Times(at[1], g.height), p.Times(at[2], g.width)
}

// coords puts the coordinates of a grid's groups in the order of the nest's axes. The flat position of an absent group is nil.
func (p *nestEmitter) coords(g grid, batch []*ir.Expr, row, col *ir.Expr) []*ir.Expr {
	coords := p.Vars(p.axes)
	place := func(ranges []ir.Range, values []*ir.Expr) {
		for i, r := range ranges {
			coords[slices.Index(ir.Indexes(p.axes), r.Index)] = values[i]
		}
	}
	if place(g.batch, batch); row != nil {
		place(g.rows, p.Unflatten(row, ir.Extents(g.rows)))
	}
	if col != nil {
		place(g.cols, p.Unflatten(col, ir.Extents(g.cols)))
	}
	return coords
}
