package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// A tile is the points of one item. Values that are best computed in another order than the tile's are kept in scratch.
type tile struct {
	schedule.Tile
	rows, columns interval
}

// rowPadding keeps the rows of a tile in scratch from falling into the same cache sets.
const rowPadding = 16

// eachRow calls body for each row of a tile, with the substitution of its index.
func (p *phase) eachRow(t tile, body func(at func(*ir.Expr) *ir.Expr, row *ir.Expr)) {
	if t.Across < 0 {
		body(func(e *ir.Expr) *ir.Expr { return e }, p.Int(0))
		return
	}
	axis := p.grid[t.Across]
	p.each(axis.Index.Name, t.rows, axis.Hi, func(row *ir.Expr) { body(p.at(axis, row), row) })
}

// eachCell calls body for each point of a tile with its place in a tile's array and the values of exprs there.
func (p *phase) eachCell(t tile, exprs []*ir.Expr, body func(place *ir.Expr, values []*ir.Expr)) {
	axis := p.grid[len(p.grid)-1]
	p.eachRow(t, func(at func(*ir.Expr) *ir.Expr, row *ir.Expr) {
		inRow := mapAll(exprs, at)
		p.emitLoop(loop{axis: axis, run: t.columns, exprs: inRow}, func(column []*ir.Expr) {
			var values []*ir.Expr
			for _, value := range p.EvalAll(mapAll(inRow, p.at(axis, column[0]))) {
				values = append(values, value.X)
			}
			body(p.place(t, row, column[0]), values)
		})
	})
}

func (p *phase) place(t tile, row, column *ir.Expr) *ir.Expr {
	place := p.Sub(column, t.columns.lo)
	if t.Across < 0 {
		return place
	}
	return p.Add(p.Mul(p.Sub(row, t.rows.lo), p.Plus(t.Width, rowPadding)), place)
}

func (p *phase) tileArray(name string, t tile, typ ir.Type) *kir.Memory {
	return p.scratch(name, typ, p.Times(p.Plus(t.Width, rowPadding), t.Height))
}

// fromTile returns the expression that stands for e at each point of a tile, given how to read it from a place.
func (p *phase) fromTile(t tile, e *ir.Expr, read func(place *ir.Expr) *ir.Expr) *ir.Expr {
	subs := []*ir.Expr{p.Int(0), p.Var(p.grid[len(p.grid)-1].Index)}
	if t.Across >= 0 {
		subs[0] = p.Var(p.grid[t.Across].Index)
	}
	return p.hold("cached", e.Type, subs, func(subs []*ir.Expr) *ir.Expr { return p.Convert(e.Type, read(p.place(t, subs[0], subs[1]))) })
}

// cacheTransposed copies into scratch, along their own rows, the loads that run across a tile's.
func (p *phase) cacheTransposed(ms members, t tile) members {
	if p.Nest.Transposed == nil || t.Across < 0 {
		return ms
	}
	across, last := p.grid[t.Across], p.grid[len(p.grid)-1]
	images := map[*ir.Expr]*ir.Expr{}
	for _, load := range analysis.Loads(ms.exprs()...) {
		fastest := analysis.Fastest(load)
		if !fastest.Uses(across.Index) || fastest.Uses(last.Index) || !load.Uses(last.Index) ||
			load.Has&(ir.HasFault|ir.HasReduce|ir.HasLoop) != 0 || !p.closedBut(load, across.Index, last.Index) {
			continue
		}
		turned := p.tileArray(load.Buffer.Name+" turned", t, load.Type)
		p.each(last.Index.Name, t.columns, last.Hi, func(column *ir.Expr) {
			p.eachRow(t, func(at func(*ir.Expr) *ir.Expr, row *ir.Expr) {
				p.Put(turned, p.place(t, row, column), p.Eval(at(p.at(last, column)(load))).X)
			})
		})
		images[load] = p.fromTile(t, load, func(place *ir.Expr) *ir.Expr { return p.Get(turned, place) })
	}
	return ms.rewritten(p.Replacer(images).Rewrite)
}

// closedBut reports whether e can be evaluated once vars have values.
func (p *phase) closedBut(e *ir.Expr, vars ...*ir.Var) bool {
	return !slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return !slices.Contains(vars, v) && !p.Closed(p.Var(v)) })
}

// interchangeColumns turns inside out the reductions that would stride through memory:
//
//	for i, j { sum(a[i, k] * b[k, j] for k) }    becomes    for k, i, j { sums[i, j] += a[i, k] * b[k, j] }
//
// A pass takes several values of k, whose a[i, k] stay in registers while their rows of b stay in the cache.
func (p *phase) interchangeColumns(ms members, t tile) members {
	axes := p.grid[len(p.grid)-1:]
	if t.Across >= 0 {
		axes = []ir.Range{p.grid[t.Across], axes[0]}
	}
	next := func() []*ir.Expr {
		return schedule.ColumnReductions(p.Analyzer, ms.exprs(), axes, func(v *ir.Var) bool { return p.Closed(p.Var(v)) })
	}
	for found := next(); len(found) > 0; found = next() {
		ms = ms.rewritten(p.Replacer(p.foldColumns(found, t)).Rewrite)
	}
	return ms
}

// foldColumns runs reductions for all the points of a tile, and returns what stands for each.
func (p *phase) foldColumns(reductions []*ir.Expr, t tile) map[*ir.Expr]*ir.Expr {
	ranges, images := reductions[0].Ranges(), map[*ir.Expr]*ir.Expr{}
	var terms []*ir.Expr
	var sums []*kir.Memory
	var flush func()
	var carry []func(place *ir.Expr)
	start := func(c *ir.Combiner) *kir.Memory {
		array := p.tileArray(c.Reduction.String()+"s", t, p.HeldAs(c))
		p.eachCell(t, nil, func(place *ir.Expr, _ []*ir.Expr) { p.Put(array, place, p.Identity(c.Op(), array.Type)) })
		return array
	}
	for _, e := range reductions {
		c := p.CombinerOf(e)
		sum := start(c)
		result := sum
		if p.needsBlocks([]*ir.Expr{e}) {
			result = start(c)
			carry = append(carry, func(place *ir.Expr) {
				p.Put(result, place, p.Add(p.Get(result, place), p.Get(sum, place)))
				p.Put(sum, place, p.Zero(plan.F64))
			})
			flush = func() {
				p.eachCell(t, nil, func(place *ir.Expr, _ []*ir.Expr) {
					for _, add := range carry {
						add(place)
					}
				})
			}
		}
		term := p.At(e.Ranges(), p.Vars(ranges)).Apply(p.Masked(e))
		terms, sums = append(terms, term), append(sums, sum)
		images[e] = p.fromTile(t, e, func(place *ir.Expr) *ir.Expr { return p.Get(result, place) })
	}
	ranges[0].Hi = p.CutShort(reductions, ranges[0].Hi, 1)
	p.loopOverRanges(ranges, terms, flush, func(points [][]*ir.Expr) {
		joined := make([]*ir.Expr, len(reductions))
		for i, e := range reductions {
			joined[i] = p.JoinAll(p.CombinerOf(e), mapAll(points, func(terms []*ir.Expr) *ir.Expr { return terms[i] }))
		}
		p.eachCell(t, joined, func(place *ir.Expr, values []*ir.Expr) {
			for i, e := range reductions {
				p.Put(sums[i], place, p.Apply(e.Reduction.Op(), p.Get(sums[i], place), p.Convert(sums[i].Type, values[i])))
			}
		})
	})
	return images
}

// loopOverRanges loops over a reduction's ranges, and gives body its terms at each of the points that a pass takes.
func (p *phase) loopOverRanges(ranges []ir.Range, terms []*ir.Expr, flush func(), body func(points [][]*ir.Expr)) {
	l := loop{axis: ranges[0], run: interval{ranges[0].Lo, ranges[0].Hi}, exprs: terms, whole: len(ranges) > 1}
	at := func(index *ir.Expr) []*ir.Expr { return mapAll(terms, p.at(l.axis, index)) }
	if len(ranges) > 1 {
		p.emitLoop(l, func(indexes []*ir.Expr) { p.loopOverRanges(ranges[1:], at(indexes[0]), flush, body) })
		return
	}
	l.ways = schedule.Ways(p.Target.Analyzer, l.axis, p.grid[len(p.grid)-1].Index, terms)
	p.blocked(l.run, flush, func(run interval) {
		l.run = run
		p.emitLoop(l, func(indexes []*ir.Expr) { body(mapAll(indexes, at)) })
	})
}

func mapAll[From, To any](items []From, f func(From) To) []To {
	images := make([]To, len(items))
	for i, item := range items {
		images[i] = f(item)
	}
	return images
}
