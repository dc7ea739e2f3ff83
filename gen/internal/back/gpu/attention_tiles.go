package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A softmax is a row's running maximum, which all lanes of its team have, and one lane's part of the total of its weights.
type softmax struct {
	query
	// lost is what the total has rounded away.
	top, total, lost *lower.Cell
}

func (a *attender) newSoftmax(row *ir.Expr) *softmax {
	zero := a.Zero(plan.F32)
	return &softmax{a.query(row), a.Cell("top", a.Float(plan.F32, math.Inf(-1))), a.Cell("total", zero), a.Cell("lost", zero)}
}

// weigh takes a lane's share of a row's scores in a tile, given the results of their products. It returns their
// weights, which are 0 for the keys that it does not take, and the factor by which the row's sums shrink.
func (a *attender) weigh(row *softmax, tile keyTile, positions []*ir.Expr, products [][]*ir.Expr, team lower.Team) (weights []*ir.Expr, scale *ir.Expr) {
	never, zero := a.Float(plan.F32, math.Inf(-1)), a.Zero(plan.F32)
	placeholders, images := make([]*ir.Var, len(products)), map[*ir.Expr]*ir.Expr{}
	for i, c := range a.Products {
		placeholders[i] = a.NewVar("product", plan.F32)
		images[c.Reduction] = a.Var(placeholders[i])
	}
	score := a.Replacer(images).Rewrite(a.Score)
	scores, taken := make([]*ir.Expr, len(positions)), make([]*ir.Expr, len(positions))
	for n, position := range positions {
		key, inside := a.keyAt(tile, position)
		own := make([]*ir.Expr, len(products))
		for i := range own {
			own[i] = products[i][n]
		}
		taken[n] = a.And(inside, a.takes(row.query, key))
		scores[n] = a.Select(taken[n], a.Eval(a.Subst(placeholders, own).Apply(a.withKey(row.query, score, key))).X, never)
	}
	top := a.Max(row.top.Value, a.Combine(team, ir.Max, a.JoinAll(a.Combiner(ir.Max, zero), scores)))
	for n, score := range scores {
		if a.Reduction.Cond().IsBool(true) {
			weights = append(weights, a.Apply(ir.OpExp, a.Sub(score, a.Select(a.Eq(top, never), zero, top))))
		} else {
			// The total then tells a row without keys from one whose scores are all -inf.
			weights = append(weights, a.When(taken[n], a.Weight(score, top)))
		}
	}
	scale = a.Weight(row.top.Value, top)
	block := a.Add(a.Mul(row.lost.Value, scale), a.JoinAll(a.Combiner(ir.Sum, zero), weights))
	row.total.Value, row.lost.Value = a.AddBlock(a.Mul(row.total.Value, scale), block)
	row.top.Value = top
	return weights, scale
}

// finish returns the total of a row's weights.
func (a *attender) finish(row *softmax, team lower.Team) *ir.Expr {
	a.Drop(row.top, row.total, row.lost)
	return a.Combine(team, ir.Sum, a.Add(row.total.Value, row.lost.Value))
}

// attention takes both products in the registers of 16 by 16 lanes.
func (p *nestEmitter) attention(shape schedule.AttentionTiles) tiling {
	return p.attentionTiles(shape.Height, shape.Width, func(a *attender) {
		y, x := p.Quo(p.invocation, p.Int(tileLanes)), p.Rest(p.invocation, p.Int(tileLanes))
		team := lower.Team{Lane: x, Lanes: p.Int(tileLanes), Stride: p.Int(1)}
		var rows []*softmax
		var positions []*ir.Expr
		for n := range target.Vector {
			rows, positions = append(rows, a.newSoftmax(p.Add(a.row, p.offset(y, n)))), append(positions, p.offset(x, n))
		}
		mix := &mixer{a, y, x, p.Shared("weights", plan.F32, p.Int(int64(shape.Keys*weightPitch))), nil, nil}
		cells := &tiled{nestEmitter: p, grid: a.grid}
		mix.sums, mix.blocks = cells.filled("sum", p.Zero(plan.F32)), cells.filled("blocks", p.Zero(plan.F32))
		a.forKeys(rows, shape.Keys, positions, func(tile keyTile) {
			products := a.scoreTiles(tile, shape, mix.weights, y, x)
			var weights [][]*ir.Expr
			var scales []*ir.Expr
			for r, row := range rows {
				own := make([][]*ir.Expr, len(products))
				for i, t := range products {
					for c := range positions {
						own[i] = append(own[i], p.Get(t.sums, t.cell(r, c)))
					}
				}
				rowWeights, scale := a.weigh(row, tile, positions, own, team)
				weights, scales = append(weights, rowWeights), append(scales, scale)
			}
			mix.add(tile, shape.Keys, rows, weights, scales)
		})
		for r, row := range rows {
			total := a.finish(row, team)
			for run := range shape.Width / tileBlock {
				var sums []*ir.Expr
				for c := range target.Vector {
					cell := cells.cell(r, run*target.Vector+c)
					sums = append(sums, p.Add(p.Get(mix.blocks, cell), p.Get(mix.sums, cell)))
				}
				a.finishRun(p.Add(a.row, p.offset(y, r)), p.Add(p.Divided(a.col, target.Vector), p.Plus(x, run*tileLanes)), row.top.Value, total, sums)
			}
		}
	})
}

// scoreTiles runs the products of a tile's scores. Their slabs take the shared memory that the weights then do.
func (a *attender) scoreTiles(tile keyTile, shape schedule.AttentionTiles, pool *kir.Memory, y, x *ir.Expr) (done []*tiled) {
	inner, keys := *a.nestEmitter, []ir.Range{tile.extent}
	inner.axes = slices.Concat(a.axes, keys)
	for _, c := range a.Products {
		c.Cols = keys
		t := inner.newTiled(c, grid{a.grid.batch, a.grid.rows, keys, shape.Height, shape.Keys}, schedule.Contraction{Slab: shape.Slab, BlockTerms: target.TileTerms}, a.at)
		t.pool = pool
		t.accumulate(a.row, tile.first, y, x)
		done = append(done, t)
	}
	return done
}

// weightPitch is the length of a key's line of weights, one for each row. The spare run spreads a column over the banks.
const weightPitch = tileBlock + target.Vector

// A mixer adds up weighted values in registers. Each tile of keys is a block of the sums.
type mixer struct {
	*attender
	y, x                  *ir.Expr
	weights, sums, blocks *kir.Memory
}

// add takes in a tile of keys, given the invocation's weights for each of its rows.
func (m *mixer) add(tile keyTile, keys int, rows []*softmax, weights [][]*ir.Expr, scales []*ir.Expr) {
	for c := range target.Vector {
		var writes []lower.Write
		for r := range rows {
			writes = append(writes, lower.Write{Index: m.Add(m.Times(m.offset(m.x, c), weightPitch), m.offset(m.y, r)), Value: weights[r][c], If: m.Bool(true)})
		}
		m.Store(m.weights, writes)
	}
	m.Barrier()
	columns := m.width / tileLanes
	eachCell := func(visit func(r, c int, cell *ir.Expr)) {
		for i := range len(rows) * columns {
			visit(i/columns, i%columns, m.Int(int64(i)))
		}
	}
	eachCell(func(r, _ int, cell *ir.Expr) { m.Put(m.sums, cell, m.Mul(m.Get(m.sums, cell), scales[r])) })
	value, cols := m.counted(tile), m.Product(ir.Extents(m.grid.cols)...)
	// A subgroup reads whole rows of values, which the other subgroups find in the cache.
	point := func(position *ir.Expr, masked bool) {
		key, _ := m.keyAt(tile, position)
		line := m.Read(m.weights, m.Add(m.Times(position, weightPitch), m.offset(m.y, 0)), target.Vector)
		var values []*ir.Expr
		for run := range columns / target.Vector {
			for _, col := range m.run4("e", m.Add(m.Divided(m.col, target.Vector), m.Plus(m.x, run*tileLanes)), cols) {
				values = append(values, m.Eval(m.valueAt(value, key, col.Index)).X)
			}
		}
		eachCell(func(r, c int, cell *ir.Expr) {
			sum, taken := m.Get(m.sums, cell), m.Bool(true)
			if masked {
				taken = m.takes(rows[r].query, key)
			}
			m.Put(m.sums, cell, m.Select(taken, m.Add(m.Mul(line[r], values[c]), sum), sum))
		})
	}
	// Where a row leaves out a key, a weight of 0 would still take in a value that is not finite.
	whole := m.And(m.Not(m.Less(m.Sub(tile.extent.Hi, tile.first), m.Int(int64(keys)))), m.Bool(!m.Reduction.Cond().UsesAny(ir.Indexes(m.grid.rows)) || m.Unmasked.IsBool(true)))
	for _, row := range rows {
		whole = m.And(whole, m.Not(m.Less(tile.first, row.keys.lo)), m.Not(m.Less(m.Sub(row.keys.hi, tile.first), m.Int(int64(keys)))))
	}
	const unroll = 4
	m.IfElse(whole, func() {
		m.For("k", m.Upto(m.Int(int64(keys/unroll))), func(k *ir.Expr) {
			m.Unrolled("u", unroll, func(u *ir.Expr) { point(m.Add(m.Times(k, unroll), u), false) })
		})
	}, func() {
		left := m.Counted(m.Between(m.Sub(tile.all.hi, tile.first), 0, keys), keys)
		m.For("k", m.Upto(left), func(k *ir.Expr) { point(k, true) })
	})
	eachCell(func(r, _ int, cell *ir.Expr) {
		total, lost := m.AddBlock(m.Mul(m.Get(m.blocks, cell), scales[r]), m.Get(m.sums, cell))
		m.Put(m.blocks, cell, total)
		m.Put(m.sums, cell, lost)
	})
	m.Barrier()
}
