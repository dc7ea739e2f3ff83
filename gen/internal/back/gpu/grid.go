package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// A grid cuts ranges into tiles along two groups of them, and takes the others one point at a time.
type grid struct {
	batch, rows, cols []ir.Range
	height, width     int
}

// takeContractions gives each of the nest's contractions a placeholder, and returns them with the grid that they share.
func (p *nestEmitter) takeContractions(height, width int) ([]analysis.Contraction, grid) {
	all := p.Target.Contractions(p.axes, p.exprs())
	var reductions []*ir.Expr
	for _, c := range all {
		reductions = append(reductions, c.Reduction)
	}
	p.setAside(reductions...)
	return all, grid{all[0].Batch, all[0].Rows, all[0].Cols, height, width}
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

// bandTiles is the height of the bands in which tiles that run at the same time share their operands in the cache.
const bandTiles = 16

// inBands returns the row and the column of the n'th tile, counting down the columns of one band after another.
func (p *nestEmitter) inBands(n, down, across *ir.Expr) (row, col *ir.Expr) {
	full, height := p.Times(across, bandTiles), p.Int(bandTiles)
	first, rest := p.Times(p.Quo(n, full), bandTiles), p.Rest(n, full)
	if p.Greatest(down) <= bandTiles {
		first, rest, height = p.Int(0), n, down
	} else if !p.MultipleOf(down, bandTiles) {
		height = p.Between(p.Sub(down, first), 1, bandTiles)
	}
	row = p.Ranged("down", p.Add(first, p.Rest(rest, height)), p.Int(0), down, p.Bool(true))
	return row, p.Ranged("across", p.Quo(rest, height), p.Int(0), across, p.Bool(true))
}

// locateInBands is locate for tiles that are numbered in bands.
func (p *nestEmitter) locateInBands(g grid, tile, down, across *ir.Expr) (batch []*ir.Expr, row, col *ir.Expr) {
	batch, _, _ = p.locate(g, tile, down, across)
	row, col = p.inBands(p.Rest(tile, p.Mul(down, across)), down, across)
	return batch, p.Times(row, g.height), p.Times(col, g.width)
}

// emitRun evaluates the members at the run'th run of a row of a grid. Each placeholder has its values there in fills.
func (p *nestEmitter) emitRun(g grid, batch []*ir.Expr, row, run *ir.Expr, fills [][]*ir.Expr) {
	i, inside := p.Below("i", row, p.Product(ir.Extents(g.rows)...))
	var instances []instance
	for c, point := range p.run4("j", run, p.Product(ir.Extents(g.cols)...)) {
		s := instance{coords: p.coords(g, batch, i, point.Index), valid: p.And(inside, point.Valid)}
		for _, values := range fills {
			s.fills = append(s.fills, values[c])
		}
		instances = append(instances, s)
	}
	p.emit(p.members, p.axes, instances)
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
