package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/runtime/plan"
)

// A tiling is the shape of an item: a run of the last axis, for a block of the axis across or for one point of each other axis.
type tiling struct {
	across int // -1 for none
	// height is the length of the block. A nil width means that the points of the only axis are the items.
	height int
	width  *ir.Expr
}

// The shapes of tiles. Each keeps what it revisits within a level 2 cache.
const (
	mapWidth                    = 4096
	loopWidth                   = 16 // of points that have loops of their own
	columnsWidth                = 1024
	productHeight, productWidth = 16, 256
	transposeSide               = 128
)

// gridRank leaves out a last axis too short to be worth a loop of its own, and axes whose points an i32 cannot count.
func (p *phase) gridRank() int {
	axes := p.nest.Axes
	stored := slices.ContainsFunc(p.members, func(m *flow.Node) bool { return m.Kind == flow.Define || m.Kind == flow.Scan })
	switch {
	case len(axes) < 2:
	case !stored && !p.Target.Flattens(axes, p.members.exprs()...):
		return 1
	case p.nest.Pattern == flow.NoPattern && !p.nest.HasInner() && p.Target.Within(axes[len(axes)-1:], leastWindow-1):
		return len(axes) - 1
	}
	return len(axes)
}

func (p *phase) chooseTiling() tiling {
	last := len(p.grid) - 1
	t := tiling{across: -1, height: 1, width: p.Int(mapWidth)}
	columns := len(p.columnsIn(p.members, p.grid)) > 0
	if products := fuse.Contractions(p.Target.Spec, p.nest.Axes, p.nest.Exprs()); len(products) > 0 {
		rows := products[0].Rows
		t.across = slices.IndexFunc(p.grid[:last], func(r ir.Range) bool { return r.Index == rows[len(rows)-1].Index })
	}
	switch scan := p.members.first(flow.Scan); {
	case scan != nil:
		if t = (tiling{-1, 1, p.Max(p.Resolve(scan.Chunks.Size), p.Int(1))}); scan.Chunks.Across {
			t.across, t.height = last-1, columnsWidth
		}
	case t.across >= 0 && columns:
		t.height, t.width = productHeight, p.Int(productWidth)
	case t.across >= 0:
		t.height, t.width = productHeight, p.Int(loopWidth)
	case columns:
		t.width = p.Int(columnsWidth)
	case p.nest.Transposed != nil && len(p.grid) == len(p.nest.Axes):
		t = tiling{p.nest.Across, transposeSide, p.Int(transposeSide)}
	case last == 0:
		t.width = nil
	case p.nest.Pattern != flow.NoPattern || p.nest.HasInner() || hasLoops(p.members.exprs()...):
		t.width = p.Int(loopWidth)
	}
	return t
}

// counts returns the number of tiles along each axis of the grid.
func (p *phase) counts(t tiling) []*ir.Expr {
	counts := make([]*ir.Expr, len(p.grid))
	for i := range p.grid {
		switch counts[i] = p.Points(p.grid[i : i+1]); {
		case i == t.across:
			counts[i] = p.CeilQuo(counts[i], p.Int(int64(t.height)))
		case i == len(p.grid)-1 && t.width != nil:
			counts[i] = p.CeilQuo(counts[i], t.width)
		}
	}
	return counts
}

// schedule builds the phase, and returns how many items it has and what one costs.
func (p *phase) schedule() plan.Loops {
	var t tiling
	if len(p.grid) > 0 {
		t = p.chooseTiling()
	}
	tiles, cost := p.Product(p.counts(t)...), p.tileCost(t)
	items, total := tiles, p.members.first(flow.Total)
	if total != nil {
		items = p.Resolve(total.Out.Shape[0])
		cost = hostOp(plan.OpMul, cost, p.host(p.CeilQuo(tiles, items)))
	}
	share, count := interval{p.Int(0), items}, plan.Const(1)
	if p.scatter.mode != serial && !items.IsInt(1) {
		share, count = interval{p.input("first", kir.First), p.input("last", kir.Last)}, p.host(items)
	}
	p.If(p.Running(), func() {
		report := p.openFaults()
		p.hoist(p.members.exprs())
		p.members = p.cacheOperands(p.members)
		merge := p.openScatters()
		if total == nil {
			p.tiles(t, share)
		} else {
			p.parts(t, share, items)
		}
		merge()
		report()
	})
	return plan.Loops{Items: hostOp(plan.OpMul, count, p.scatter.chosen), Cost: cost, Polls: true}
}

// parts computes some of the count partial results of the nest's totals, each from a run of tiles.
func (p *phase) parts(t tiling, share interval, count *ir.Expr) {
	tiles := p.Product(p.counts(t)...)
	// The first parts take one tile more each.
	least, spare := p.Quo(tiles, count), p.Rest(tiles, count)
	start := func(part *ir.Expr) *ir.Expr { return p.Add(p.Mul(part, least), p.Min(part, spare)) }
	p.each("part", share, count, func(part *ir.Expr) {
		finish := p.openTotals()
		p.tiles(t, interval{start(part), start(p.Plus(part, 1))})
		finish(part)
	})
}

func (p *phase) input(name string, source kir.Source) *ir.Expr {
	v := p.Local(name, plan.I32)
	p.Kernel.Inputs = append(p.Kernel.Inputs, kir.Input{Var: v.Var, Source: source})
	return v
}

// tiles visits the points of the tiles with the given numbers.
func (p *phase) tiles(t tiling, share interval) {
	last := len(p.grid) - 1
	if last >= 0 && t.width == nil {
		p.row(p.members, share, true)
		return
	}
	counts := p.counts(t)
	p.each("tile", share, p.Product(counts...), func(number *ir.Expr) {
		if last < 0 {
			p.point(p.members)
			return
		}
		coords, area := p.Unflatten(number, counts), tile{tiling: t}
		var fixed []ir.Range
		var values []*ir.Expr
		for i, axis := range p.grid {
			switch {
			case i == t.across:
				area.rows = p.piece(coords[i], p.Int(int64(t.height)), axis.Hi)
			case i == last:
				area.columns = p.piece(coords[i], t.width, axis.Hi)
			default:
				fixed, values = append(fixed, axis), append(values, p.Within(axis.Index.Name, coords[i], p.Int(0), axis.Hi, p.Bool(true)))
			}
		}
		p.splitInterior(fixed, values, func(ms members, interior bool) {
			if ms.first(flow.Scan) != nil {
				p.scanTile(ms, area, coords[last], interior)
				return
			}
			ms = p.stageTransposed(p.stageColumns(ms, area), area)
			p.eachRow(area, func(at func(*ir.Expr) *ir.Expr, _ *ir.Expr) { p.row(ms.rewritten(at), area.columns, interior) })
		})
	})
}

// piece returns the nth run of at most size indexes below extent.
func (p *phase) piece(n, size, extent *ir.Expr) interval {
	if p.AtMost(extent, size) {
		return interval{p.Int(0), extent}
	}
	lo := p.Within("start", p.Mul(n, size), p.Int(0), extent, p.Bool(true))
	if p.Rest(p.Max(extent, p.Int(0)), size).IsInt(0) {
		return interval{lo, p.Add(lo, size)}
	}
	return interval{lo, p.Add(lo, p.Min(p.Sub(extent, lo), size))}
}

// splitInterior calls body with the members at the given coordinates of the outer axes.
// Where some load can leave its buffer along them it does so twice, and the first copy knows that none does.
func (p *phase) splitInterior(axes []ir.Range, coords []*ir.Expr, body func(ms members, interior bool)) {
	inside, bounds := p.Bool(true), make([]interval, len(axes))
	for i, axis := range axes {
		bounds[i] = p.interior(axis, p.members.exprs())
		inside = p.And(inside, p.Apply(ir.OpLe, bounds[i].lo, coords[i]), p.Apply(ir.OpLt, coords[i], bounds[i].hi))
	}
	at := func(coords []*ir.Expr) members { return p.members.rewritten(p.At(axes, coords).Apply) }
	if inside.IsBool(true) {
		body(at(coords), true)
		return
	}
	p.IfElse(inside, func() {
		known := make([]*ir.Expr, len(axes))
		for i, axis := range axes {
			known[i] = p.Within(axis.Index.Name, coords[i], bounds[i].lo, bounds[i].hi, p.Bool(true))
		}
		body(at(known), true)
	}, func() { body(at(coords), false) })
}

// row visits a run of points along the last axis of the grid.
func (p *phase) row(ms members, run interval, peel bool) {
	axis := p.grid[len(p.grid)-1]
	p.sweep(loop{axis: axis, run: run, exprs: ms.exprs(), whole: !peel}, func(at []*ir.Expr) {
		p.point(ms.rewritten(p.at(axis, at[0])))
	})
}
