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
	p.wideRuns = t.Wide
	// Columns that one team cannot cover have the largest teams.
	return p.attentionTiles(t.Rows, p.Target.Most(t.Lanes)*t.Run(), func(a *attender) { a.stream(a.row, t, lanes) })
}

// stream computes and writes some rows from first on.
func (a *attender) stream(first *ir.Expr, t schedule.Decode, lanes *ir.Expr) {
	teams := a.Constant("teams", a.Quo(a.size, lanes))
	across := lower.Team{Lane: a.Rest(a.invocation, lanes), Lanes: lanes, Stride: a.Int(1), Vector: t.Run(), Unroll: 1}
	along := lower.Team{Lane: a.Quo(a.invocation, lanes), Lanes: teams, Stride: lanes}
	run := a.Add(a.Divided(a.col, t.Run()), across.Lane)
	columns := a.neighbours("e", run, a.Product(ir.Extents(a.grid.cols)...), t.Run())
	var queries []query
	var sums []*lower.Accumulator
	for r := range t.Rows {
		queries = append(queries, a.query(a.Plus(first, r)))
		sums = append(sums, a.Accumulator(a.Combiner(ir.Online, a.Tuple(slices.Repeat([]*ir.Expr{a.Zero(a.Score.Type)}, 2+t.Run())...))))
	}
	keys, step := a.span(queries, false), a.Times(teams, t.Unroll)
	count := a.Counted(a.Sub(keys.hi, keys.lo), math.MaxInt32-1)
	if t.MostKeys != nil {
		most := a.Max(a.Resolve(t.MostKeys), a.Int(0))
		count = a.Counted(a.Min(count, most), a.Target.Most(most))
	}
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
				terms[u] = lower.Term{Value: a.term(a.Eval(scores[at]).X, values[u]), Valid: taken[at]}
			}
			a.Accumulate(sum, terms...)
		}
	})
	if t.Neighbours != 0 {
		a.gather(first, sums, across, along, t.Neighbours)
		return
	}
	results := make([][]*ir.Expr, len(sums))
	for r, sum := range sums {
		results[r] = a.Finish(sum, along).Components()
	}
	a.If(a.Eq(along.Lane, a.Int(0)), func() {
		for r, result := range results {
			for i := 0; i < t.Run(); i += target.Vector {
				a.finishRun(a.Plus(first, r), a.Divided(a.Plus(a.Times(run, t.Run()), i), target.Vector), result[0], result[1], result[2+i:][:target.Vector])
			}
		}
	})
}

// term returns that of an online reduction. A mix is one whose scores are all 0, and whose values have their weights.
func (a *attender) term(score *ir.Expr, values []*ir.Expr) *ir.Expr {
	if !a.Mix {
		return a.Tuple(append([]*ir.Expr{score}, values...)...)
	}
	term := []*ir.Expr{a.Zero(score.Type), values[0]}
	for _, value := range values[1:] {
		term = append(term, a.Mul(score, value))
	}
	return a.Tuple(term...)
}

// gather combines the teams' sums for the rows from first on, and writes them. With the maximum agreed first they only need adding,
// and the few invocations that write the results do most of that. Combining whole tuples would take every invocation through many rescalings.
func (a *attender) gather(first *ir.Expr, sums []*lower.Accumulator, across, along lower.Team, neighbours int) {
	lanes, size := a.Target.Most(across.Lanes), a.Target.Most(a.size)
	near := lower.Team{Lanes: a.Int(int64(min(neighbours, size/lanes))), Stride: across.Lanes}
	width, parts, part := lanes*across.Vector, size/lanes/a.Target.Most(near.Lanes), a.Quo(along.Lane, near.Lanes)
	totals, columns := a.Shared("totals", a.Score.Type, a.Int(int64(parts))), a.Shared("columns", a.Score.Type, a.Int(int64(parts*width)))
	for r, sum := range sums {
		own := a.Finish(sum, a.Alone()).Components()
		top := a.Combine(along, ir.Max, own[0])
		weighed := func(sum *ir.Expr) *ir.Expr { return a.Combine(near, ir.Sum, a.Mul(sum, a.Weight(own[0], top))) }
		total, leads := weighed(own[1]), a.Eq(a.Rest(along.Lane, near.Lanes), a.Int(0))
		var writes []lower.Write
		for c, sum := range own[2:] {
			writes = append(writes, lower.Write{Index: a.Plus(a.Add(a.Times(part, width), a.Times(across.Lane, across.Vector)), c), Value: weighed(sum), If: leads})
		}
		if r > 0 {
			a.Barrier()
		}
		a.Store(columns, writes)
		a.Store(totals, []lower.Write{{Index: part, Value: total, If: a.And(leads, a.Eq(across.Lane, a.Int(0)))}})
		a.Barrier()
		run, writer := a.Below("run", a.invocation, a.Int(int64(width/target.Vector)))
		a.If(writer, func() {
			added := a.Cells("sum", a.Tuple(slices.Repeat([]*ir.Expr{a.Zero(a.Score.Type)}, 1+target.Vector)...))
			a.Unrolled("part", parts, func(part *ir.Expr) {
				terms := append(a.Read(totals, part, 1), a.Read(columns, a.Add(a.Times(part, width), a.Times(run, target.Vector)), target.Vector)...)
				for i, cell := range added {
					cell.Value = a.Add(cell.Value, terms[i])
				}
			})
			result := a.Contents(added).Components()
			a.Drop(added...)
			a.finishRun(a.Plus(first, r), a.Add(a.Divided(a.col, target.Vector), run), top, result[0], result[1:])
		})
	}
	a.endTile()
}
