package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// A tile is the points of one item. Values that are best computed in another order than the tile's are staged in scratch.
type tile struct {
	tiling
	rows, columns interval
}

// rowPadding keeps the rows of a staged tile from falling into the same cache sets.
const rowPadding = 16

// eachRow calls body for each row of a tile, with the substitution of its index.
func (p *phase) eachRow(t tile, body func(at func(*ir.Expr) *ir.Expr, row *ir.Expr)) {
	if t.across < 0 {
		body(func(e *ir.Expr) *ir.Expr { return e }, p.Int(0))
		return
	}
	axis := p.grid[t.across]
	p.each(axis.Index.Name, t.rows, axis.Hi, func(row *ir.Expr) { body(p.at(axis, row), row) })
}

// eachCell calls body for each point of a tile with its place in a staged array and the values of exprs there.
func (p *phase) eachCell(t tile, exprs []*ir.Expr, body func(place *ir.Expr, values []*ir.Expr)) {
	axis := p.grid[len(p.grid)-1]
	p.eachRow(t, func(at func(*ir.Expr) *ir.Expr, row *ir.Expr) {
		inRow := mapAll(exprs, at)
		p.sweep(loop{axis: axis, run: t.columns, exprs: inRow}, func(column []*ir.Expr) {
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
	if t.across < 0 {
		return place
	}
	return p.Add(p.Mul(p.Sub(row, t.rows.lo), p.Plus(t.width, rowPadding)), place)
}

func (p *phase) stage(name string, t tile, typ ir.Type) *kir.Memory {
	return p.scratch(name, typ, p.Times(p.Plus(t.width, rowPadding), t.height))
}

// staged returns the expression that stands for e at each point of a tile, given how to read it from a place.
func (p *phase) staged(t tile, e *ir.Expr, read func(place *ir.Expr) *ir.Expr) *ir.Expr {
	subs := []*ir.Expr{p.Int(0), p.Var(p.grid[len(p.grid)-1].Index)}
	if t.across >= 0 {
		subs[0] = p.Var(p.grid[t.across].Index)
	}
	return p.hold("staged", e.Type, subs, func(subs []*ir.Expr) *ir.Expr { return p.Convert(e.Type, read(p.place(t, subs[0], subs[1]))) })
}

// stageTransposed copies into scratch, along their own rows, the loads that run across a tile's.
func (p *phase) stageTransposed(ms members, t tile) members {
	if p.nest.Transposed == nil || t.across < 0 {
		return ms
	}
	across, last := p.grid[t.across], p.grid[len(p.grid)-1]
	images := map[*ir.Expr]*ir.Expr{}
	for _, load := range flow.Loads(ms.exprs()...) {
		fastest := flow.Fastest(load)
		if !fastest.Uses(across.Index) || fastest.Uses(last.Index) || !load.Uses(last.Index) ||
			load.Has&(ir.HasFault|ir.HasReduce|ir.HasLoop) != 0 || !p.closedBut(load, across.Index, last.Index) {
			continue
		}
		turned := p.stage(load.Buffer.Name+" turned", t, load.Type)
		p.each(last.Index.Name, t.columns, last.Hi, func(column *ir.Expr) {
			p.eachRow(t, func(at func(*ir.Expr) *ir.Expr, row *ir.Expr) {
				p.put(turned, p.place(t, row, column), p.Eval(at(p.at(last, column)(load))).X)
			})
		})
		images[load] = p.staged(t, load, func(place *ir.Expr) *ir.Expr { return p.get(turned, place) })
	}
	return ms.rewritten(p.Replacer(images).Rewrite)
}

// closedBut reports whether e can be evaluated once vars have values.
func (p *phase) closedBut(e *ir.Expr, vars ...*ir.Var) bool {
	return !slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return !slices.Contains(vars, v) && !p.Closed(p.Var(v)) })
}

// columnsIn returns reductions with equal ranges that read along the last of axes, and hold no other such.
func (p *phase) columnsIn(ms members, axes []ir.Range) []*ir.Expr {
	last := axes[len(axes)-1]
	if p.members.first(flow.Scan) != nil || p.Target.Within([]ir.Range{last}, leastWindow-1) {
		return nil
	}
	var found []*ir.Expr
	holds := map[*ir.Expr]bool{}
	var visit func(e *ir.Expr) bool
	visit = func(e *ir.Expr) bool {
		if has, seen := holds[e]; seen || e.Has&ir.HasReduce == 0 {
			return has
		}
		has := false
		for _, arg := range e.Args {
			has = visit(arg) || has
		}
		if !has && e.Op == ir.OpReduce && p.closedBut(e, ir.Indexes(axes)...) && p.readsColumns(e, last.Index) {
			if has = true; found == nil || slices.Equal(e.Args[2:], found[0].Args[2:]) {
				found = append(found, e)
			}
		}
		holds[e] = has
		return has
	}
	for _, e := range ms.exprs() {
		visit(e)
	}
	return found[:min(len(found), maxStreams)]
}

// readsColumns reports whether the elements that e reads are neighbours along an index, and not along e's own.
func (p *phase) readsColumns(e *ir.Expr, index *ir.Var) bool {
	if e.Reduction.IsArg() || e.Has&ir.HasFault != 0 || !flow.Regular(e.Ranges()) || !p.Tame(e) {
		return false
	}
	loads := slices.DeleteFunc(flow.Loads(e.Body(), e.Cond()), func(load *ir.Expr) bool { return !load.Uses(index) || !load.UsesAny(e.Bound) })
	return len(loads) > 0 && !slices.ContainsFunc(loads, func(load *ir.Expr) bool {
		return !flow.Fastest(load).Uses(index) || flow.Fastest(load).UsesAny(e.Bound)
	})
}

// stageColumns turns inside out the reductions that would stride through memory:
//
//	for i, j { sum(a[i, k] * b[k, j] for k) }    becomes    for k, i, j { sums[i, j] += a[i, k] * b[k, j] }
//
// A pass takes several values of k, whose a[i, k] stay in registers while their rows of b stay in the cache.
func (p *phase) stageColumns(ms members, t tile) members {
	axes := p.grid[len(p.grid)-1:]
	if t.across >= 0 {
		axes = []ir.Range{p.grid[t.across], axes[0]}
	}
	for found := p.columnsIn(ms, axes); len(found) > 0; found = p.columnsIn(ms, axes) {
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
	start := func(op ir.Op, typ ir.Type) *kir.Memory {
		array := p.stage(ir.ReductionOf(op).String()+"s", t, heldAs(op, typ))
		p.eachCell(t, nil, func(place *ir.Expr, _ []*ir.Expr) { p.put(array, place, p.Identity(op, array.Type)) })
		return array
	}
	for _, e := range reductions {
		op := e.Reduction.Combiner()
		sum := start(op, e.Type)
		result := sum
		if p.needsBlocks([]*ir.Expr{e}) {
			result = start(op, e.Type)
			carry = append(carry, func(place *ir.Expr) {
				p.put(result, place, p.Add(p.get(result, place), p.get(sum, place)))
				p.put(sum, place, p.Zero(plan.F64))
			})
			flush = func() {
				p.eachCell(t, nil, func(place *ir.Expr, _ []*ir.Expr) {
					for _, add := range carry {
						add(place)
					}
				})
			}
		}
		term := p.At(e.Ranges(), p.Vars(ranges)).Apply(p.Select(e.Cond(), e.Body(), p.Identity(op, e.Type)))
		terms, sums = append(terms, term), append(sums, sum)
		images[e] = p.staged(t, e, func(place *ir.Expr) *ir.Expr { return p.get(result, place) })
	}
	p.sweepRanges(ranges, terms, flush, func(points [][]*ir.Expr) {
		joined := make([]*ir.Expr, len(reductions))
		for i, e := range reductions {
			joined[i] = p.Builder.Builder.Combine(e.Reduction.Combiner(), mapAll(points, func(terms []*ir.Expr) *ir.Expr { return terms[i] }))
		}
		p.eachCell(t, joined, func(place *ir.Expr, values []*ir.Expr) {
			for i, e := range reductions {
				p.put(sums[i], place, p.Apply(e.Reduction.Combiner(), p.get(sums[i], place), p.Convert(sums[i].Type, values[i])))
			}
		})
	})
	return images
}

// sweepRanges loops over a reduction's ranges, and gives body its terms at each of the points that a pass takes.
func (p *phase) sweepRanges(ranges []ir.Range, terms []*ir.Expr, flush func(), body func(points [][]*ir.Expr)) {
	l := loop{axis: ranges[0], run: interval{ranges[0].Lo, ranges[0].Hi}, exprs: terms, whole: len(ranges) > 1}
	at := func(index *ir.Expr) []*ir.Expr { return mapAll(terms, p.at(l.axis, index)) }
	if len(ranges) > 1 {
		p.sweep(l, func(indexes []*ir.Expr) { p.sweepRanges(ranges[1:], at(indexes[0]), flush, body) })
		return
	}
	l.ways = p.ways(l.axis, p.grid[len(p.grid)-1].Index, terms)
	p.blocked(l.run, flush, func(run interval) {
		l.run = run
		p.sweep(l, func(indexes []*ir.Expr) { body(mapAll(indexes, at)) })
	})
}

func mapAll[From, To any](items []From, f func(From) To) []To {
	images := make([]To, len(items))
	for i, item := range items {
		images[i] = f(item)
	}
	return images
}
