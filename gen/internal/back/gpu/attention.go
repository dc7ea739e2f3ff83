package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// An attender is one workgroup's tile of an attention.
type attender struct {
	*nestEmitter
	analysis.Attention
	grid
	// at is the tile's batch coordinates, and row and col its first.
	at       []*ir.Expr
	row, col *ir.Expr
}

// attentionTiles cuts an attention into tiles. The placeholders are the components of its reduction.
func (p *nestEmitter) attentionTiles(height, width int, visit func(*attender)) tiling {
	att := p.Target.Attentions(p.axes, p.exprs())[0]
	p.setAside(p.Whole(att.Reduction).Components()...)
	g := grid{att.Batch, att.Rows, att.Cols, height, width}
	down, across, count := p.gridTiles(g)
	return tiling{count, func(tile *ir.Expr) {
		// Later rows see more keys under a causal mask, so they start first: those of as many heads as the cache can serve.
		// In a mix down the columns of such scores, it is the earlier ones.
		each := p.Mul(down, across)
		head, n := p.inBands(tile, p.Points(g.batch), each)
		if first, _ := p.Ends(att.Limits); !att.Mix || !first.UsesAny(ir.Indexes(att.Rows)) {
			n = p.Sub(p.Plus(each, -1), n)
		}
		at := p.Unflatten(p.Ranged("tile", n, p.Int(0), each, p.Bool(true)), []*ir.Expr{down, across})
		batch, row, col := p.Unflatten(head, ir.Extents(g.batch)), p.Times(at[0], height), p.Times(at[1], width)
		visit(&attender{p, att, g, batch, row, col})
	}}
}

// A query is a row of an attention. Its expressions have its coordinates, and still the key's index.
type query struct {
	bind func(*ir.Expr) *ir.Expr
	// keys has those to which it may give weight. It is empty past the last row.
	keys interval
}

func (a *attender) query(row *ir.Expr) query {
	i, valid := a.Below("i", row, a.Product(ir.Extents(a.grid.rows)...))
	q := query{bind: a.At(a.axes, a.coords(a.grid, a.at, i, nil)).Apply}
	end := func(name string, e *ir.Expr) *ir.Expr {
		return a.Certain(name, a.When(valid, a.Max(a.Bound(q.bind(e)).X, a.Int(0))))
	}
	lo, hi := a.Ends(a.Limits)
	q.keys = interval{end("first", lo), end("end", hi)}
	return q
}

// span returns the least interval that has the keys of queries, over the whole workgroup if each invocation has its own.
func (a *attender) span(queries []query, own bool) interval {
	lo, hi := a.Int(math.MaxInt32), a.Int(0)
	for _, q := range queries {
		some := a.Less(q.keys.lo, q.keys.hi)
		lo, hi = a.Min(lo, a.Select(some, q.keys.lo, a.Int(math.MaxInt32))), a.Max(hi, a.Select(some, q.keys.hi, a.Int(0)))
	}
	most := a.Greatest(hi)
	if own {
		hi = a.Agree(ir.Max, hi, a.size)
	}
	if first, _ := a.Ends(a.Limits); first.IsInt(0) {
		lo = first
	} else if own {
		lo = a.Agree(ir.Min, lo, a.size)
	}
	hi = a.Ranged("end", hi, a.Int(0), a.Int(int64(min(most, math.MaxInt32-1)+1)), a.Bool(true))
	return interval{a.Ranged("first", a.Min(lo, hi), a.Int(0), a.Plus(hi, 1), a.Bool(true)), hi}
}

// withKey returns e of a query at a key.
func (a *attender) withKey(q query, e, key *ir.Expr) *ir.Expr {
	return a.Subst([]*ir.Var{a.Key.Index}, []*ir.Expr{key}).Apply(q.bind(e))
}

// takes returns whether a query may give weight to a key.
func (a *attender) takes(q query, key *ir.Expr) *ir.Expr {
	return a.And(a.Not(a.Less(key, q.keys.lo)), a.Less(key, q.keys.hi), a.Eval(a.withKey(q, a.Unmasked, key)).X)
}

// valueAt returns a value at a key and a flat column.
func (a *attender) valueAt(value, key, col *ir.Expr) *ir.Expr {
	return a.Subst(append(ir.Indexes(a.axes), a.Key.Index), append(a.coords(a.grid, a.at, nil, col), key)).Apply(value)
}

// keyBound returns an extent of dims that every key is below.
func (a *attender) keyBound() *ir.Expr {
	if a.Key.Hi.OfDims() {
		return a.Key.Hi
	}
	return a.Int(math.MaxInt32)
}

// finishRun evaluates the members at a run of a row. A mix has only its sums.
func (a *attender) finishRun(row, run, top, total *ir.Expr, sums []*ir.Expr) {
	fills := [][]*ir.Expr{sums}
	if !a.Mix {
		fills = slices.Insert(fills, 0, slices.Repeat([]*ir.Expr{top}, len(sums)), slices.Repeat([]*ir.Expr{total}, len(sums)))
	}
	a.emitRun(a.grid, a.at, row, run, fills)
}

// A keyTile is the keys that a tile takes at once.
type keyTile struct {
	first *ir.Expr
	size  int
	// all has every key that the tile takes.
	all interval
	// extent has the keys' own index, which ends where those do.
	extent ir.Range
}

// firstKeys returns the first tile of the keys that the workgroup's rows take.
func (a *attender) firstKeys(rows []*softmax, size int) keyTile {
	var queries []query
	for _, row := range rows {
		queries = append(queries, row.query)
	}
	tile := keyTile{size: size, all: a.span(queries, true), extent: ir.Range{Index: a.Key.Index, Lo: a.Int(0), Hi: a.keyBound()}}
	if tile.first = a.Times(a.Quo(tile.all.lo, a.Int(int64(size))), size); !a.Key.Hi.OfDims() {
		tile.extent.Hi = tile.all.hi
	}
	return tile
}

// forKeys visits the tiles of keys, from one on, to which some row may give weight. Each of an invocation's rows has some of their positions.
func (a *attender) forKeys(rows []*softmax, tile keyTile, positions []*ir.Expr, visit func(keyTile)) {
	length := a.Int(int64(tile.size))
	a.For("keys", lower.Span{Lo: a.Divided(tile.first, tile.size), Hi: a.CeilQuo(tile.all.hi, length), Step: a.Int(1), Unroll: kir.Rolled}, func(n *ir.Expr) {
		tile.first = a.Times(a.Ranged("keys", n, a.Int(0), a.CeilQuo(a.keyBound(), length), a.Bool(true)), tile.size)
		if a.Unmasked.IsBool(true) {
			visit(tile)
			return
		}
		wanted := a.Bool(false)
		for _, row := range rows {
			for _, position := range positions {
				key, inside := a.keyAt(tile, position)
				wanted = a.Or(wanted, a.And(inside, a.takes(row.query, key)))
			}
		}
		a.If(a.Agree(ir.BitOr, wanted, a.size), func() { visit(tile) })
	})
}

// after returns the next tile of keys, or the same one if no other can follow.
func (a *attender) after(tile keyTile) keyTile {
	tiles := a.CeilQuo(a.keyBound(), a.Int(int64(tile.size)))
	next := a.Min(a.Plus(a.Divided(tile.first, tile.size), 1), a.Plus(tiles, -1))
	tile.first = a.Times(a.Ranged("next", next, a.Int(0), tiles, a.Bool(true)), tile.size)
	return tile
}

// keyAt returns the key at a position in a tile, and whether there is one.
func (a *attender) keyAt(tile keyTile, position *ir.Expr) (key, inside *ir.Expr) {
	return a.Below("key", a.Add(tile.first, position), tile.extent.Hi)
}

// counted returns the value of a key, or 0 for one that no row takes, since that may hold anything.
func (a *attender) counted(tile keyTile) *ir.Expr {
	key := a.Var(a.Key.Index)
	cond := a.Implied(a.Reduction.Cond(), func(test *ir.Expr) bool { return !test.UsesAny(ir.Indexes(a.grid.rows)) })
	if !a.Key.Lo.IsInt(0) || !a.Key.Hi.OfDims() || !cond.IsBool(true) {
		cond = a.And(a.Not(a.Less(key, tile.all.lo)), a.Less(key, tile.all.hi), cond)
	}
	return a.When(cond, a.Value)
}
