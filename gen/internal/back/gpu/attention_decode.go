package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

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
