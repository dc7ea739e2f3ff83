package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A grid cuts ranges into tiles along two groups of them, and takes the others one point at a time.
type grid struct {
	batch, rows, cols []ir.Range
	height, width     int
}

func (p *part) gridTiles(g grid) (down, across, all *ir.Expr) {
	down, across = p.CeilQuo(p.Points(g.rows), p.Int(int64(g.height))), p.CeilQuo(p.Points(g.cols), p.Int(int64(g.width)))
	return down, across, p.Product(p.Points(g.batch), down, across)
}

// locate returns a tile's batch coordinates, and its first row and column.
func (p *part) locate(g grid, tile, down, across *ir.Expr) (batch []*ir.Expr, row, col *ir.Expr) {
	extents := ir.Extents(g.batch)
	at := p.Unflatten(tile, []*ir.Expr{p.Product(extents...), down, across})
	batch = p.Unflatten(p.Within("batch", at[0], p.Int(0), p.Product(extents...), p.Bool(true)), extents)
	return batch, p.Times(at[1], g.height), p.Times(at[2], g.width)
}

// coords puts the coordinates of a grid's groups in the order of the nest's axes. The flat position of an absent group is nil.
func (p *part) coords(g grid, batch []*ir.Expr, row, col *ir.Expr) []*ir.Expr {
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

// line returns the points that lane takes among lanes in a tile's row: a run if the extent allows it, else single points a stride apart.
func (p *part) line(name string, first, lane *ir.Expr, lanes int, extent *ir.Expr) (points []lower.Point, offsets []*ir.Expr) {
	if p.MultipleOf(extent, lower.Vector) {
		points = p.run4(name, p.Add(p.Quo(first, p.Int(lower.Vector)), lane), extent)
	}
	for c := range lower.Vector {
		if len(points) == lower.Vector {
			offsets = append(offsets, p.Plus(p.Times(lane, lower.Vector), c))
			continue
		}
		offsets = append(offsets, p.Plus(lane, c*lanes))
		index, valid := p.Below(name, p.Add(first, offsets[c]), extent)
		points = append(points, lower.Point{Index: index, Valid: valid})
	}
	return points, offsets
}

// transpose reads a square tile along one axis into shared memory, and visits it along the other.
func (p *part) transpose() tiling {
	const side = 32
	across, last := p.nest.Across, len(p.axes)-1
	g := grid{slices.Concat(p.axes[:across], p.axes[across+1:last]), p.axes[across : across+1], p.axes[last:], side, side}
	loads := p.ResolveAll(p.nest.Transposed)
	p.punch(loads...)
	var tiles []*kir.Memory
	for _, load := range loads {
		// One spare element in each row puts a column in all the banks.
		tiles = append(tiles, p.Shared(load.Buffer.Name, load.Type, p.Int(int64(side*(side+1)))))
	}
	lanes := side / lower.Vector
	step := usualInvocations / lanes
	down, along, count := p.gridTiles(g)
	return tiling{count, func(tile *ir.Expr) {
		batch, row, col := p.locate(g, tile, down, along)
		lane, line := p.Rest(p.invocation, p.Int(int64(lanes))), p.Quo(p.invocation, p.Int(int64(lanes)))
		writes := make([][]lower.Write, len(loads))
		for first := 0; first < side; first += step {
			j, _ := p.Below("j", p.Add(col, p.Plus(line, first)), g.cols[0].Hi)
			points, offsets := p.line("i", row, lane, lanes, g.rows[0].Hi)
			for c, point := range points {
				for n, load := range loads {
					value := p.Eval(p.At(p.axes, p.coords(g, batch, point.Index, j)).Apply(load)).X
					writes[n] = append(writes[n], lower.Write{Index: p.Add(p.Times(offsets[c], side+1), p.Plus(line, first)), Value: value, If: p.Bool(true)})
				}
			}
		}
		var sites []site
		var places, exprs []*ir.Expr
		for first := 0; first < side; first += step {
			i, inside := p.Below("i", p.Add(row, p.Plus(line, first)), g.rows[0].Hi)
			points, offsets := p.line("j", col, lane, lanes, g.cols[0].Hi)
			for c, point := range points {
				s := site{coords: p.coords(g, batch, i, point.Index), valid: p.And(inside, point.Valid)}
				sites, places = append(sites, s), append(places, p.Add(p.Times(p.Plus(line, first), side+1), offsets[c]))
				exprs = append(exprs, p.At(p.axes, s.coords).All(p.exprs())...)
			}
		}
		// The other loads travel with those of the tiles.
		p.Preload(exprs, p.Alone())
		for n, memory := range tiles {
			p.Store(memory, writes[n])
		}
		p.Barrier()
		for i, place := range places {
			for _, memory := range tiles {
				sites[i].fills = append(sites[i].fills, p.Read(memory, place, 1)...)
			}
		}
		if p.emit(p.members, p.axes, sites); p.groups != p.count {
			p.Barrier()
		}
	}}
}
