package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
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
		// Later rows see more keys under a causal mask, so they start first.
		batch, row, col := p.locate(g, p.Ranged("tile", p.Sub(p.Plus(count, -1), tile), p.Int(0), count, p.Bool(true)), down, across)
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

// decode streams the keys past a few rows, straight from memory.
func (p *nestEmitter) decode(t schedule.Decode) tiling {
	lanes := p.Constant("lanes", p.Resolve(t.Lanes))
	// Columns that one team cannot cover have the largest teams.
	return p.attentionTiles(t.Rows, p.Target.Most(t.Lanes)*target.Vector, func(a *attender) { a.stream(a.row, t, lanes) })
}

// stream computes and writes some rows from first on.
func (a *attender) stream(first *ir.Expr, t schedule.Decode, lanes *ir.Expr) {
	teams := a.Constant("teams", a.Quo(a.size, lanes))
	across := lower.Team{Lane: a.Rest(a.invocation, lanes), Lanes: lanes, Stride: a.Int(1), Vector: target.Vector, Unroll: 1}
	along := lower.Team{Lane: a.Quo(a.invocation, lanes), Lanes: teams, Stride: lanes}
	run := a.Add(a.Divided(a.col, target.Vector), across.Lane)
	columns := a.run4("e", run, a.Product(ir.Extents(a.grid.cols)...))
	var queries []query
	var sums []*lower.Accumulator
	for r := range t.Rows {
		queries = append(queries, a.query(a.Plus(first, r)))
		sums = append(sums, a.Accumulator(a.Combiner(ir.Online, a.Tuple(slices.Repeat([]*ir.Expr{a.Zero(a.Score.Type)}, 2+target.Vector)...))))
	}
	keys, step := a.span(queries, false), a.Times(teams, t.Unroll)
	count := a.Counted(a.Sub(keys.hi, keys.lo), math.MaxInt32-1)
	a.ForSlabs(a.CeilQuo(count, step), t.Unroll, sums, func(pass *ir.Expr) {
		var values [][]*ir.Expr
		var scores, taken []*ir.Expr
		for u := range t.Unroll {
			offset := a.Add(a.Mul(pass, step), a.Add(a.Times(teams, u), along.Lane))
			inside := a.Less(offset, count)
			key := a.Ranged("key", a.Add(keys.lo, offset), a.Int(0), a.keyBound(), inside)
			// The values are asked for first, so that they arrive while the scores are summed.
			values = append(values, []*ir.Expr{a.Float(a.Score.Type, 1)})
			for _, column := range columns {
				values[u] = append(values[u], a.Eval(a.valueAt(a.Value, key, column.Index)).X)
			}
			for _, q := range queries {
				scores, taken = append(scores, a.withKey(q, a.Score, key)), append(taken, a.And(inside, a.takes(q, key)))
			}
		}
		a.Prepare(scores, across)
		for r, sum := range sums {
			terms := make([]lower.Term, t.Unroll)
			for u := range terms {
				at := u*len(queries) + r
				terms[u] = lower.Term{Value: a.Tuple(append([]*ir.Expr{a.Eval(scores[at]).X}, values[u]...)...), Valid: taken[at]}
			}
			a.Accumulate(sum, terms...)
		}
	})
	results := make([][]*ir.Expr, len(sums))
	for r, sum := range sums {
		results[r] = a.Finish(sum, along).Components()
	}
	a.If(a.Eq(along.Lane, a.Int(0)), func() {
		for r, result := range results {
			a.finishRun(a.Plus(first, r), run, result[0], result[1], result[2:])
		}
	})
}

// keyBound returns an extent of dims that every key is below.
func (a *attender) keyBound() *ir.Expr {
	if a.Key.Hi.OfDims() {
		return a.Key.Hi
	}
	return a.Int(math.MaxInt32)
}

// finishRun evaluates the members at a run of a row.
func (a *attender) finishRun(row, run, top, total *ir.Expr, sums []*ir.Expr) {
	a.emitRun(a.grid, a.at, row, run, [][]*ir.Expr{slices.Repeat([]*ir.Expr{top}, len(sums)), slices.Repeat([]*ir.Expr{total}, len(sums)), sums})
}
