package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A tileAttender takes both products of an attention in the registers of 16 by 16 lanes.
type tileAttender struct {
	*attender
	shape schedule.AttentionTiles
	// y and x are the invocation's lanes down and across the tile, and team has those with the same rows.
	y, x *ir.Expr
	team lower.Team
	rows []*softmax
	// common has the keys that are in the limits of all the tile's rows, where those differ.
	common interval
	// shared has the slabs of the scores' products, and then those of the weights and the values.
	shared *kir.Memory
	// mix is the product of weights and values. Its sums are for one tile of keys, and blocks has those of the tiles before.
	mix    *tiled
	blocks *kir.Memory
}

func (p *nestEmitter) attention(shape schedule.AttentionTiles) tiling {
	return p.attentionTiles(shape.Height, shape.Width, func(tile *attender) {
		a := newTileAttender(tile, shape)
		positions := make([]*ir.Expr, shape.Keys/tileLanes)
		for c := range positions {
			positions[c] = a.offset(a.x, c)
		}
		a.forKeys(a.rows, a.firstKeys(a.rows, shape.Keys), positions, func(keys keyTile) {
			products := a.scoreTiles(keys)
			values := a.fetchValues(keys)
			weights, scales := make([][]*ir.Expr, len(a.rows)), make([]*ir.Expr, len(a.rows))
			for r, row := range a.rows {
				own := make([][]*ir.Expr, len(products))
				for i, t := range products {
					for c := range positions {
						own[i] = append(own[i], a.Get(t.sums, t.cell(r, c)))
					}
				}
				weights[r], scales[r] = a.weigh(row, keys, positions, own, a.team)
			}
			a.addValues(keys, values, weights, scales)
		})
		a.finishRows()
	})
}

func newTileAttender(tile *attender, shape schedule.AttentionTiles) *tileAttender {
	a := &tileAttender{attender: tile, shape: shape}
	// NVIDIA's shared memory serves runs faster where lanes ask for them in pairs, so pairs share columns and alternate lanes share rows.
	const pair = 2
	at := a.Unflatten(a.invocation, []*ir.Expr{a.Int(tileLanes / pair), a.Int(tileLanes), a.Int(pair)})
	a.y = a.Ranged("y", a.Add(a.Times(at[0], pair), at[2]), a.Int(0), a.Int(tileLanes), a.Bool(true))
	a.x = a.Ranged("x", at[1], a.Int(0), a.Int(tileLanes), a.Bool(true))
	a.team = lower.Team{Lane: a.x, Lanes: a.Int(tileLanes), Stride: a.Int(pair)}
	for r := range shape.Height / tileLanes {
		a.rows = append(a.rows, a.newSoftmax(a.nthRow(r)))
	}
	if a.rowsDiffer() && !a.masksRows() {
		a.common = a.commonKeys()
	}
	length := slabsLength(shape.Slab, shape.Height) + slabsLength(shape.Slab, max(shape.Keys, shape.Width))
	a.shared = a.Shared("slabs", plan.F32, a.Int(int64(length)))
	a.mix = a.product(a.nestEmitter, analysis.Contraction{Reduction: a.Reduction, Cols: a.grid.cols}, a.grid)
	a.mix.row, a.mix.col, a.mix.y, a.mix.x = a.row, a.col, a.y, a.x
	a.mix.sums, a.blocks = a.mix.filled("sum", a.Zero(plan.F32)), a.mix.filled("blocks", a.Zero(plan.F32))
	return a
}

// nthRow returns one of the invocation's rows.
func (a *tileAttender) nthRow(r int) *ir.Expr { return a.Add(a.row, a.offset(a.y, r)) }

func (a *tileAttender) usesRows(e *ir.Expr) bool { return e.UsesAny(ir.Indexes(a.grid.rows)) }

// rowsDiffer reports whether one row may take a key that another leaves out, and masksRows whether their limits do not say which.
func (a *tileAttender) rowsDiffer() bool {
	return a.usesRows(a.Reduction.Cond()) || slices.ContainsFunc(a.Reduction.Bounds(), a.usesRows)
}

func (a *tileAttender) masksRows() bool {
	return a.usesRows(a.Reduction.Cond()) && !a.Unmasked.IsBool(true)
}

func (a *tileAttender) commonKeys() interval {
	never := a.Int(math.MaxInt32)
	lo, hi := a.Int(0), never
	for r, row := range a.rows {
		// Nothing is kept of a row past the end.
		inside := a.Less(a.nthRow(r), a.Points(a.grid.rows))
		lo, hi = a.Max(lo, row.keys.lo), a.Min(hi, a.Select(inside, row.keys.hi, never))
	}
	if first, _ := a.Ends(a.Limits); first.IsInt(0) {
		lo = first
	} else {
		lo = a.Agree(ir.Max, lo, a.size)
	}
	return interval{lo, a.Agree(ir.Min, hi, a.size)}
}

// allTake returns whether all rows take all of a tile's keys, but for those whose values counted makes 0. The whole workgroup agrees.
func (a *tileAttender) allTake(tile keyTile) *ir.Expr {
	if a.common.hi == nil {
		return a.Bool(!a.rowsDiffer())
	}
	return a.And(a.Not(a.Less(tile.first, a.common.lo)), a.Not(a.Less(a.Sub(a.common.hi, tile.first), a.Int(int64(a.shape.Keys)))))
}

func (a *tileAttender) product(p *nestEmitter, c analysis.Contraction, g grid) *tiled {
	t := p.newTiled(c, g, schedule.Contraction{Slab: a.shape.Slab, BlockTerms: target.TileTerms}, a.at)
	t.pool = a.shared
	return t
}

// scoreTiles runs the products of a tile's scores.
func (a *tileAttender) scoreTiles(tile keyTile) (done []*tiled) {
	inner, keys := *a.nestEmitter, []ir.Range{tile.extent}
	inner.axes = slices.Concat(a.axes, keys)
	for _, c := range a.Products {
		c.Cols = keys
		t := a.product(&inner, c, grid{a.grid.batch, a.grid.rows, keys, a.shape.Height, a.shape.Keys})
		t.accumulate(a.row, tile.first, a.y, a.x)
		done = append(done, t)
	}
	return done
}

// fetchValues asks for the first slab of a tile's values, which arrives while the scores are weighed.
func (a *tileAttender) fetchValues(tile keyTile) *operand {
	a.mix.depth, a.mix.pooled = tile.extent.Hi, slabsLength(a.mix.Slab, a.mix.height)
	return a.mix.newOperand(a.counted(tile), false, a.Divided(tile.first, a.mix.Slab))
}

// addValues takes in a tile of keys as a block of the sums, given the invocation's weights for each of its rows.
func (a *tileAttender) addValues(tile keyTile, values *operand, weights [][]*ir.Expr, scales []*ir.Expr) {
	mix := a.mix
	eachCell := func(visit func(scale, cell *ir.Expr)) {
		for r, scale := range scales {
			for c := range mix.width / tileLanes {
				visit(scale, mix.cell(r, c))
			}
		}
	}
	eachCell(func(scale, cell *ir.Expr) { a.Put(mix.sums, cell, a.Mul(a.Get(mix.sums, cell), scale)) })
	// Where a row leaves out a key, a weight of 0 would still take in a value that is not finite.
	// With the branch inside the loops, the driver would move the sums between registers at each slab.
	a.IfElse(a.allTake(tile), func() { a.multiply(tile, values, weights, false) }, func() { a.multiply(tile, values, weights, true) })
	a.Barrier()
	a.Drop(values.fetched...)
	eachCell(func(scale, cell *ir.Expr) {
		total, lost := a.AddBlock(a.Mul(a.Get(a.blocks, cell), scale), a.Get(mix.sums, cell))
		a.Put(a.blocks, cell, total)
		a.Put(mix.sums, cell, lost)
	})
}

// multiply adds the products of a tile's weights and values to the sums. If masked, it tests whether each row takes each key.
func (a *tileAttender) multiply(tile keyTile, values *operand, weights [][]*ir.Expr, masked bool) {
	mix, size := a.mix, 2*a.mix.Slab
	staged := &operand{left: true, side: mix.height, slabs: a.shared}
	keys := a.Counted(a.Between(a.Sub(tile.all.hi, tile.first), 0, a.shape.Keys), a.shape.Keys)
	passes := a.Counted(a.CeilQuo(keys, a.Int(int64(size))), a.shape.Keys/size)
	points := lower.Span{Lo: a.Int(0), Hi: a.Int(int64(mix.Slab)), Step: a.Int(1), Unroll: kir.ByCalls}
	if masked {
		points.Unroll = kir.Rolled
	}
	a.For("pass", lower.Span{Lo: a.Int(0), Hi: passes, Step: a.Int(1), Unroll: kir.Rolled}, func(pass *ir.Expr) {
		for half := range 2 {
			slab, step := a.Int(int64(half*mix.Slab)), a.Plus(a.Times(pass, 2), half)
			first := a.Add(tile.first, a.Times(step, mix.Slab))
			a.storeWeights(staged, slab, step, weights)
			mix.advance([]*operand{values}, slab, a.Plus(a.Divided(first, mix.Slab), 1))
			a.For("k", points, func(k *ir.Expr) {
				key, _ := a.Below("key", a.Add(first, k), tile.extent.Hi)
				left, right := mix.line(staged, a.Add(slab, k)), mix.line(values, a.Add(slab, k))
				for r, row := range a.rows {
					taken := a.Bool(true)
					if masked {
						taken = a.takes(row.query, key)
					}
					for c, value := range right {
						sum := a.Get(mix.sums, mix.cell(r, c))
						a.Put(mix.sums, mix.cell(r, c), a.Select(taken, a.Add(a.Mul(left[r], value), sum), sum))
					}
				}
			})
		}
	})
}

// storeWeights has the lanes that hold the weights of a tile's step'th slab of keys store them.
func (a *tileAttender) storeWeights(staged *operand, slab, step *ir.Expr, weights [][]*ir.Expr) {
	runs := a.Int(int64(a.mix.Slab / target.Vector))
	for block := range a.shape.Keys / tileBlock {
		var writes []lower.Write
		for c := range target.Vector {
			depth := a.Add(slab, a.offset(a.Rest(a.x, runs), c))
			for r, row := range weights {
				at := a.Add(a.Times(depth, staged.pitch()), a.offset(a.y, r))
				writes = append(writes, lower.Write{Index: at, Value: row[block*target.Vector+c], If: a.Bool(true)})
			}
		}
		a.If(a.Eq(a.Quo(a.Plus(a.x, block*tileLanes), runs), step), func() { a.Store(a.shared, writes) })
	}
}

// finishRows evaluates the members at the invocation's results.
func (a *tileAttender) finishRows() {
	for r, row := range a.rows {
		total := a.finish(row, a.team)
		for run := range a.shape.Width / tileBlock {
			sums := make([]*ir.Expr, target.Vector)
			for c := range sums {
				cell := a.mix.cell(r, run*target.Vector+c)
				sums[c] = a.Add(a.Get(a.blocks, cell), a.Get(a.mix.sums, cell))
			}
			a.finishRun(a.nthRow(r), a.Add(a.Divided(a.col, target.Vector), a.Plus(a.x, run*tileLanes)), row.top.Value, total, sums)
		}
	}
}
