package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// A transposer reads a tile along one axis into shared memory, and visits it along the other.
// If its rows are peeled, each starts at the column where its memory starts a sector, so the tile has more columns than are visited.
type transposer struct {
	*nestEmitter
	schedule.Transpose
	grid grid
	// loads are read through tiles, whose rows have so many columns and are a pitch apart.
	loads []*ir.Expr
	tiles []*kir.Memory
	// lead is how many of the columns are before the tile's own first.
	columns, lead, pitch int
	// These locate the tile in hand.
	batch    []*ir.Expr
	row, col *ir.Expr
}

func (p *nestEmitter) transpose(s schedule.Transpose) tiling {
	across, last, side := p.Nest.Across, len(p.axes)-1, s.Side
	t := &transposer{nestEmitter: p, Transpose: s, loads: p.ResolveAll(p.Nest.Transposed), columns: side}
	t.grid = grid{slices.Concat(p.axes[:across], p.axes[across+1:last]), p.axes[across : across+1], p.axes[last:], side, side}
	span := t.grid
	if t.isPeeled() {
		t.columns, t.lead = side+schedule.SectorElements-1, schedule.SectorElements-target.Vector
		span.cols = []ir.Range{{Index: p.axes[last].Index, Lo: p.Int(0), Hi: p.Plus(p.axes[last].Hi, t.lead)}}
	}
	// An odd pitch puts a column in all the banks.
	t.pitch = t.columns | 1
	p.setAside(t.loads...)
	for _, load := range t.loads {
		t.tiles = append(t.tiles, p.Shared(load.Buffer.Name, load.Type, p.Int(int64(side*t.pitch))))
	}
	down, along, count := p.gridTiles(span)
	return tiling{count, func(tile *ir.Expr) {
		t.batch, t.row, t.col = p.locate(t.grid, tile, down, along)
		t.visit()
	}}
}

func (t *transposer) isPeeled() bool { return t.Peel.Start != nil }

func (t *transposer) visit() {
	writes := t.read()
	instances, places := t.points()
	var exprs []*ir.Expr
	for _, s := range instances {
		exprs = append(exprs, t.At(t.axes, s.coords).All(t.exprs())...)
	}
	// The other loads travel with those of the tiles.
	t.Preload(exprs, t.Alone())
	for n, memory := range t.tiles {
		t.Store(memory, writes[n])
	}
	t.Barrier()
	for i, place := range places {
		for _, memory := range t.tiles {
			instances[i].fills = append(instances[i].fills, t.Get(memory, place))
		}
	}
	t.emit(t.members, t.axes, instances)
	if t.isPeeled() {
		t.If(t.Eq(t.col, t.Int(0)), t.visitEnds)
	}
	t.endTile()
}

// lines calls visit with each of count lines of a tile in which the invocation has a part, and the part's number. Neighbouring
// invocations take neighbouring parts: runs, if the line has them, or else single points.
func (t *transposer) lines(count int, extent *ir.Expr, visit func(line, part *ir.Expr, width int)) {
	width := 1
	if t.isPeeled() || t.MultipleOf(extent, target.Vector) {
		width = target.Vector
	}
	lanes := t.Int(int64(t.Side / width))
	for first := 0; first < count; first += t.Greatest(t.size) * width / t.Side {
		visit(t.Plus(t.Quo(t.invocation, lanes), first), t.Rest(t.invocation, lanes), width)
	}
}

// part returns the points of a part of a line that starts at first.
func (t *transposer) part(name string, first, part, extent *ir.Expr, width int) []lower.Point {
	if width == 1 {
		index, valid := t.Below(name, t.Add(first, part), extent)
		return []lower.Point{{Index: index, Valid: valid}}
	}
	return t.run4(name, t.Add(t.Quo(first, t.Int(target.Vector)), part), extent)
}

// read returns what the invocation adds to each tile.
func (t *transposer) read() [][]lower.Write {
	writes, height := make([][]lower.Write, len(t.loads)), t.grid.rows[0].Hi
	t.lines(t.columns, height, func(line, part *ir.Expr, width int) {
		inTile := t.Less(line, t.Int(int64(t.columns)))
		var j *ir.Expr
		if at, width := t.Plus(t.Add(t.col, line), -t.lead), t.grid.cols[0].Hi; t.isPeeled() {
			j = t.Ranged("j", at, t.Int(0), width, t.And(inTile, t.Inside(at, width)))
		} else {
			j, _ = t.Below("j", at, width)
		}
		add := func(i, offset, valid *ir.Expr) {
			for n, load := range t.loads {
				value := t.Eval(t.At(t.axes, t.coords(t.grid, t.batch, i, j)).Apply(load)).X
				writes[n] = append(writes[n], lower.Write{Index: t.Add(t.Times(offset, t.pitch), line), Value: value, If: t.And(inTile, valid)})
			}
		}
		if width == 1 || t.MultipleOf(height, width) {
			for c, point := range t.part("i", t.row, part, height, width) {
				add(point.Index, t.Plus(t.Times(part, width), c), t.Bool(true))
			}
			return
		}
		run := t.Add(t.Quo(t.row, t.Int(target.Vector)), part)
		for _, point := range t.OverlappedRun(run, height, t.Less(t.Times(run, width), height)) {
			add(point.Index, t.Sub(point.Index, t.row), point.Valid)
		}
	})
	return writes
}

// points returns the instances that the invocation visits, and their places in a tile.
func (t *transposer) points() (instances []instance, places []*ir.Expr) {
	t.lines(t.Side, t.grid.cols[0].Hi, func(line, part *ir.Expr, width int) {
		i, inside := t.Below("i", t.Add(t.row, line), t.grid.rows[0].Hi)
		place := t.Add(t.Times(line, t.pitch), t.Times(part, width))
		var points []lower.Point
		if t.isPeeled() {
			row := t.peeled(i)
			lag := row.Lag(schedule.SectorElements)
			run := t.Sub(t.Add(t.Quo(t.col, t.Int(target.Vector)), part), lag)
			points, place = row.Run(run, t.Inside(run, row.Runs)), t.Add(place, t.Sub(t.Plus(row.Head, t.lead), t.Times(lag, target.Vector)))
		} else {
			points = t.part("j", t.col, part, t.grid.cols[0].Hi, width)
		}
		for c, point := range points {
			instances = append(instances, instance{coords: t.coords(t.grid, t.batch, i, point.Index), valid: t.And(inside, point.Valid)})
			places = append(places, t.Plus(place, c))
		}
	})
	return instances, places
}

func (t *transposer) peeled(i *ir.Expr) *lower.PeeledRow {
	return t.peeledRow(t.Peel, t.axes, t.coords(t.grid, t.batch, i, nil))
}

// visitEnds visits the points that the tile's rows have in no run, straight from memory.
func (t *transposer) visitEnds() {
	ends := t.Int(schedule.PeeledEnds)
	t.spread(t.Times(ends, t.Side), func(n *ir.Expr) {
		i, inside := t.Below("i", t.Add(t.row, t.Quo(n, ends)), t.grid.rows[0].Hi)
		end := t.peeled(i).End(t.Rest(n, ends))
		s := instance{coords: t.coords(t.grid, t.batch, i, end.Index), valid: t.And(inside, end.Valid)}
		for _, load := range t.loads {
			s.fills = append(s.fills, t.Eval(t.at(s, load)).X)
		}
		t.emit(t.members, t.axes, []instance{s})
	})
}
