package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// line returns the points that lane takes among lanes in a tile's row: a run if the extent allows it, else single points a stride apart.
func (p *nestEmitter) line(name string, first, lane *ir.Expr, lanes int, extent *ir.Expr) (points []lower.Point, offsets []*ir.Expr) {
	if p.MultipleOf(extent, target.Vector) {
		points = p.run4(name, p.Add(p.Quo(first, p.Int(target.Vector)), lane), extent)
	}
	for c := range target.Vector {
		if len(points) == target.Vector {
			offsets = append(offsets, p.Plus(p.Times(lane, target.Vector), c))
			continue
		}
		offsets = append(offsets, p.Plus(lane, c*lanes))
		index, valid := p.Below(name, p.Add(first, offsets[c]), extent)
		points = append(points, lower.Point{Index: index, Valid: valid})
	}
	return points, offsets
}

// transpose reads a square tile along one axis into shared memory, and visits it along the other.
func (p *nestEmitter) transpose(t schedule.Transpose) tiling {
	side := t.Side
	across, last := p.Nest.Across, len(p.axes)-1
	g := grid{slices.Concat(p.axes[:across], p.axes[across+1:last]), p.axes[across : across+1], p.axes[last:], side, side}
	loads := p.ResolveAll(p.Nest.Transposed)
	p.setAside(loads...)
	var tiles []*kir.Memory
	for _, load := range loads {
		// One spare element in each row puts a column in all the banks.
		tiles = append(tiles, p.Shared(load.Buffer.Name, load.Type, p.Int(int64(side*(side+1)))))
	}
	lanes := side / target.Vector
	step := p.Greatest(p.size) / lanes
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
		var instances []instance
		var places, exprs []*ir.Expr
		for first := 0; first < side; first += step {
			i, inside := p.Below("i", p.Add(row, p.Plus(line, first)), g.rows[0].Hi)
			points, offsets := p.line("j", col, lane, lanes, g.cols[0].Hi)
			for c, point := range points {
				s := instance{coords: p.coords(g, batch, i, point.Index), valid: p.And(inside, point.Valid)}
				instances, places = append(instances, s), append(places, p.Add(p.Times(p.Plus(line, first), side+1), offsets[c]))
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
				instances[i].fills = append(instances[i].fills, p.Read(memory, place, 1)...)
			}
		}
		p.emit(p.members, p.axes, instances)
		p.endTile()
	}}
}
