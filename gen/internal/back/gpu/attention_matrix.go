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

// halfScale lifts f16 weights, which are at most 1, to the top of their range, so that small ones keep their digits.
const halfScale = 1 << 14

// onMatrices takes both products on matrix units. Only the driver knows which invocation has which score, so those go
// through shared memory to a team of neighbours for each row.
func (a *attender) onMatrices(shape schedule.MatrixAttention) {
	u := a.newMatrixUnits(shape.Factors, target.LeastInvocations)
	lanes := u.invocations / shape.Height
	team := lower.Team{Lane: a.Rest(a.invocation, a.Int(int64(lanes))), Lanes: a.Int(int64(lanes)), Stride: a.Int(1)}
	line, share := a.Quo(a.invocation, team.Lanes), shape.Keys/lanes
	row := a.newSoftmax(a.Add(a.row, line))
	var positions []*ir.Expr
	for n := range share {
		positions = append(positions, a.Plus(a.Times(team.Lane, share), n))
	}
	lift, leads := 1.0, a.Eq(team.Lane, a.Int(0))
	if shape.Factors == plan.F16 {
		lift = halfScale
	}
	sums, spoilt := u.newTile("mixed", shape.Height, shape.Width), a.Cell("spoilt", a.Zero(plan.U32))
	rows, inBatch := side{a.grid.rows, a.row, shape.Height}, a.At(a.grid.batch, a.at).Apply
	a.forKeys([]*softmax{row}, shape.Keys, positions, func(tile keyTile) {
		keys, products := side{[]ir.Range{tile.extent}, tile.first, shape.Keys}, make([][]*ir.Expr, len(a.Products))
		// Each product has the pool to itself. The values then take it, with the weights after them.
		values := u.newPanel(inBatch(a.counted(tile)), side{a.grid.cols, a.col, shape.Width}, shape.Keys, 0)
		var storeValues func() []*ir.Expr
		for i, c := range a.Products {
			scores, to := u.product(c, schedule.Matrices{Slab: shape.Slab}, rows, keys, inBatch), u.newSheet(0, shape.Height, shape.Keys)
			if i == len(a.Products)-1 {
				storeValues = u.fetch(values, u.depthOf(keys.ranges), a.Divided(tile.first, shape.Keys), false)
			}
			for band := range scores.Strips {
				u.storeBand(scores, a.Int(int64(band)), to, a.Int(int64(band*bandRows)))
			}
			a.Barrier()
			for first := 0; first < share; first += target.Vector {
				products[i] = append(products[i], u.sumsAt(to, line, a.Divided(positions[first], target.Vector))...)
			}
			a.Barrier()
		}
		for _, word := range storeValues() {
			spoilt.Value = a.Apply(ir.OpOr, spoilt.Value, u.notFinite(word))
		}
		weights, scale := a.weigh(row, tile, positions, products, team)
		for n, weight := range weights {
			if lift != 1 {
				weights[n] = a.Mul(weight, a.Float(plan.F32, lift))
			}
		}
		panel := u.newPanel(weights[0], rows, shape.Keys, values.Hi)
		scales := u.reserve(panel.Hi, panel.Hi+shape.Height)
		a.If(leads, func() {
			a.Emit(&kir.Store{To: u.pool, Index: a.Plus(line, scales.Lo), Values: []*ir.Expr{a.Bitcast(plan.U32, scale)}, Span: scales})
		})
		block := sums
		if shape.Blocks {
			block = u.newTile("block", shape.Height, shape.Width)
		}
		for part := range shape.Parts {
			weights = u.storeWeights(weights, panel, line, team.Lane)
			if a.Barrier(); part == 0 {
				a.Emit(&kir.MatrixScale{To: sums.Matrix, By: kir.Panel{Memory: u.pool, Index: a.Plus(a.Times(u.y, kir.StripRows), scales.Lo), Span: scales}})
			}
			u.mulAdd(block, panel, values)
			a.Barrier()
		}
		if shape.Blocks {
			a.Emit(&kir.MatrixAdd{To: sums.Matrix, From: block.Matrix})
		}
	})
	a.Drop(spoilt)
	ends := a.Shared("ends", plan.F32, a.Int(int64(2*shape.Height)))
	total := a.finish(row, team)
	a.Store(ends, []lower.Write{{Index: a.Times(line, 2), Value: row.top.Value, If: leads}, {Index: a.Plus(a.Times(line, 2), 1), Value: total, If: leads}})
	a.Barrier()
	finish := func() {
		u.eachRun([]*matrixTile{sums}, func(r, run *ir.Expr, results [][]*ir.Expr) {
			for c, sum := range results[0] {
				if lift != 1 {
					results[0][c] = a.Mul(sum, a.Float(plan.F32, 1/lift))
				}
			}
			top, total := a.Get(ends, a.Times(r, 2)), a.Get(ends, a.Plus(a.Times(r, 2), 1))
			a.finishRun(a.Add(a.row, r), a.Add(a.Divided(a.col, target.Vector), run), top, total, results[0])
		})
	}
	if shape.Exact == nil {
		finish()
		return
	}
	a.IfElse(a.Agree(ir.BitOr, a.Apply(ir.OpNe, spoilt.Value, a.Zero(plan.U32)), a.size), func() {
		a.For("row", a.Upto(a.Int(int64(shape.Height))), func(r *ir.Expr) { a.stream(a.Add(a.row, r), *shape.Exact, shape.Exact.Lanes) })
	}, finish)
}

// notFinite returns a word that is not 0 if one of two factors is infinite or NaN: adding 1 to its exponent then carries.
func (u *matrixUnits) notFinite(word *ir.Expr) *ir.Expr {
	const signs = 0x8000_8000
	exponents, ones := uint64(0x7C00_7C00), uint64(0x0400_0400)
	if u.factors == plan.BF16 {
		exponents, ones = 0x7F80_7F80, 0x0080_0080
	}
	return u.Apply(ir.OpAnd, u.Add(u.Apply(ir.OpAnd, word, u.Const(plan.U32, exponents)), u.Const(plan.U32, ones)), u.Const(plan.U32, signs))
}

// storeWeights writes a lane's share of a line of weights, and returns what rounding them leaves over.
func (u *matrixUnits) storeWeights(weights []*ir.Expr, to *panel, line, lane *ir.Expr) (rest []*ir.Expr) {
	var words []*ir.Expr
	for pair := range slices.Chunk(weights, 2) {
		word, rounded := u.Pack(pair...)
		words, rest = append(words, word), append(rest, u.Sub(pair[0], rounded[0]), u.Sub(pair[1], rounded[1]))
	}
	runs := len(words) / target.Vector
	for run := range runs {
		u.storeRun(to, line, u.Plus(u.Times(lane, runs), run), words[run*target.Vector:][:target.Vector])
	}
	return rest
}
