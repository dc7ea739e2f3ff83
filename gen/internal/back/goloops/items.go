package goloops

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/runtime/plan"
)

// counts returns the number of tiles along each axis of the grid.
func (p *phase) counts(t schedule.Tile) []*ir.Expr {
	if p.Nest.Along() != nil {
		return p.alongCounts()
	}
	counts := make([]*ir.Expr, len(p.grid))
	for i := range p.grid {
		switch counts[i] = p.Points(p.grid[i : i+1]); {
		case i == t.Across:
			counts[i] = p.CeilQuo(counts[i], p.Int(int64(t.Height)))
		case i == len(p.grid)-1 && t.Width != nil:
			counts[i] = p.CeilQuo(counts[i], t.Width)
		}
	}
	return counts
}

// emit builds the phase, and returns how many items it has and what one costs.
func (p *phase) emit() plan.Loops {
	t := p.Tile
	items, total := p.Product(p.counts(t)...), p.members.first(flow.Total)
	if total != nil {
		items = p.Resolve(total.Out.Shape[0])
	}
	share, count := interval{p.Int(0), items}, plan.Const(1)
	if p.Scatter != schedule.OneGoroutine && !items.IsInt(1) {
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
	cost := work.PerItem(p.Target.Spec, p.Target.Dispatch, p.Nest, count)
	return plan.Loops{Items: layout.Chain(plan.OpMul, count, p.host(p.Chosen)), Cost: cost, Polls: true}
}

// parts computes some of the count partial results of the nest's totals, each from a run of tiles.
func (p *phase) parts(t schedule.Tile, share interval, count *ir.Expr) {
	tiles := p.Product(p.counts(t)...)
	// The first parts take one tile more each.
	least, spare := p.Quo(tiles, count), p.Rest(tiles, count)
	start := func(part *ir.Expr) *ir.Expr { return p.Add(p.Mul(part, least), p.Min(part, spare)) }
	p.each("part", share, count, func(part *ir.Expr) {
		settled, finish := p.openTotals()
		p.tilesUntil(settled, t, interval{start(part), start(p.Plus(part, 1))})
		finish(part)
	})
}

// searchBlock is the number of points between two tests of whether a search has ended. A test at each would cost a loop its windows.
const searchBlock = 256

// tilesUntil is tiles for a share that need not be finished once settled, if that is not nil, holds.
func (p *phase) tilesUntil(settled func() *ir.Expr, t schedule.Tile, share interval) {
	if settled == nil {
		p.tiles(t, share)
		return
	}
	step := p.Int(1)
	if t.Width == nil {
		step = p.Int(searchBlock)
	}
	blocks := p.Upto(p.CeilQuo(p.Max(p.Sub(share.hi, share.lo), p.Int(0)), step))
	blocks.Until = settled
	p.For("block", blocks, func(n *ir.Expr) {
		lo := p.Add(share.lo, p.Mul(n, step))
		p.tiles(t, interval{lo, p.Add(lo, p.Min(p.Sub(share.hi, lo), step))})
	})
}

func (p *phase) input(name string, source kir.Source) *ir.Expr {
	v := p.Local(name, plan.I32)
	p.Kernel.Inputs = append(p.Kernel.Inputs, kir.Input{Var: v.Var, Source: source})
	return v
}

// tiles visits the points of the tiles with the given numbers.
func (p *phase) tiles(t schedule.Tile, share interval) {
	if p.Nest.Along() != nil {
		p.along(share)
		return
	}
	last := len(p.grid) - 1
	if last >= 0 && t.Width == nil {
		p.row(p.members, share, true)
		return
	}
	counts := p.counts(t)
	p.each("tile", share, p.Product(counts...), func(number *ir.Expr) {
		if last < 0 {
			p.point(p.members)
			return
		}
		coords, area := p.Unflatten(number, counts), tile{Tile: t}
		var fixed []ir.Range
		var values []*ir.Expr
		for i, axis := range p.grid {
			switch {
			case i == t.Across:
				area.rows = p.piece(coords[i], p.Int(int64(t.Height)), axis.Hi)
			case i == last:
				area.columns = p.piece(coords[i], t.Width, axis.Hi)
			default:
				fixed, values = append(fixed, axis), append(values, p.Ranged(axis.Index.Name, coords[i], p.Int(0), axis.Hi, p.Bool(true)))
			}
		}
		p.splitInterior(fixed, values, func(ms members, interior bool) {
			if ms.first(flow.Scan) != nil {
				p.scanTile(ms, area, coords[last], interior)
				return
			}
			ms = p.cacheTransposed(p.interchangeColumns(ms, area), area)
			p.eachRow(area, func(at func(*ir.Expr) *ir.Expr, _ *ir.Expr) { p.row(ms.rewritten(at), area.columns, interior) })
		})
	})
}

// piece returns the nth run of at most size indexes below extent.
func (p *phase) piece(n, size, extent *ir.Expr) interval {
	if p.AtMost(extent, size) {
		return interval{p.Int(0), extent}
	}
	lo := p.Ranged("start", p.Mul(n, size), p.Int(0), extent, p.Bool(true))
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
			known[i] = p.Ranged(axis.Index.Name, coords[i], bounds[i].lo, bounds[i].hi, p.Bool(true))
		}
		body(at(known), true)
	}, func() { body(at(coords), false) })
}

// row visits a run of points along the last axis of the grid.
func (p *phase) row(ms members, run interval, peel bool) {
	axis := p.grid[len(p.grid)-1]
	p.emitLoop(loop{axis: axis, run: run, exprs: ms.exprs(), whole: !peel}, func(at []*ir.Expr) {
		p.point(ms.rewritten(p.at(axis, at[0])))
	})
}
