package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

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
		a.forKeys(rows, a.firstKeys(rows, shape.Keys), positions, func(tile keyTile) {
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
